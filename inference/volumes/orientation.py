"""Reorients voxel grids to LPS index order without resampling, and compares grids."""

from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inference.volumes.volume import Geometry, Vector, Volume

_CUBE = np.indices((2, 2, 2)).reshape(3, -1).T


def to_vector(values: ArrayLike) -> Vector:
    """Return three `values` as a tuple of Python floats."""
    x, y, z = (np.asarray(values, dtype=float) + 0.0).tolist()  # adding zero clears a -0.0
    return x, y, z


def build_geometry(steps_mm: ArrayLike, origin_mm: ArrayLike) -> Geometry:
    """Return the grid whose index n advances by row n of `steps_mm`."""
    steps = np.asarray(steps_mm, dtype=float)
    spacing = np.linalg.norm(steps, axis=1)
    i, j, k = steps / spacing[:, None]
    return Geometry(
        to_vector(spacing), to_vector(origin_mm), (to_vector(i), to_vector(j), to_vector(k))
    )


def to_lps(volume: Volume) -> Volume:
    """Flip and permute the axes so that i, j and k point nearest to left, posterior, superior.

    Every voxel keeps its value and its patient coordinates. An oblique grid stays oblique.
    """
    geometry = volume.geometry
    axes = np.asarray(geometry.axes)
    order = list(max(permutations(range(3)), key=lambda p: np.abs(axes[p, range(3)]).sum()))
    flipped = axes[order, range(3)] < 0
    if order == [0, 1, 2] and not flipped.any():
        return volume
    voxels_xyz = volume.voxels_zyx.T.transpose(order)
    steps = geometry.steps_mm[order]
    origin = geometry.origin_mm + ((np.array(voxels_xyz.shape) - 1) * flipped) @ steps
    steps[flipped] *= -1
    voxels_zyx = np.flip(voxels_xyz, tuple(np.flatnonzero(flipped).tolist())).T
    return Volume(np.ascontiguousarray(voxels_zyx), build_geometry(steps, origin), volume.units)


def compute_corner_indices(grid: Volume, volume: Volume) -> NDArray[np.float64]:
    """Return the eight outer corners of `volume` as indices (i, j, k) of `grid`."""
    corners = _CUBE * volume.voxels_zyx.shape[::-1] - 0.5
    return grid.geometry.to_index_ijk(volume.geometry.to_patient_mm(corners))


def is_same_grid(first: Volume, second: Volume, *, tolerance_voxels: float = 0.02) -> bool:
    """Return whether voxels with equal indices have the same patient coordinates."""
    if first.voxels_zyx.shape != second.voxels_zyx.shape:
        return False
    corners = _CUBE * (np.array(first.voxels_zyx.shape[::-1]) - 1)
    in_second = second.geometry.to_index_ijk(first.geometry.to_patient_mm(corners))
    return bool(np.abs(in_second - corners).max() <= tolerance_voxels)
