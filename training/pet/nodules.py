"""Synthetic nodules, added to a copy of a patch so that the loss can measure their recovery."""

import numpy as np
from numpy.typing import NDArray

from inference.denoising.pet import FWHM_PER_SIGMA

FWHM_MM = (6.0, 17.0)
HEIGHT_IN_NOISE_SD = (2.0, 16.0)
"""The peak, in standard deviations of the noise around it: from invisible to plainly visible."""
TISSUE_SUV = (0.2, 8.0)
MIN_RADIUS_VOXELS = 4
SURROUND_WEIGHT = 0.15
"""The weight of an error beside a nodule, which grows by 1 towards its centre."""


def add_nodules(
    noisy: NDArray[np.float32],
    target: NDArray[np.float32],
    spacing_zyx_mm: NDArray[np.float64],
    per_litre: float,
    rng: np.random.Generator,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return `noisy` with Gaussian nodules added, and the weight of each voxel's squared error.

    The weights are scaled so that a nodule that is erased altogether has a weighted error of 1.
    """
    with_nodules, weights = noisy.copy(), np.zeros_like(noisy)
    count = rng.poisson(per_litre * target.size * spacing_zyx_mm.prod() / 1e6)
    for centre in rng.uniform(0, np.subtract(target.shape, 1), (count, 3)):
        voxel = np.rint(centre).astype(int)
        if not TISSUE_SUV[0] < target[*voxel] < TISSUE_SUV[1]:
            continue
        sigma = np.exp(rng.uniform(*np.log(FWHM_MM))) / FWHM_PER_SIGMA / spacing_zyx_mm
        radius = np.maximum(np.ceil(3 * sigma).astype(int), MIN_RADIUS_VOXELS)
        box = tuple(
            map(slice, np.maximum(voxel - radius, 0), np.minimum(voxel + radius + 1, target.shape))
        )
        z, y, x = (
            np.exp(-0.5 * ((n - c) / s) ** 2).astype(np.float32)
            for n, c, s in zip(np.ogrid[box], centre, sigma, strict=True)
        )
        profile = z * y * x
        noise_sd = max(float(np.std(noisy[box] - target[box])), 0.01 * target[*voxel])
        nodule = profile * np.exp(rng.uniform(*np.log(HEIGHT_IN_NOISE_SD))) * noise_sd
        with_nodules[box] += nodule
        emphasis = SURROUND_WEIGHT + profile
        # Where nodules overlap, a faint one's weights would multiply a bright one's error.
        nodule_weights = emphasis / np.sum(emphasis * nodule**2)
        weights[box] = np.where(
            weights[box] > 0, np.minimum(weights[box], nodule_weights), nodule_weights
        )
    return with_nodules, weights
