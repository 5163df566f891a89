"""Scores render denoisers on the same noisy frames, against the same references."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from inference.denoising.base import RenderDenoiser
from inference.metrics.registry import MetricScope, compute_metrics
from inference.metrics.sequences import compute_temporal_psnr
from inference.modalities import Modality
from inference.rendering.frame import RenderedFrame, Size
from inference.rendering.tone import Pixels, from_8bit, to_8bit
from training.render.plans import TESTED_SPP, ProgressCallback, Trial, ViewGroup

CROP_SIDE = 64
MAX_EXAMPLES = 4


class ViewScore(BaseModel, extra="allow"):
    """One denoised frame's metrics. Any further registered metric is stored as an extra field."""

    model: str
    spp: int
    group: ViewGroup
    volume: str
    view: int
    psnr_db: float | None
    ssim: float
    flip: float | None


class ClipScore(BaseModel):
    model: str
    spp: int
    tpsnr_db: float | None
    steps_db: list[float | None]


class DenoiserTiming(BaseModel):
    model: str
    filter_ms: float
    fps: dict[int, float]
    """Frames per second of rendering plus denoising, keyed by samples per pixel."""


class RenderResults(BaseModel):
    models: dict[str, dict[str, str]]
    """The provenance of each model, keyed by its label."""
    scores: list[ViewScore] = []
    clips: list[ClipScore] = []
    timings: list[DenoiserTiming] = []
    timed_size: Size = (0, 0)
    examples: list[str] = []


@dataclass
class RenderEvaluation:
    results: RenderResults
    crops: NDArray[np.uint8]
    """Example × SPP × (each model, then the reference) × height × width × 3."""
    flip_maps: NDArray[np.uint8]
    """Example × SPP × model × height × width, from 0 to 255."""

    def save(self, file: Path | IO[bytes]) -> None:
        results = self.results.model_dump_json()
        np.savez_compressed(file, results=results, crops=self.crops, flip_maps=self.flip_maps)

    @classmethod
    def load(cls, file: Path | IO[bytes]) -> Self:
        with np.load(file) as stored:
            results = RenderResults.model_validate_json(stored["results"].item())
            return cls(results, stored["crops"], stored["flip_maps"])


def evaluate_trials(
    trials: Sequence[Trial], denoisers: Sequence[RenderDenoiser], report: ProgressCallback
) -> RenderEvaluation:
    """Return each denoiser's scores on the views and the clip, with example crops."""
    import flip_evaluator

    from inference.metrics.similarity import ImagePair

    by_label = index_by_label(denoisers)
    results = RenderResults(
        models={label: dict(denoiser.provenance) for label, denoiser in by_label.items()}
    )
    views, crops, maps = [trial for trial in trials if trial.group], [], []
    examples = [view for view in views if view.number in (0, 2)][:MAX_EXAMPLES]
    for done, trial in enumerate(views):
        frames, reference = trial.load_frames()
        view_fields = {"group": trial.group, "volume": trial.volume, "view": trial.number}
        denoised = np.array(
            [[denoiser.denoise(frame).image for denoiser in denoisers] for frame in frames]
        )
        for frame, pictures in zip(frames, from_8bit(denoised), strict=True):
            for label, picture in zip(by_label, pictures, strict=True):
                pair = ImagePair.from_stills(picture, reference)
                values = compute_metrics(pair, MetricScope.STILL, Modality.RENDER)
                metric_values = {metric.field_name: value for metric, value in values.items()}
                results.scores.append(
                    ViewScore(model=label, spp=frame.spp, **view_fields, **metric_values)
                )
        if trial in examples:
            results.examples.append(f"{trial.volume}, view {trial.number + 1}")
            rows, columns = _find_detailed_crop(reference)
            crops.append(
                [[*row[:, rows, columns], to_8bit(reference[rows, columns])] for row in denoised]
            )
            truth = np.ascontiguousarray(reference)
            flips = [
                [flip_evaluator.evaluate(truth, p, "LDR", applyMagma=False)[0][..., 0] for p in row]
                for row in from_8bit(denoised)
            ]
            maps.append(to_8bit(np.array(flips)))
        report(done + 1, len(views) + len(by_label))
    clip = [trial for trial in trials if not trial.group]
    for done, (label, denoiser) in enumerate(by_label.items(), len(views)):
        results.clips += _score_clip(clip, label, denoiser)
        report(done + 1, len(views) + len(by_label))
    return RenderEvaluation(results, np.array(crops), np.array(maps))


def index_by_label(denoisers: Sequence[RenderDenoiser]) -> dict[str, RenderDenoiser]:
    """Return the denoisers by label, with its position appended to a label that repeats."""
    by_label: dict[str, RenderDenoiser] = {}
    for number, denoiser in enumerate(denoisers, 1):
        label = f"{denoiser.label} ({number})" if denoiser.label in by_label else denoiser.label
        by_label[label] = denoiser
    return by_label


def measure_timings(
    denoisers: Sequence[RenderDenoiser],
    frame: RenderedFrame,
    render_s: dict[int, float],
    report: ProgressCallback,
) -> list[DenoiserTiming]:
    """Time each denoiser from a frame to its 8-bit picture: the best of up to three runs."""
    timings = []
    for done, (label, denoiser) in enumerate(index_by_label(denoisers).items()):
        durations_s: list[float] = []
        while len(durations_s) < 3 and sum(durations_s) < 5:
            start = time.perf_counter()
            denoiser.denoise(frame)
            durations_s.append(time.perf_counter() - start)
        fps = {spp: 1 / (seconds + min(durations_s)) for spp, seconds in render_s.items()}
        timings.append(DenoiserTiming(model=label, filter_ms=1e3 * min(durations_s), fps=fps))
        report(done + 1, len(denoisers))
    return timings


def _score_clip(clip: Sequence[Trial], label: str, denoiser: RenderDenoiser) -> list[ClipScore]:
    pictures, references = [], []
    for trial in clip:
        frames, reference = trial.load_frames()
        pictures.append([denoiser.denoise(frame).image for frame in frames])
        references.append(reference)
    scores = []
    for spp, sequence in zip(TESTED_SPP, np.swapaxes(pictures, 0, 1), strict=True):
        overall, steps = compute_temporal_psnr(from_8bit(sequence), np.array(references))
        scores.append(ClipScore(model=label, spp=spp, tpsnr_db=overall, steps_db=steps))
    return scores


def _find_detailed_crop(reference: Pixels) -> tuple[slice, slice]:
    from scipy import ndimage

    side = min(CROP_SIDE, *reference.shape[:2])
    detail = ndimage.uniform_filter(
        np.abs(ndimage.laplace(reference.mean(axis=2))), side, mode="constant"
    )
    centre = np.array(np.unravel_index(detail.argmax(), detail.shape))
    top, left = np.clip(centre - side // 2, 0, np.array(detail.shape) - side)
    return slice(top, top + side), slice(left, left + side)
