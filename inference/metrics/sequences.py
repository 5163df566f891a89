"""Temporal PSNR (Hasselgren et al., 2020): the PSNR of the change from each frame to the next."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inference.errors import InputError


class ClipPair(NamedTuple):
    """Test frames and their references: the argument of a temporal metric."""

    test: NDArray[np.floating]
    reference: NDArray[np.floating]


class TemporalPsnr(NamedTuple):
    """A value is None where the changes are exactly the reference's."""

    overall_db: float | None
    steps_db: list[float | None]


def compute_temporal_psnr(
    test: NDArray[np.floating], reference: NDArray[np.floating]
) -> TemporalPsnr:
    """Return the temporal PSNR of sRGB clips of shape (frames, height, width, 3), from 0 to 1."""
    if test.shape != reference.shape or len(test) < 2:
        raise InputError("Temporal PSNR needs two sequences of one size, of two frames or more.")
    errors = np.square(np.diff(test - reference, axis=0)).mean(axis=(1, 2, 3), dtype=float)
    overall, *steps = (
        -10 * math.log10(error) if error else None for error in (errors.mean(), *errors)
    )
    return TemporalPsnr(overall, steps)


def compute_overall_temporal_psnr(pair: ClipPair) -> float | None:
    """Return the temporal PSNR of the whole clip, in dB."""
    return compute_temporal_psnr(*pair).overall_db
