"""A channelised Hotelling observer, for a lesion of known size at a known location."""

import numpy as np
from numpy.typing import NDArray

from inference.lesions.insertion import LesionSite, VoxelNeighbourhood
from inference.volumes.volume import Volume

CHANNEL_SIGMAS_MM = 3.0 * 1.5 ** np.arange(5)
"""A narrower channel would respond to where the lesion falls within its voxel."""
CHANNEL_RADIUS_MM = 28.0
RIDGE = 1e-6
Array = NDArray[np.float64]


def build_channels(volume: Volume, site: LesionSite) -> tuple[VoxelNeighbourhood, Array]:
    """Return the neighbourhood of `site`, and four difference-of-Gaussians channels on its voxels.

    Each channel sums to zero and is divided by the site's background, so that sites can be pooled.
    """
    patch = VoxelNeighbourhood.from_centre(volume, site.centre_mm, CHANNEL_RADIUS_MM)
    squared = patch.distances_mm.ravel() ** 2
    gaussians = np.exp((squared.min() - squared) / (2 * CHANNEL_SIGMAS_MM[:, None] ** 2))
    gaussians *= squared <= max(CHANNEL_RADIUS_MM**2, squared.min())
    gaussians /= gaussians.sum(axis=1, keepdims=True)
    return patch, -np.diff(gaussians, axis=0) / site.background_suv


def compute_hotelling_scores(present: Array, absent: Array) -> tuple[Array, Array]:
    """Return the rating of each site with and without its lesion, from (site, channel) arrays.

    Each site is rated by a template trained on all the other sites (leave-one-out).
    """
    n, outputs = len(present), np.stack([present, absent])
    means = (outputs.sum(axis=1, keepdims=True) - outputs) / (n - 1)
    deviations = outputs - outputs.mean(axis=1, keepdims=True)
    squares = np.einsum("kia,kib->iab", deviations, deviations)
    covariances = (squares.sum(axis=0) - squares * n / (n - 1)) / (2 * (n - 2))
    signals = means[0] - means[1]
    floor = RIDGE * np.square(signals).mean() + 1e-20  # for images without noise
    covariances += floor * np.eye(present.shape[1])
    templates = np.linalg.solve(covariances, signals[..., None])[..., 0]
    # Each template is scaled to rate the mean signal as 1, so that the ratings can be pooled.
    templates /= np.maximum((templates * signals).sum(axis=1, keepdims=True), 1e-300)
    with_lesion, without_lesion = np.einsum(
        "kia,ia->ki", outputs - outputs.mean(axis=(0, 1)), templates
    )
    return with_lesion, without_lesion


def compute_detectability(present: Array, absent: Array, weights: Array) -> tuple[Array, Array]:
    """Return d′ and the empirical AUC of the ratings, for each row of site `weights`."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    ratings = np.stack([present, absent], axis=1)
    means = weights @ ratings
    variance = (weights @ ratings**2 - means**2).mean(axis=1)
    mean_difference = means[:, 0] - means[:, 1]
    wins = (np.sign(np.subtract.outer(present, absent)) + 1) / 2
    return mean_difference / np.sqrt(np.maximum(variance, 1e-20)), ((weights @ wins) * weights).sum(
        axis=1
    )
