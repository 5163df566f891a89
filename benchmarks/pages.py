"""A study's pages and actions at the usual size, and at ten times the cases or readers."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from random import Random
from statistics import median_low
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

from benchmarks.report import BenchmarkResult, measure_median_seconds

USUAL = (200, 50)
LARGER = ((2000, 50), (200, 500))
ROUNDS = 3
MEASURES = {
    "": ("NRMSE", "PSNR", "SSIM"),
    "liver": ("NSTD", "Liver SUVmean"),
    "lesion": ("SUVmean", "SUVmax", "SUVpeak"),
}


def create_web_client() -> tuple[Any, Any]:
    """Set up Django as the web server does; return a coordinator's client and the test users."""
    from readroom.bootstrap import setup_django

    setup_django()
    from django.test import Client

    import readroom.asgi  # noqa: F401
    from tests.support.users import create_project_users

    client, cast = Client(SERVER_NAME="localhost"), create_project_users()
    client.force_login(cast.coordinator, "django.contrib.auth.backends.ModelBackend")
    return client, cast


@contextmanager
def run_concurrent_writer() -> Iterator[list[float]]:
    """Write from a second thread every 20 ms, and yield the list of its lock waits in seconds."""
    from django.db import connection, transaction

    waits, stop = [], Event()

    def write() -> None:
        while not stop.wait(0.02):
            start = time.perf_counter()
            with transaction.atomic():  # on SQLite, this takes the write lock
                waits.append(time.perf_counter() - start)
        connection.close()

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield waits
        finally:
            stop.set()
        writing.result()


def measure_pages(
    client: Any, cast: Any, dataset: Any, readers: int
) -> dict[str, tuple[float, int]]:
    """Return the duration in seconds and the query count of each step, by name."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from studies.design.links import get_personal_path
    from studies.design.media.prepare import prepare_case
    from tests.support.reader_visits import ReaderClient
    from tests.support.reading_factories import create_admitted_reader
    from tests.support.studies import create_draft_study, make_block

    costs = {}

    def time_page(name: str, path: str) -> None:
        client.get(path)
        connection.queries_log.clear()
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200, name
        count = len(queries)
        costs[name] = measure_median_seconds(partial(client.get, path))[0], count

    def time_action(name: str, call: Callable[[], Any]) -> None:
        start = time.perf_counter()
        assert call().status_code < 400, name
        costs[name] = time.perf_counter() - start, 0

    study = create_draft_study(cast, make_block(dataset))
    root = study.get_absolute_url()
    names = {"pasted": "\n".join(f"reader{number}@example.org" for number in range(readers))}
    time_page("Dataset page", dataset.get_absolute_url())
    time_page("Denoising page", f"{dataset.get_absolute_url()}denoise/")
    time_page("API: cases", f"/api/cases/?dataset={dataset.pk}")
    time_page("Design page, with its checks", root)
    time_action("Locking", partial(client.post, f"{root}lock/"))
    with run_concurrent_writer() as waits:
        time_action("Inviting, with schedules", partial(client.post, f"{root}readers/", names))
    costs["The longest that an answer waits meanwhile"] = max(waits, default=0), 0
    phase = study.main_phase
    time_page("Readers' page", f"{root}readers/")
    time_page("API: readers", f"/api/readers/?phase={phase.pk}")

    visit = ReaderClient(create_admitted_reader(phase))
    visit.client = client
    first, *_ = screens = visit.reader.get_schedule()[:4]
    for screen in screens:
        prepare_case(phase, screen.block, screen.case_id)
    time_action("A reader's first screen", partial(client.get, get_personal_path(visit.reader)))
    time_action("Saving an answer", partial(visit.submit_answer, first.pk))
    return costs


def store_measurements(dataset: Any) -> None:
    """Store simulated values for a liver and a lesion in each case. Measuring is not timed."""
    from studies.datasets.models import Region
    from studies.experiments.measurements import list_missing_measurements
    from studies.experiments.models import Measurement

    shape: dict[str, Any] = {"geometry": {}, "bits": b"", "voxel_count": 1, "volume_ml": 1}
    regions = Region.objects.bulk_create(
        Region(case=case, name=kind, kind=kind, **shape)
        for case in dataset.cases.all()
        for kind in MEASURES
        if kind
    )
    kinds, generator = {region.pk: region.kind for region in regions}, Random(0)
    Measurement.objects.bulk_create(
        Measurement(
            stimulus_id=stimulus,
            region_id=region,
            reference_id=reference,
            values={name: generator.uniform(1, 9) for name in MEASURES[kinds.get(region, "")]},
        )
        for _, stimulus, region, reference in list_missing_measurements(dataset)
    )


def measure_evaluation(client: Any, *datasets: Any) -> Iterator[BenchmarkResult]:
    """Time the evaluation of a dataset of the usual size and of one ten times as large."""
    for dataset in datasets:
        store_measurements(dataset)
    for name, file in (("page", ""), ("CSV", "measurements.csv"), ("report", "report.html")):
        calls = [partial(client.get, f"{d.get_absolute_url()}evaluation/{file}") for d in datasets]
        responses = [call() for call in calls]
        assert {response.status_code for response in responses} == {200}, name
        usual_s, large_s = measure_median_seconds(*calls)
        yield BenchmarkResult(f"Metrics {name}: 200 cases", 1000 * usual_s, "ms")
        yield BenchmarkResult("… at ten times the cases", large_s / usual_s, "×", at_most=12)
    usual_mb, large_mb = (len(response.content) / 1e6 for response in responses)
    yield BenchmarkResult("That report's size: 200 cases", usual_mb, "MB")
    yield BenchmarkResult("… at ten times the cases", large_mb / usual_mb, "×", at_most=2)


def run() -> Iterator[BenchmarkResult]:
    with TemporaryDirectory() as home:
        os.environ["READROOM_HOME"] = home
        client, cast = create_web_client()
        from tests.support.studies import create_small_dataset

        datasets = {
            cases: create_small_dataset(cast.project, name=f"{cases} cases", cases=cases)
            for cases in (2, 200, 2000)
        }
        measure_pages(client, cast, datasets[2], 1)
        rounds = [
            [
                measure_pages(client, cast, datasets[cases], readers)
                for cases, readers in (USUAL, *LARGER)
            ]
            for _ in range(ROUNDS)
        ]
        yield from measure_evaluation(client, datasets[200], datasets[2000])
    usual, *larger = (
        {name: median_low(costs[name] for costs in size) for name in size[0]}
        for size in zip(*rounds, strict=True)
    )
    for name, (seconds, _) in usual.items():
        yield BenchmarkResult(f"{name}: 200 cases, 50 readers", 1000 * seconds, "ms")
        worst = max(costs[name][0] for costs in larger)
        yield BenchmarkResult(
            "… at ten times the cases or readers", worst / seconds, "×", at_most=12
        )
    extra = max(costs[name][1] - usual[name][1] for costs in larger for name in usual)
    yield BenchmarkResult(
        "Extra queries of any page at ten times the size", extra, "queries", at_most=0
    )
