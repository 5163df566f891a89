"""Parallel-beam projection of every slice at once, as sparse matrices, one for each subset."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

Columns = NDArray[np.float32]
"""One column for each slice; one row for each pixel of the support, or for each sinogram bin."""

TRIANGLE_FWHM_PER_STEP = 2.3548 / 6**0.5
"""The FWHM of the Gaussian with the variance of a triangular kernel, over the bin spacing."""


def build_subset_matrices(
    support_yx: NDArray[np.bool_],
    pixel_mm: float,
    subset_count: int,
    views_per_subset: int,
    tof_fwhm_mm: float | None = None,
) -> tuple[list[sparse.csc_array], int]:
    """Return matrices from the pixels of `support_yx` to line integrals in millimetres.

    Each pixel is shared linearly between its two nearest radial bins, which are one pixel wide,
    and with `tof_fwhm_mm` also between its two nearest time-of-flight bins. The second result is
    the number of consecutive rows that belong to one line. Consecutive subsets are far apart in
    angle.
    """
    y, x = (axis - axis.mean() for axis in np.nonzero(support_yx))
    stride = next(
        step
        for step in range(round(0.38 * subset_count), subset_count + 2)
        if np.gcd(step, subset_count) == 1
    )
    tof_step = tof_fwhm_mm / TRIANGLE_FWHM_PER_STEP / pixel_mm if tof_fwhm_mm else None
    radius = np.hypot(x, y).max() + 1e-3
    tof_bin_count = int(2 * radius / tof_step) + 2 if tof_step else 1
    matrices = []
    for subset in np.arange(subset_count) * stride % subset_count:
        views = np.arange(views_per_subset) + (subset + 0.5) / subset_count
        cosines, sines = (f(np.pi * views / views_per_subset) for f in (np.cos, np.sin))
        radial = np.outer(x, cosines) + np.outer(y, sines)
        bins, weights = _interpolate_bins(radial - np.floor(radial.min(axis=0)))
        ends = np.cumsum(bins.max(axis=(0, 2)) + 1, dtype=np.int32)
        bins[:, 1:] += ends[:-1, None]
        if tof_step:
            depth = np.outer(y, cosines) - np.outer(x, sines) + radius
            tof_bins, tof_weights = _interpolate_bins(depth / tof_step)
            bins = tof_bin_count * bins[..., None] + tof_bins[..., None, :]
            weights = weights[..., None] * tof_weights[..., None, :]
        starts = np.arange(x.size + 1, dtype=np.int32) * bins[0].size
        entries = weights.ravel() * np.float32(pixel_mm), bins.ravel(), starts
        matrices.append(sparse.csc_array(entries, (ends[-1] * tof_bin_count, x.size)))
    return matrices, tof_bin_count


def build_blur(
    support_yx: NDArray[np.bool_], slice_count: int, sigma_zyx: NDArray[np.float64]
) -> Callable[[Columns], Columns]:
    """Return a Gaussian blur of `Columns`. It is symmetric, so it serves as its own adjoint."""
    if not sigma_zyx.any():
        return lambda image: image
    z, y, x = (
        ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, truncate=3)
        for size, sigma in zip((slice_count, *support_yx.shape), sigma_zyx, strict=True)
    )
    pixels = np.flatnonzero(support_yx)
    along_y, along_x = (
        sparse.kron(*map(sparse.csr_array, pair), format="csr")[pixels][:, pixels]
        for pair in ((y, np.eye(len(x), dtype=x.dtype)), (np.eye(len(y), dtype=y.dtype), x))
    )
    return lambda image: along_y @ (along_x @ (image @ z))


def _interpolate_bins(
    position: NDArray[np.float64],
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return the two bins around each position and their linear weights, on a new last axis."""
    lower = position.astype(np.int32)
    upper_weight = (position - lower).astype(np.float32)
    return np.stack([lower, lower + 1], -1), np.stack([1 - upper_weight, upper_weight], -1)
