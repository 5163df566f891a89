"""The bundled render denoisers, host array to host array, against OIDN and the paper's method.

Each receives its input in its preferred memory layout. The tone map is not timed.
"""

from collections.abc import Iterator
from functools import partial

import mitsuba_oidn
import numpy as np

from benchmarks.report import BenchmarkResult, measure_median_seconds
from inference.denoising.engines import EngineName, open_engine
from inference.denoising.model import ModelCard, load_model
from inference.denoising.registry import BUNDLED_FAST_MODEL, BUNDLED_RENDER_MODEL
from inference.denoising.render import PICTURE
from inference.denoising.tiling import TileLayout, run_tiled
from inference.modalities import Modality
from inference.networks.registry import NetworkSpec
from inference.rendering.frame import PLANES
from inference.rendering.phantom import build_ct_phantom
from inference.rendering.presets import build_default_scene
from inference.rendering.tone import apply_tone_map
from inference.rendering.tracer import Tracer
from training.export import export_model

PAPER_TILES = TileLayout(multiple=8, border=8, fixed_shape=(256, 256))
# Target speedups over OIDN and over the paper's tiled U-Net. PyTorch's apply to the fast model.
TARGETS = {
    (BUNDLED_RENDER_MODEL, EngineName.ONNX_RUNTIME): (4, 6),
    (BUNDLED_RENDER_MODEL, EngineName.PYTORCH): (None, None),
    (BUNDLED_FAST_MODEL, EngineName.ONNX_RUNTIME): (4, 6),
    (BUNDLED_FAST_MODEL, EngineName.PYTORCH): (10, 20),
}
GPU_TARGET = 2


def run() -> Iterator[BenchmarkResult]:
    volume = build_ct_phantom()
    frame = Tracer(volume).render(build_default_scene(volume), (1920, 1080), spp=1)
    radiance, picture = np.ascontiguousarray(frame.colour), apply_tone_map(frame.buffers[:3])
    card = ModelCard(name="Untrained", modality=Modality.RENDER, channels=PICTURE)
    paper = open_engine(export_model(NetworkSpec(name="oidn-unet").build(), card))
    engines = [open_engine(load_model(model), engine) for model, engine in TARGETS]
    calls = [
        lambda: mitsuba_oidn.denoise(radiance, hdr=True, quality=mitsuba_oidn.Quality.High),
        lambda: run_tiled(paper.run, picture, PAPER_TILES, 0),
        *(
            partial(engine.denoise, frame.buffers[: PLANES[engine.model.card.channels[-1]].stop])
            for engine in engines
        ),
    ]
    measure_median_seconds(*calls, repeats=1)
    oidn_ms, paper_ms, *engine_times_ms = (
        1e3 * seconds for seconds in measure_median_seconds(*calls, repeats=5)
    )
    for engine, ms, (over_oidn, over_paper) in zip(
        engines, engine_times_ms, TARGETS.values(), strict=True
    ):
        engine_label = f"{engine.name} {engine.precision} ({engine.device})"
        title = f"{engine.model.card.name} at 1920×1080, {engine_label}"
        if engine.device == "cuda":
            yield BenchmarkResult(
                title, ms, "ms", "OIDN, high quality", oidn_ms, speedup=GPU_TARGET
            )
            continue
        yield BenchmarkResult(title, ms, "ms", "OIDN, high quality", oidn_ms, speedup=over_oidn)
        yield BenchmarkResult(
            title, ms, "ms", "OIDN U-Net in 256 px tiles", paper_ms, speedup=over_paper
        )
