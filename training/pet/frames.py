"""Training pairs from the passes or frames of one long scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference.errors import InputError
from inference.volumes.orientation import is_same_grid
from inference.volumes.volume import Volume
from training.pet.pairs import format_count_level

FLUORINE_18_HALF_LIFE_S = 6586.2


@dataclass(frozen=True)
class TimeFrame:
    volume: Volume
    duration_s: float
    decay_factor: float = 1.0
    """The factor that corrects `volume` for decay; 1 if it is corrected already."""


def compute_decay_factor(start_s: float, duration_s: float, half_life_s: float) -> float:
    """Return the factor from a frame's mean activity to the activity at time zero."""
    rate = math.log(2) / half_life_s
    return math.exp(rate * start_s) * rate * duration_s / -math.expm1(-rate * duration_s)


def combine_frames(
    frames: Sequence[TimeFrame], count_shares: Sequence[float]
) -> tuple[dict[str, Volume], Volume]:
    """Return an input near each of `count_shares`, keyed by its actual share, and the target.

    An input's frames are spread evenly over the scan, so that its uptake matches the target's.
    """
    if len(frames) < 2:
        raise InputError("A multi-pass scan needs at least two frames.")
    if not all(is_same_grid(frame.volume, frames[0].volume) for frame in frames):
        raise InputError("The frames of one scan must all be on one grid.")
    if len({frame.volume.units for frame in frames}) > 1:
        raise InputError("The frames of one scan must all be in the same units.")
    total_s = sum(frame.duration_s for frame in frames)
    inputs = {}
    for share in count_shares:
        count = int(np.clip(round(share * len(frames)), 1, len(frames) - 1))
        subset = [frames[int((n + 0.5) * len(frames) / count)] for n in range(count)]
        inputs[format_count_level(sum(frame.duration_s for frame in subset) / total_s)] = (
            _compute_weighted_mean(subset)
        )
    return inputs, _compute_weighted_mean(frames)


def _compute_weighted_mean(frames: Sequence[TimeFrame]) -> Volume:
    total_s = sum(frame.duration_s for frame in frames)
    mean = np.zeros(frames[0].volume.voxels_zyx.shape, np.float32)
    for frame in frames:
        mean += frame.volume.voxels_zyx * (frame.decay_factor * frame.duration_s / total_s)
    return frames[0].volume.with_voxels(mean)
