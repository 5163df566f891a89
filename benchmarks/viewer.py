"""The reading room beside Cornerstone3D loading the same series slice by slice from Orthanc.

A simulated 200×200×400 PET, in headless Chromium without a GPU, in a window of 1920×1080. A first
view is timed from the navigation, with an empty cache. The room draws three planes and a MIP; the
peer draws one slice.
"""

import os
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from playwright.sync_api import Browser, Page

from benchmarks.report import BenchmarkResult
from benchmarks.slow_link import run_throttled_relay
from inference.volumes.volume import Volume
from readroom.bootstrap import setup_django
from tests.support.browser import launch_chromium
from tests.support.dicom import make_pet_series
from tests.support.orthanc import run_orthanc, store_instances
from tests.support.site import run_site
from tests.support.wadors import build_page, open_series
from training.simulation.patient import simulate_patient
from training.simulation.scanner import Scanner

SHAPE_ZYX = (400, 200, 200)
SPACING_MM = (4.07, 4.07, 2.03)
CASE_COUNT = 100
REPEATS = 3
PEER = "Orthanc, slice by slice"

PAINTED = """window.painted = () => new Promise((resolve) => {
  const observer = new MutationObserver(() => {
    if (!document.body?.hasAttribute("data-open")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  });
  observer.observe(document, { subtree: true, attributeFilter: ["data-open"] });
});
window.firstPainted = painted();
window.press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key, cancelable: true }));"""
NEXT_CASE = """async () => {
  press("3");
  const start = performance.now();
  press("Enter");
  return (await painted()) - start;
}"""
FRAMES_PER_S = """async ([forth, back]) => {
  const start = performance.now();
  for (let frame = 0; frame < 120; frame++) {
    press(frame % 40 < 20 ? forth : back);
    await new Promise(requestAnimationFrame);
  }
  return 120_000 / (performance.now() - start);
}"""


def pad_to_full_field(volume: Volume) -> Volume:
    voxels = volume.voxels_zyx[-SHAPE_ZYX[0] :]
    padding = np.subtract(SHAPE_ZYX, voxels.shape)
    return volume.with_voxels(np.pad(voxels, [(gap // 2, gap - gap // 2) for gap in padding]))


def create_reader_path(arms: dict[str, Volume]) -> str:
    """Return the path of a new reader for whom every screen downloads one of `arms` again."""
    from studies.datasets.models import Dataset
    from studies.design.links import get_personal_path
    from studies.design.models import Presentation
    from tests.support.reading_factories import (
        add_case,
        build_block,
        create_admitted_reader,
        create_locked_phase,
    )
    from tests.support.users import create_project_users

    cast = create_project_users()
    dataset = Dataset.objects.create(project=cast.project, name="Phantom", simulated=True)
    add_case(dataset, "Phantom", arms)
    reader = create_admitted_reader(create_locked_phase(cast, build_block(dataset), break_every=0))
    first = list(reader.presentations.values("block", "case_id", "left_id"))
    Presentation.objects.bulk_create(
        Presentation(reader=reader, sitting=1, position=index + 1, **first[index % len(first)])
        for index in range(len(first), 2 * CASE_COUNT)
    )
    return get_personal_path(reader)


def open_page(browser: Browser) -> Page:
    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    page.set_default_timeout(120_000)
    page.add_init_script(PAINTED)
    return page


def measure_next_case_ms(page: Page, think_ms: int) -> float:
    page.wait_for_timeout(think_ms)
    return page.evaluate(NEXT_CASE)


def compare_with_peer(
    browser: Browser, link: str, room: str, peer: str, series: Any
) -> Iterator[BenchmarkResult]:
    times = []
    for _ in range(REPEATS):
        with open_page(browser) as page:
            page.goto(room, wait_until="commit")
            times_ms = [page.evaluate("firstPainted"), measure_next_case_ms(page, think_ms=2000)]
        with open_page(browser) as page:
            loaded = open_series(page, peer, series)
            assert len(loaded["maxima"]) == SHAPE_ZYX[0]
        times.append([*times_ms, loaded["since_navigation_ms"], loaded["load_ms"]])
    first, following, peer_first, peer_following = np.median(times, axis=0).tolist()
    yield BenchmarkResult(f"First view, {link}", first, "ms", PEER, peer_first, speedup=3)
    name = f"Next, prefetched case, {link}"
    yield BenchmarkResult(name, following, "ms", PEER, peer_following, speedup=20, at_most=150)


def measure_browser_memory_mb(browser: Browser) -> float:
    session = browser.new_browser_cdp_session()
    processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
    session.detach()
    resident = (
        Path(f"/proc/{process['id']}/statm").read_text().split()[1] for process in processes
    )
    return sum(map(int, resident)) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure_interaction(browser: Browser, room: str) -> Iterator[BenchmarkResult]:
    with open_page(browser) as page:
        page.goto(room, wait_until="commit")
        page.evaluate("firstPainted")
        page.wait_for_timeout(1000)
        for view in ("axial", "coronal", "sagittal"):
            rate = page.evaluate(FRAMES_PER_S, ["ArrowDown", "ArrowUp"])
            yield BenchmarkResult(f"Scrolling, {view}", rate, "frames/s", at_least=30)
            page.keyboard.press("v")
        rate = page.evaluate(FRAMES_PER_S, ["ArrowRight", "ArrowLeft"])
        yield BenchmarkResult("Turning the MIP", rate, "frames/s", at_least=30)
        memory_mb = []
        for _ in range(CASE_COUNT):
            measure_next_case_ms(page, think_ms=0)
            memory_mb.append(measure_browser_memory_mb(browser))
    early, late = statistics.mean(memory_mb[20:40]), statistics.mean(memory_mb[-20:])
    yield BenchmarkResult(
        "Browser memory, cases 81-100 against 21-40", late / early, "times", at_most=1.1
    )


def run() -> Iterator[BenchmarkResult]:
    patient = simulate_patient(1, scanner=Scanner(spacing_mm=SPACING_MM))
    arms = {"Standard": patient.standard, "High count": patient.high_count}
    arms = {name: pad_to_full_field(volume) for name, volume in arms.items()}
    series = make_pet_series(arms["Standard"].voxels_zyx, spacing_mm=SPACING_MM)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        os.environ["READROOM_HOME"] = str(directory / "home")
        setup_django()
        path = create_reader_path(arms)
        site = stack.enter_context(run_site(directory / "home", "serve", "--no-worker"))
        orthanc = stack.enter_context(
            run_orthanc(directory / "pacs", **build_page(directory / "peer"))
        )
        store_instances(orthanc, series)
        slow_site, slow_orthanc = (
            stack.enter_context(run_throttled_relay(url, 50e6)) for url in (site, orthanc)
        )
        browser = stack.enter_context(launch_chromium())
        yield from compare_with_peer(browser, "loopback", site + path, orthanc, series[0])
        yield from compare_with_peer(
            browser, "50 Mbit/s", slow_site + path, slow_orthanc, series[0]
        )
        yield from measure_interaction(browser, site + path)
