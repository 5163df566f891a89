"""Renders and caches the test frames and references that denoisers are compared on."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from inference.denoising.base import RenderDenoiser
from inference.rendering.frame import CHANNELS, RenderedFrame
from inference.rendering.presets import build_default_scene
from inference.rendering.scene import Scene
from inference.rendering.tracer import ProgressiveRender, Tracer
from inference.volumes.volume import Volume
from training.render.evaluation import RenderEvaluation, evaluate_trials, measure_timings
from training.render.plans import TESTED_SPP, ProgressCallback, Trial, TrialPlan, ViewGroup
from training.render.training_set import compute_volume_key, save_array_atomically
from training.render.views import ViewGenerator

CLIP_STEP_DEG = 1.5


def compare_denoisers(
    volumes: Iterable[tuple[str, Volume]],
    denoisers: Sequence[RenderDenoiser],
    plan: TrialPlan,
    output_directory: Path,
    start_stage: Callable[[str], ProgressCallback],
) -> RenderEvaluation:
    """Render the trials that `output_directory` lacks, and return each denoiser's scores.

    The clip and the timings use the first volume. `start_stage(title)` returns the progress
    callback of each stage.
    """
    trials: list[Trial] = []
    for name, volume in volumes:
        if is_first := not trials:
            frame, render_s = _render_timed_frame(volume, plan)
        trials += render_trials(
            name,
            volume,
            plan,
            output_directory,
            start_stage(f"References of {name}"),
            clip=is_first,
        )
    evaluation = evaluate_trials(trials, denoisers, start_stage("Measuring"))
    evaluation.results.timings = measure_timings(denoisers, frame, render_s, start_stage("Timing"))
    evaluation.results.timed_size = plan.timed_size
    return evaluation


def _render_timed_frame(volume: Volume, plan: TrialPlan) -> tuple[RenderedFrame, dict[int, float]]:
    tracer, scene = Tracer(volume), build_default_scene(volume)
    tracer.render(scene, (1, 1), spp=1)
    start, seconds = time.perf_counter(), {}
    progress = ProgressiveRender(tracer, scene, plan.timed_size, plan.seed)
    for spp in TESTED_SPP:
        progress.add_samples(spp - progress.spp)
        frame = progress.get_frame()
        seconds[spp] = time.perf_counter() - start
    return frame, seconds


def render_trials(
    name: str,
    volume: Volume,
    plan: TrialPlan,
    output_directory: Path,
    report: ProgressCallback,
    *,
    clip: bool,
) -> list[Trial]:
    """Return the test views of `volume`, and its clip if `clip`, rendering any missing file."""
    output_directory.mkdir(parents=True, exist_ok=True)
    tracer, key, trials = Tracer(volume), compute_volume_key(volume, plan), []
    scenes = list(_iter_scenes(ViewGenerator(volume, tracer, plan.seed), plan, clip))
    for done, (number, group, scene) in enumerate(scenes):
        file = output_directory / f"{key}-{'view' if group else 'clip'}-{number:03}.npy"
        if not file.exists():
            size = (plan.side, plan.side) if group else (plan.clip_side, plan.clip_side)
            seed = int(key, 16) + 10 * (2 * number + (group is None))
            frames = [
                tracer.render(
                    scene,
                    size,
                    spp=spp,
                    seed=seed + n,
                    report_progress=lambda *_, done=done: report(done, len(scenes)),
                )
                for n, spp in enumerate((*TESTED_SPP, plan.reference_spp))
            ]
            save_array_atomically(
                file, np.concatenate([frame.buffers for frame in frames])[: 3 - CHANNELS]
            )
        trials.append(Trial(name, number, group, file))
        report(done + 1, len(scenes))
    return trials


def _iter_scenes(
    views: ViewGenerator, plan: TrialPlan, clip: bool
) -> Iterator[tuple[int, ViewGroup | None, Scene]]:
    for number in range(plan.views):
        yield number, *views.get_test_scene(number)
    _, first = views.get_test_scene(0)
    for number in range(plan.clip_frames if clip else 0):
        camera = first.camera.copy_with(
            azimuth_deg=first.camera.azimuth_deg + number * CLIP_STEP_DEG
        )
        yield number, None, first.copy_with(camera=camera)
