"""A 40-case denoising job on one worker, and on two, each pinned to its own core."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import BenchmarkResult
from tests.support.commands import READROOM_COMMAND, build_user_environment
from tests.support.remote import CoordinatorClient
from tests.support.servers import ServerProcess, run_postgresql_and_redis
from tests.support.site import run_site

CASE_COUNT = 40


def run() -> Iterator[BenchmarkResult]:
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        servers, _ = stack.enter_context(run_postgresql_and_redis())
        url = stack.enter_context(run_site(home, "serve", "--no-worker", **servers))
        site, env = CoordinatorClient(url), build_user_environment(READROOM_HOME=home, **servers)
        first, second = (
            ServerProcess(
                ["taskset", "-c", core, *READROOM_COMMAND, "worker"], home / "workers.log", env=env
            )
            for core in sorted(os.sched_getaffinity(0))[:2]
        )

        def time_job(job_id: str) -> tuple[float, float]:
            """Return the job's total seconds, and the sum of the seconds spent on its cases."""
            while (job := site.get(f"jobs/{job_id}"))["state"] in ("queued", "running"):
                time.sleep(2)
            assert job["state"] == "done", job
            parts = site.list_objects("jobs", batch=job_id)
            return _compute_elapsed_seconds("created_at", job), sum(
                _compute_elapsed_seconds("started_at", part) for part in parts
            )

        stack.enter_context(first)
        stack.enter_context(second)
        site.project = site.post("projects", name="Benchmark")["id"]
        time_job(site.post("simulations", project=site.project, name="PET", cases=CASE_COUNT)["id"])
        site.dataset = site.list_objects("datasets")[0]["id"]
        time_job(site.start_denoising("Warm-up"))  # also measures the arms that were there
        two_workers_s, two_busy = time_job(site.start_denoising("Two workers"))
        second.kill()
        one_worker_s, one_busy = time_job(site.start_denoising("One worker"))
    yield BenchmarkResult(
        f"Denoising {CASE_COUNT} cases, two workers",
        two_workers_s,
        "s",
        "one worker",
        one_worker_s,
        speedup=1.8,
    )
    # These explain a speedup below 2: slower cores, and idle time at the job's start and end.
    yield BenchmarkResult(
        "One case beside another", two_busy / CASE_COUNT, "s", "alone", one_busy / CASE_COUNT
    )
    yield BenchmarkResult(
        "Two workers' idle time in that job", 100 - 50 * two_busy / two_workers_s, "%"
    )


def _compute_elapsed_seconds(start_field: str, job: dict[str, str]) -> float:
    start, end = (datetime.fromisoformat(job[field]) for field in (start_field, "finished_at"))
    return (end - start).total_seconds()
