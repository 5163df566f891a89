"""Voxel values as 16-bit codes, on one scale for all of a case's arms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inference.modalities import INTENSITY_SCALES
from inference.volumes.volume import Units

MAX_CODE = 0xFFFF
KNEE_CODE = 0xC000


@dataclass(frozen=True)
class QuantisationScale:
    """Codes rise from `offset` in equal steps up to the knee, and by a fixed ratio above it.

    Equal steps alone would have to be coarse in every case that has a hot bladder.
    """

    offset: float
    step: float
    growth: float = 1 / KNEE_CODE
    """The logarithm of the ratio between neighbouring codes above the knee."""
    knee: int = KNEE_CODE

    def encode(self, values: NDArray[Any]) -> NDArray[np.uint16]:
        """Return the nearest 16-bit code for each of `values`."""
        codes = np.empty(values.shape, np.uint16)
        for index, plane in enumerate(values):
            steps = (plane.astype(np.float64) - self.offset) / self.step
            above = steps > self.knee
            steps[above] = self.knee + np.log(steps[above] / self.knee) / self.growth
            codes[index] = np.rint(steps).clip(0, MAX_CODE)
        return codes


def compute_shared_scale(arms: Sequence[NDArray[Any]], units: Units) -> QuantisationScale:
    """Return one scale that covers the values of all `arms`."""
    low = min(float(voxels.min()) for voxels in arms)
    high = max(float(voxels.max()) for voxels in arms)
    if (fixed_step := INTENSITY_SCALES[units].quantisation_step) is not None:
        step = fixed_step
    elif all(np.array_equal(plane, np.rint(plane)) for voxels in arms for plane in voxels):
        step = 1.0
    else:
        step = 10.0 ** math.ceil(math.log10((high - low or 1) / MAX_CODE / 2))
    # The linear range must cover the useful values, even with a very negative outlier.
    while -low / step > KNEE_CODE / 2 and (high - low) / step > KNEE_CODE:
        step *= 10
    offset = math.floor(low / step) * step
    beyond_knee = max((high - offset) / (KNEE_CODE * step), 1.0)
    growth = max(math.log(beyond_knee) / (MAX_CODE - KNEE_CODE), 1 / KNEE_CODE)
    return QuantisationScale(offset=offset, step=step, growth=growth)
