"""A search observer, which is not told where lesions are, and its free-response curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inference.denoising.pet import apply_gaussian_filter
from inference.lesions.insertion import SyntheticLesion, VoxelNeighbourhood
from inference.lesions.peaks import MIN_SD, find_local_maxima
from inference.lesions.sites import BACKGROUND_SUV, SoftTissue
from inference.volumes.volume import Volume

SPOT_FWHM_MM = 7.0
SURROUND_FWHM_MM = 23.0
NOISE_WIDTH_MM = 70.0
PRIOR_WEIGHT = 0.01
MIN_HIT_RADIUS_MM = 7.0
FALSE_MARK_RATES = (1, 2, 4, 8, 16, 32)
"""The operating points of the curve, in false marks per scan."""
REPORTED_FALSE_MARK_RATE = 4


@dataclass(frozen=True)
class SearchObserver:
    """Rates each voxel of one scan in one arm: a spot filter's response over its local noise."""

    tissue: SoftTissue
    noise_zyx: NDArray[np.float32]
    """The local mean of the absolute response in `tissue`, in the arm's lesion-free image."""
    false_mark_scores: NDArray[np.float64]
    """The local maxima of the rating in `tissue`, in the same image."""

    @classmethod
    def calibrate(cls, lesion_free: Volume, tissue: SoftTissue) -> Self:
        """Return the observer of the arm whose image without inserted lesions is `lesion_free`."""
        response, mask_zyx = _filter_spots(lesion_free.crop_to_box(tissue.box)), tissue.mask_zyx
        size = np.rint(NOISE_WIDTH_MM / np.array(response.geometry.spacing_mm[::-1])).astype(int)
        totals, weights = (
            ndimage.uniform_filter(values, size | 1)
            for values in (np.abs(response.voxels_zyx) * mask_zyx, mask_zyx.astype(np.float32))
        )
        # The prior keeps the estimate finite and stable where little of `tissue` is near.
        prior = max(float(np.abs(response.voxels_zyx[mask_zyx]).mean()), MIN_SD)
        noise_zyx = (totals + PRIOR_WEIGHT * prior) / (weights + PRIOR_WEIGHT)
        ratings = response.voxels_zyx / noise_zyx
        maxima = find_local_maxima(response.with_voxels(ratings), mask_zyx)
        return cls(tissue, noise_zyx, ratings[tuple(maxima.T)].astype(float))

    def rate_lesions(self, image: Volume, lesions: Sequence[SyntheticLesion]) -> list[float]:
        """Return the highest rating within each lesion's radius, or 7 mm if that is more."""
        response, scores = _filter_spots(image.crop_to_box(self.tissue.box)), []
        ratings = response.voxels_zyx / self.noise_zyx
        for lesion in lesions:
            radius_mm = max(lesion.diameter_mm / 2, MIN_HIT_RADIUS_MM)
            nearby = VoxelNeighbourhood.from_centre(response, lesion.site.centre_mm, radius_mm)
            hit = nearby.distances_mm <= max(radius_mm, nearby.distances_mm.min())
            scores.append(float(ratings[nearby.box][hit].max()))
        return scores


def compute_thresholds(false_mark_scores: Sequence[NDArray[np.float64]]) -> dict[int, float]:
    """Return, for each of `FALSE_MARK_RATES`, the score that so many marks per scan exceed.

    `false_mark_scores` has one array for each scan. A rate that is never reached gets -inf.
    """
    descending = np.append(np.sort(np.concatenate(false_mark_scores))[::-1], -np.inf)
    return {
        rate: float(descending[min(rate * len(false_mark_scores), len(descending) - 1)])
        for rate in FALSE_MARK_RATES
    }


def _filter_spots(image: Volume) -> Volume:
    """Return a difference of Gaussians over the root of the uptake, with which noise grows."""
    spots, surround = (
        apply_gaussian_filter(image, fwhm_mm).voxels_zyx
        for fwhm_mm in (SPOT_FWHM_MM, SURROUND_FWHM_MM)
    )
    return image.with_voxels((spots - surround) / np.sqrt(np.maximum(surround, BACKGROUND_SUV[0])))
