"""Frames a second that the browser draws while the chest CT is dragged, with each filter."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.report import BenchmarkResult
from tests.support.browser import launch_chromium, sign_in
from tests.support.requirements import require_test_data
from tests.support.scenes import record_frames, run_live_site

SECONDS = 6


def run() -> Iterator[BenchmarkResult]:
    chest = require_test_data("data/volumes/ct_chest_lidc0314.nii.gz")
    with (
        tempfile.TemporaryDirectory() as home,
        run_live_site(Path(home), chest) as (url, live),
        launch_chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        sign_in(page, url, "coordinator@example.org")
        page.goto(live)
        page.get_by_text("10 SPP").wait_for(timeout=120_000)
        record_frames(page)
        for label in ("Gaussian", "Readroom"):
            page.get_by_label("Filter").select_option(label=label)
            page.get_by_label("The rendering").hover()
            page.mouse.down()
            _drag_camera(page, 2)  # loads the filter, and lets the resolution settle
            frames = _drag_camera(page, SECONDS)
            page.mouse.up()
            rate = 1e3 * (len(frames) - 1) / (frames[-1]["at"] - frames[0]["at"])
            yield BenchmarkResult(
                f"Live view while dragging, {label} filter", rate, "frames/s", at_least=10
            )
            width = statistics.median(frame["width"] for frame in frames)
            yield BenchmarkResult("… the width of those frames", width, "px")


def _drag_camera(page: Any, seconds: float) -> list[dict[str, float]]:
    page.evaluate("framesSeen.length = 0")
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        page.mouse.move(400 + 80 * elapsed, 500)
    return page.evaluate("framesSeen")
