"""The path tracer beside Mitsuba 3's `volpath`: the same medium, lights, camera and samples.

The medium is a CT under the bone preset's opacity and density, scattering isotropically.
Mitsuba makes colour alone, so beside it the tracer leaves out its ray-marched buffers.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.report import BenchmarkResult, measure_command_cost, measure_median_seconds
from inference.device import Device
from inference.rendering.phantom import build_ct_phantom
from inference.rendering.presets import build_default_scene
from inference.rendering.tracer import Tracer
from inference.volumes.files import read_volume, write_volume
from tests.support.commands import READROOM_COMMAND
from tests.support.mitsuba_peer import build_isotropic_scene, build_mitsuba_scene, load_mitsuba
from tests.support.requirements import require_test_data

VOLUMES = {"skull": "ct_skull_phantom", "chest": "ct_chest_lidc0314", "hip": "ct_hip_sts007"}
SPP = 10


def run() -> Iterator[BenchmarkResult]:
    for name, stem in VOLUMES.items():
        yield from _compare_with_mitsuba(name, require_test_data(f"data/volumes/{stem}.nii.gz"))
    chest = require_test_data(f"data/volumes/{VOLUMES['chest']}.nii.gz")
    yield _measure_full_hd(chest)
    yield _measure_command(chest)
    yield _measure_memory(chest)


def _compare_with_mitsuba(name: str, file: Path) -> Iterator[BenchmarkResult]:
    volume = read_volume(file)
    bone = build_default_scene(volume, "bone")
    knots, levels = zip(*((p.value, p.opacity) for p in bone.transfer.points), strict=True)
    opacities = volume.with_voxels(np.interp(volume.voxels_zyx, knots, levels).astype(np.float32))
    scene, tracer = (
        build_isotropic_scene(bone.camera, bone.transfer.density_per_mm),
        Tracer(opacities),
    )
    on_gpu = tracer.backend.name == Device.CUDA
    side = 1024 if on_gpu else 80  # four of Dr.Jit's blocks of work, so that no core idles
    mi = load_mitsuba("cuda_ad_rgb" if on_gpu else "llvm_ad_rgb")
    peer_scene = build_mitsuba_scene(mi, opacities, scene, side)
    images: list[Any] = []
    peer_images: list[Any] = []

    def render_image() -> None:
        images.append(
            tracer.render(scene, (side, side), spp=SPP, seed=len(images), shading=False).colour
        )

    def render_peer() -> None:
        peer_images.append(np.array(mi.render(peer_scene, spp=SPP, seed=len(peer_images))))

    render_image()
    render_peer()
    seconds, peer_seconds = measure_median_seconds(render_image, render_peer, repeats=2)
    title = f"Path tracing the {name}, {side}×{side} at {SPP} SPP"
    yield BenchmarkResult(
        title, seconds * 1e3, "ms", "Mitsuba volpath", peer_seconds * 1e3, speedup=50
    )
    variance, peer_variance = (
        float(np.var(samples, axis=0).mean()) for samples in (images, peer_images)
    )
    yield BenchmarkResult("… its variance over Mitsuba's", variance / peer_variance, "×", at_most=1)
    # Mitsuba's mean is uncertain by about 0.3% at these samples, so ours should add no more noise.
    converged = tracer.render(scene, (side, side), spp=20 * SPP, seed=len(images), shading=False)
    difference = float(converged.colour.mean() / np.mean(peer_images)) - 1
    yield BenchmarkResult(
        "… its mean radiance off Mitsuba's", 100 * abs(difference), "%", at_most=1
    )


def _measure_full_hd(file: Path) -> BenchmarkResult:
    volume = read_volume(file)
    tracer, scene = Tracer(volume), build_default_scene(volume, "bone")
    tracer.render(scene, (8, 8), spp=1)
    (seconds,) = measure_median_seconds(lambda: tracer.render(scene, (1920, 1080), spp=1))
    return BenchmarkResult(
        f"The chest at 1920×1080 and 1 SPP, all buffers ({tracer.backend.name})",
        seconds * 1e3,
        "ms",
    )


def _measure_command(file: Path) -> BenchmarkResult:
    with tempfile.TemporaryDirectory() as directory:
        command = [*READROOM_COMMAND, "render", str(file), f"{directory}/chest.png", "--spp", "1"]
        (seconds,) = measure_median_seconds(
            lambda: subprocess.run(command, check=True, capture_output=True)
        )
    return BenchmarkResult(
        "`readroom render` of the chest, 512×512 at 1 SPP, start to end", seconds, "s"
    )


def _measure_memory(file: Path) -> BenchmarkResult:
    """Measure the command's peak memory minus its peak for a tiny volume."""
    with tempfile.TemporaryDirectory() as directory:
        write_volume(build_ct_phantom(side=24), tiny := Path(directory, "tiny.nii.gz"))
        command = [*READROOM_COMMAND, "render", "--spp", "1"]
        base, peak = (
            measure_command_cost([*command, str(path), f"{directory}/out.png"]).peak_bytes
            for path in (tiny, file)
        )
    ratio = (peak - base) / read_volume(file).voxels_zyx.nbytes
    return BenchmarkResult(
        "… its memory beyond the interpreter's, over the volume's", ratio, "×", at_most=3
    )
