"""Denoising the real whole-body scan, against the paper's method and MONAI's sliding window."""

import multiprocessing
import re
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage

from benchmarks.report import BenchmarkResult, measure_median_seconds
from inference.denoising.engines import Engine, EngineName, open_engine
from inference.denoising.model import ModelCard, load_model
from inference.denoising.pet import denoise_pet
from inference.denoising.registry import BUNDLED_PET_MODEL
from inference.modalities import Modality
from inference.networks.registry import NetworkSpec
from inference.volumes.body import compute_body_mask
from inference.volumes.files import write_volume
from inference.volumes.sources import load_volume
from inference.volumes.volume import Geometry, Volume
from tests.support.commands import READROOM_COMMAND, build_user_environment
from tests.support.remote import CoordinatorClient
from tests.support.requirements import TEST_DATA_DIRECTORY
from tests.support.servers import ServerProcess
from tests.support.site import run_site

LARGE_ZYX, LARGE_VOXEL_MM = (650, 440, 440), 1.65


def run() -> Iterator[BenchmarkResult]:
    scan = load_volume(TEST_DATA_DIRECTORY / "data/pet/sts001_wholebody_fdg.tar.xz")
    # These come first, while this process is small: a child starts with its parent's peak.
    small_ns, small_gb = _measure_in_subprocess(scan, enlarged=False)
    large_ns, large_gb = _measure_in_subprocess(scan, enlarged=True)
    yield BenchmarkResult("Whole-body scan, peak memory", small_gb, "GB", at_most=2)
    yield BenchmarkResult("440×440×650, peak memory", large_gb, "GB", at_most=3)
    worker_gb = measure_worker_memory(_enlarge_scan(scan))
    yield BenchmarkResult("440×440×650, peak memory of a worker", worker_gb, "GB", at_most=3)
    name = "440×440×650, for each voxel of the body"
    yield BenchmarkResult(name, large_ns, "ns", "The whole-body scan", small_ns, speedup=1)

    onnx_engine, torch_engine = (
        open_engine(load_model(BUNDLED_PET_MODEL), name) for name in EngineName
    )
    calls = [lambda: denoise_pet(scan, onnx_engine), lambda: denoise_pet(scan, torch_engine)]
    measure_median_seconds(*calls, repeats=1)
    paper = _open_paper_engine()
    padded = np.pad(scan.voxels_zyx, [(0, -side % 8) for side in scan.voxels_zyx.shape])[None]
    calls += [lambda: paper.run(padded), lambda: _run_sliding_window(scan, onnx_engine)]
    onnx_s, torch_s, paper_s, monai_s = measure_median_seconds(*calls)
    peer = "32-64-128-256 U-Net, whole volume, fp32"
    yield BenchmarkResult("Whole-body scan, ONNX Runtime", onnx_s, "s", peer, paper_s, speedup=10)
    target = None if torch_engine.precision == "fp32" else 25
    name = f"Whole-body scan, PyTorch in {torch_engine.precision}"
    yield BenchmarkResult(name, torch_s, "s", peer, paper_s, speedup=target)
    peer = "MONAI's sliding window, same network and engine"
    yield BenchmarkResult("Whole-body scan, ONNX Runtime", onnx_s, "s", peer, monai_s, speedup=3)


def measure_worker_memory(scan: Volume) -> float:
    """Return the peak memory, in GB, of a worker that imports, denoises and measures `scan`."""
    with TemporaryDirectory() as directory:
        home = Path(directory)
        write_volume(scan, path := home / "scan.nii")
        environment = build_user_environment(READROOM_HOME=home)
        with (
            run_site(home, "serve", "--no-worker") as url,
            ServerProcess(
                [*READROOM_COMMAND, "worker"], home / "worker.log", env=environment
            ) as worker,
            path.open("rb") as file,
        ):
            site = CoordinatorClient(url)
            site.project = site.post("projects", name="Benchmark")["id"]
            site.dataset = site.post("datasets", project=site.project, name="Large")["id"]
            import_url = f"{url}/api/datasets/{site.dataset}/import/"
            site.wait_for_job(site.send("POST", import_url, files={"file": file}).json()["job"])
            site.wait_for_job(site.start_denoising())
            status = Path(f"/proc/{worker.child.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e9


def _open_paper_engine() -> Engine:
    """Return an engine for the paper's network, untrained: weights do not affect its speed."""
    from training.export import export_model

    card = ModelCard(name="Paper", modality=Modality.PET)
    return open_engine(export_model(NetworkSpec(name="pet-paper").build(), card))


def _run_sliding_window(scan: Volume, engine: Engine) -> None:
    import torch
    from monai.inferers import sliding_window_inference

    def predict(window: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(engine.run(window[0].contiguous().numpy())[None])

    sliding_window_inference(torch.from_numpy(scan.voxels_zyx)[None, None], 64, 1, predict, 0.25)


def _measure_in_subprocess(scan: Volume, *, enlarged: bool) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_cost, scan, enlarged).result()


def _measure_cost(scan: Volume, enlarged: bool) -> tuple[float, float]:
    """Return the nanoseconds per body voxel and the process's peak memory in GB."""
    scan = _enlarge_scan(scan) if enlarged else scan
    body_voxels = np.count_nonzero(compute_body_mask(scan))
    engine = open_engine(load_model(BUNDLED_PET_MODEL))
    start = time.perf_counter()
    denoise_pet(scan, engine)
    seconds = time.perf_counter() - start
    return 1e9 * seconds / body_voxels, resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss * 1024 / 1e9


def _enlarge_scan(scan: Volume) -> Volume:
    """Resample `scan` to `LARGE_ZYX`, preserving its in-plane size in millimetres."""
    depth = len(scan.voxels_zyx)
    zoom = scan.geometry.spacing_mm[0] / LARGE_VOXEL_MM
    planes = np.stack([ndimage.zoom(plane, zoom, order=1) for plane in scan.voxels_zyx])
    planes = np.pad(planes, [(0, 0), *[((LARGE_ZYX[1] - planes.shape[1]) // 2,) * 2] * 2])
    voxels = planes[np.arange(LARGE_ZYX[0]) * depth // LARGE_ZYX[0]]
    assert voxels.shape == LARGE_ZYX
    return Volume(voxels, Geometry((LARGE_VOXEL_MM,) * 3), scan.units)
