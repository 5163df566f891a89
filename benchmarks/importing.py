"""Importing DICOM: one long series beside STOW-RS into Orthanc, and many patients."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from shutil import make_archive
from tempfile import TemporaryDirectory

import numpy as np
import requests
from urllib3 import encode_multipart_formdata

from benchmarks.report import BenchmarkResult, measure_median_seconds
from tests.support.commands import build_user_environment
from tests.support.dicom import make_pet_series, write_series
from tests.support.orthanc import run_orthanc
from tests.support.requirements import REPOSITORY_ROOT
from tests.support.site import run_site

REPEATS = 5
SETUP_SCRIPT = """
from studies.core.tokens import issue_api_token
from tests.support.users import create_project_users
cast = create_project_users()
print(cast.project.pk, issue_api_token(cast.coordinator, "benchmark"))
"""
MEASURE_SCRIPT = """
import json, resource, sys, time
from pathlib import Path
from studies.core.models import Project
from studies.datasets.importing.execution import import_path
from studies.datasets.services import create_dataset
dataset = create_dataset(Project.objects.create(name="Benchmark"), None)
start = time.perf_counter()
import_path(dataset, Path(sys.argv[1]))
seconds = time.perf_counter() - start
peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps([seconds, peak_mb, dataset.cases.count()]))
"""


def run() -> Iterator[BenchmarkResult]:
    with TemporaryDirectory() as name:
        yield _measure_one_series(Path(name))
        yield from _measure_many_patients(Path(name))


def _make_noise(shape: tuple[int, int, int], seed: int) -> np.ndarray:
    return np.random.default_rng(seed).gamma(8, 0.15, shape).astype(np.float32)


def _measure_one_series(directory: Path) -> BenchmarkResult:
    """Time both servers from one prebuilt request until the series is stored."""
    uploads, bodies = [], []
    for seed in range(REPEATS + 1):  # a new series each time; the first is a warm-up
        series = write_series(
            directory / "series", make_pet_series(_make_noise((400, 200, 200), seed))
        )
        archive = Path(make_archive(str(directory / "series"), "tar", series))
        uploads.append(encode_multipart_formdata({"file": (archive.name, archive.read_bytes())}))
        head = b"--cut\r\nContent-Type: application/dicom\r\n\r\n"
        bodies.append(
            b"".join(head + p.read_bytes() + b"\r\n" for p in series.iterdir()) + b"--cut--"
        )
    home = directory / "home"
    with (
        run_site(home) as site,
        run_orthanc(directory / "orthanc") as orthanc,
        requests.Session() as session,
    ):
        project, token = _run_in_subprocess(SETUP_SCRIPT, home).split()
        session.headers["Authorization"] = f"Bearer {token}"
        dataset = session.post(f"{site}/api/datasets/", {"project": project, "name": "A"}).json()[
            "id"
        ]

        def import_into_readroom() -> None:
            body, content_type = uploads.pop(0)
            url = f"{site}/api/datasets/{dataset}/import/"
            response = session.post(url, body, headers={"Content-Type": content_type}).json()
            while (job := session.get(f"{site}/api/jobs/{response['job']}/").json())[
                "state"
            ] != "done":
                assert not job["error"], job["error"]
                time.sleep(0.02)
            assert job["result"]["summary"] == "1 added"

        def store_in_orthanc() -> None:
            content_type = 'multipart/related; type="application/dicom"; boundary=cut'
            headers = {"Content-Type": content_type, "Accept": "application/dicom+json"}
            response = requests.post(f"{orthanc}/dicom-web/studies", bodies.pop(0), headers=headers)
            assert len(response.json()["00081199"]["Value"]) == 400

        measure_median_seconds(import_into_readroom, store_in_orthanc, repeats=1)
        seconds, peer_seconds = measure_median_seconds(
            import_into_readroom, store_in_orthanc, repeats=REPEATS
        )
    name = "Import of a 200×200×400 PET through the API, with SUV and thumbnail"
    return BenchmarkResult(name, seconds, "s", "STOW-RS into Orthanc", peer_seconds, speedup=2)


def _measure_many_patients(directory: Path) -> Iterator[BenchmarkResult]:
    values = _make_noise((30, 96, 96), 0)
    for number in range(200):
        group = "few" if number < 20 else "rest"
        write_series(
            directory / "all" / group / str(number), make_pet_series(values, PatientID=f"P{number}")
        )
    (few_s, few_mb), (all_s, all_mb) = (
        _measure_import(directory / "all" / "few", 20, directory / "few-home"),
        _measure_import(directory / "all", 200, directory / "all-home"),
    )
    yield BenchmarkResult("Import of 200 patients of 30 slices", all_s, "s")
    yield BenchmarkResult(
        "Time for each of 200 patients, over that for each of 20",
        all_s / few_s / 10,
        "×",
        at_most=1.25,
    )
    yield BenchmarkResult(
        "Peak memory for 200 patients, over that for 20", all_mb / few_mb, "×", at_most=1.25
    )


def _measure_import(source: Path, patient_count: int, home: Path) -> tuple[float, float]:
    output = _run_in_subprocess(MEASURE_SCRIPT, home, source)
    seconds, peak_mb, cases = json.loads(output)
    assert cases == patient_count
    return seconds, peak_mb


def _run_in_subprocess(script: str, home: Path, *arguments: Path) -> str:
    start = "from readroom.bootstrap import setup_django; setup_django()"
    environment = build_user_environment(READROOM_HOME=home, PYTHONPATH=REPOSITORY_ROOT)
    command = [sys.executable, "-P", "-c", start + script, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True)
