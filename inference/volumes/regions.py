"""Regions of a volume, as boolean arrays on its grid."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inference.errors import InputError
from inference.volumes.volume import Box, Vector, Volume

NOISE_RADII_MM: Vector = (16.0, 16.0, 15.0)
"""The radii of the liver region in which the virtual-high-count paper measures noise."""


def make_ellipsoid_mask(
    volume: Volume,
    centre_mm: ArrayLike,
    radii_mm: Vector = NOISE_RADII_MM,
    *,
    radii_voxels: Vector | None = None,
) -> NDArray[np.bool_]:
    """Return the voxels whose centres lie in an ellipsoid with radii along (i, j, k).

    `centre_mm` is in patient coordinates: see `Geometry.to_patient_mm`. `radii_voxels`, if given,
    replaces `radii_mm`.
    """
    radii = np.array(radii_voxels or np.divide(radii_mm, volume.geometry.spacing_mm), dtype=float)
    centre = volume.geometry.to_index_ijk(centre_mm)
    if not (np.isfinite([centre, radii]).all() and (radii > 0).all()):
        raise InputError(
            "An ellipsoid needs a finite centre and three radii above zero, but centre_mm is "
            f"{centre_mm!r} and the radii are {radii_voxels or radii_mm}."
        )
    mask = np.zeros(volume.voxels_zyx.shape, dtype=bool)
    size = mask.shape[::-1]
    low = np.clip(np.floor(centre - radii), 0, size).astype(int)
    high = np.clip(np.ceil(centre + radii) + 1, 0, size).astype(int)
    x, y, z = (((np.arange(low[n], high[n]) - centre[n]) / radii[n]) ** 2 for n in range(3))
    # The margin keeps voxels that lie exactly on the surface, whatever the rounding of the centre.
    inside = z[:, None, None] + y[:, None] + x <= 1 + 1e-6
    mask[low[2] : high[2], low[1] : high[1], low[0] : high[0]] = inside
    return mask


def compute_bounding_box(
    mask_zyx: NDArray[np.bool_], margin: int | tuple[int, int, int] = 0
) -> Box:
    """Return the bounding box plus `margin` voxels (z, y, x), or the full array if it is empty."""
    plane = np.asarray(mask_zyx.any(axis=0))
    profiles: tuple[Any, ...] = mask_zyx.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0)
    z, y, x = (
        slice(
            max(int(hits.argmax()) - extra, 0),
            min(len(hits) - int(hits[::-1].argmax()) + extra, len(hits)),
        )
        for hits, extra in zip(profiles, np.broadcast_to(margin, 3).tolist(), strict=True)
    )
    return z, y, x
