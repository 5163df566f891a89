"""Many readers of a still survey, each saving an answer every 3 s and fetching the next pair.

The peer is a Django view that inserts one row, on the same server. It is timed in rounds of its
own, between those of the real view, with the same readers sending the same bodies and fetching as
many images. The readers, the server, its workers and the database share this machine.
"""

import asyncio
import json
import os
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import numpy as np

from benchmarks.report import BenchmarkResult
from readroom.bootstrap import setup_django
from tests.support.requirements import REPOSITORY_ROOT
from tests.support.servers import run_postgresql_and_redis
from tests.support.site import run_site, wait_until

PERIOD_S = 3.0
ROUNDS = 12
"""Half for each view, after one of each that warms the server up."""
LATE_S = 1.0
"""A request this late indicates overload, under which both views appear equally slow."""
CASE_COUNT = 20
SIDE_PX = 512
SCAN_COUNT = 150


class LoadTestReader:
    """A reader on one keep-alive connection. An HTTP library would use too much of the CPU."""

    def __init__(self, port: int, root: str) -> None:
        self.port, self.root = port, root
        self.waits_ms: dict[bool, list[float]] = {True: [], False: []}
        self.acknowledged: list[str] = []
        self.errors = self.late = 0

    async def send_request(self, path: str, body: bytes = b"") -> bytes:
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        self.output_stream.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        headers = (await self.input_stream.readuntil(b"\r\n\r\n")).lower()
        self.errors += not headers.startswith(b"http/1.1 200")
        return await self.input_stream.readexactly(
            int(headers.split(b"content-length:")[1].split()[0])
        )

    async def answer_screens(self, starts_at: float, rng: np.random.Generator) -> None:
        self.input_stream, self.output_stream = await asyncio.open_connection(
            "127.0.0.1", self.port, limit=1 << 20
        )
        await asyncio.sleep(starts_at - time.monotonic())
        state = json.loads(await self.send_request(f"{self.root}state"))["state"]
        for round_index in range(-2, ROUNDS):
            due = starts_at + (round_index + 3) * PERIOD_S + rng.uniform(-0.25, 0.25)
            await asyncio.sleep(due - time.monotonic())
            self.late += round_index >= 0 and time.monotonic() - due > LATE_S
            key, is_real = uuid4().hex, round_index % 2 == 0
            answers = [{"question": "0", "value": "left"}]
            body = json.dumps({"id": key, "replaces": 0, "answers": answers, "active_ms": 3000})
            path = f"{self.root}{state['current']['handle']}/answers" if is_real else "/bare"
            sent = time.perf_counter()
            response = await self.send_request(path, body.encode())
            if round_index >= 0:
                self.waits_ms[is_real].append(1000 * (time.perf_counter() - sent))
            if is_real:
                state = json.loads(response)["state"]
                self.acknowledged.append(key)
            for pane in state["next"]["exhibit"]["panes"]:
                await self.send_request(pane["url"])
        self.output_stream.close()


async def run_readers(url: str, roots: list[str]) -> list[LoadTestReader]:
    readers, now = (
        [LoadTestReader(urlsplit(url).port or 80, root) for root in roots],
        time.monotonic(),
    )
    rng = np.random.default_rng(0)
    await asyncio.gather(
        *(reader.answer_screens(now + 1 + rng.uniform(0, PERIOD_S), rng) for reader in readers)
    )
    return readers


def create_survey(cast: Any, readers: int) -> list[str]:
    """Create a survey of noisy and smooth discs in pairs, and return the readers' paths."""
    from studies.datasets.models import Dataset
    from studies.design.library import PREFERENCE
    from studies.design.links import get_personal_path
    from tests.support.reading_factories import (
        add_case,
        build_block,
        create_admitted_reader,
        create_locked_phase,
        make_noisy_and_smooth,
    )

    dataset = Dataset.objects.create(project=cast.project, name="Stills", simulated=True)
    disc = np.hypot(*(np.indices((SIDE_PX, SIDE_PX)) - SIDE_PX / 2))[..., None] < SIDE_PX / 3
    for number in range(CASE_COUNT):
        arms = make_noisy_and_smooth((SIDE_PX, SIDE_PX, 3), number, level=60).items()
        add_case(
            dataset, f"C{number}", {arm: (disc * (100 + noise)).astype("u1") for arm, noise in arms}
        )
    phase = create_locked_phase(cast, build_block(dataset, layout="pair", questions=(PREFERENCE,)))
    return [get_personal_path(create_admitted_reader(phase)) for _ in range(readers)]


def start_denoising(cast: Any) -> Any:
    from studies.datasets.models import Dataset
    from studies.experiments.denoisers import get_pet_denoisers
    from studies.experiments.denoising import denoise_dataset
    from tests.support.reading_factories import add_case
    from training.simulation.patient import simulate_patient

    dataset, scan = Dataset.objects.create(project=cast.project, name="PET"), simulate_patient(0)
    for number in range(SCAN_COUNT):
        add_case(dataset, f"P{number}", {"Standard": scan.standard})
    denoiser = get_pet_denoisers(cast.project).exclude(file="").first()
    return denoise_dataset(dataset, cast.coordinator, denoiser)


def measure_load(
    name: str, count: int, denoising: bool, environment: dict[str, str]
) -> list[BenchmarkResult]:
    with TemporaryDirectory() as directory:
        os.environ.update(environment, READROOM_HOME=directory)
        setup_django()
        from studies.reading.models import Submission
        from tests.support.users import create_project_users

        cast = create_project_users()
        roots = create_survey(cast, count)
        job = start_denoising(cast) if denoising else None
        routes = {
            "DJANGO_SETTINGS_MODULE": "benchmarks.load_settings",
            "PYTHONPATH": REPOSITORY_ROOT,
        }
        command = ["serve"] if job else ["serve", "--no-worker"]
        with run_site(Path(directory), *command, **environment, **routes) as url:
            if job:
                wait_until(
                    job.parts.filter(state="done").exists, description="the first denoised scan"
                )
            readers = asyncio.run(run_readers(url, roots))
            assert not job or job.parts.filter(state="queued").exists(), "the job ended too soon"
        stored = Counter(key.hex for key in Submission.objects.values_list("key", flat=True))
    lost_or_duplicated = sum(stored[key] != 1 for reader in readers for key in reader.acknowledged)
    real, bare = (
        float(np.percentile([reader.waits_ms[is_real] for reader in readers], 95))
        for is_real in (True, False)
    )
    errors = sum(reader.errors for reader in readers)
    return [
        BenchmarkResult(
            f"{name}: saving, 95th percentile",
            real,
            "ms",
            "One insert",
            bare,
            at_most=round(3 * bare, 1),
        ),
        BenchmarkResult(
            f"{name}: errors, and answers lost or doubled",
            errors + lost_or_duplicated,
            "",
            at_most=0,
        ),
        BenchmarkResult(
            f"{name}: readers held up", sum(reader.late > 0 for reader in readers), "", at_most=0
        ),
    ]


def measure_in_subprocess(*arguments: Any) -> list[BenchmarkResult]:
    """Run `measure_load` in a new process, because Django configures its database once."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure_load, *arguments).result()


def run() -> Iterator[BenchmarkResult]:
    with run_postgresql_and_redis() as (environment, _):
        yield from measure_in_subprocess("300 readers, PostgreSQL", 300, False, environment)
    yield from measure_in_subprocess("50 readers, SQLite, while denoising", 50, True, {})
