"""How soon a command answers, and how soon the demo can be read."""

import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import BenchmarkResult, measure_median_seconds
from tests.support.commands import READROOM_COMMAND, build_user_environment
from tests.support.remote import RemoteReaderClient
from tests.support.site import run_site, wait_until


def run() -> Iterator[BenchmarkResult]:
    def show_help() -> None:
        subprocess.run(
            [*READROOM_COMMAND, "--help"],
            env=build_user_environment(),
            capture_output=True,
            check=True,
        )

    (help_s,) = measure_median_seconds(show_help, repeats=7)
    yield BenchmarkResult("`readroom --help`", help_s, "s", at_most=0.3)
    with TemporaryDirectory() as directory:
        home, start = Path(directory, "home"), time.perf_counter()

        def read_first_screen(label: str) -> float:
            def find_link() -> re.Match[str] | None:
                return re.search(rf"{label}: +(\S+)", (home / "output.log").read_text())

            reader = RemoteReaderClient(wait_until(find_link, 900)[1])
            reader.download_image(next(reader.iter_screens()))
            return time.perf_counter() - start

        with run_site(home, "demo", "--no-browser", NUMBA_CACHE_DIR=Path(directory, "cold")):
            pet = read_first_screen("Read PET scans")
            yield BenchmarkResult("Demo: the PET study's first image", pet, "s", at_most=60)
            survey = read_first_screen("Read renderings")
            yield BenchmarkResult(
                "Demo: the rendering survey's first image", survey, "s", at_most=300
            )
