"""Prepares a volume, and each transfer function over it, for the kernel."""

import copy
from typing import Any, Self

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from inference.errors import InputError
from inference.rendering import cells
from inference.rendering.framing import compute_corners_mm
from inference.rendering.kernel.inputs import TABLE_SIZE, Medium, VoxelGrid
from inference.rendering.scene import Material, TransferFunction
from inference.rendering.tone import to_linear_rgb
from inference.volumes.volume import Volume

MAX_VOXELS = 2**31
MAX_SIDE = 4096
MAX_CELLS = 3_000_000
"""Finer cells bound more tightly, until they no longer fit the processor's cache."""

# Surface, gloss, metal and GGX roughness: the last four columns of `Medium.materials`.
MATERIALS = {
    Material.ISOTROPIC: (0.0, 0.0, 0.0, 0.2),
    Material.DIFFUSE: (1.0, 0.0, 0.0, 0.2),
    Material.GLOSSY: (1.0, 1.0, 0.0, 0.16),
    Material.METAL: (1.0, 0.0, 0.85, 0.22),
}


def to_kernel_tuple(values: ArrayLike) -> Any:
    """Return a vector or matrix in the kernel's format: tuples of float32."""
    array = np.asarray(values, dtype=np.float32)
    return tuple(array) if array.ndim == 1 else tuple(map(tuple, array))


class PreparedVolume:
    """A volume as integer codes, with each cell's range. Int16 and uint8 are not copied."""

    def __init__(self, volume: Volume) -> None:
        voxels = volume.voxels_zyx
        _check_shape(voxels.shape)
        self.min_value, self.max_value = float(voxels.min()), float(voxels.max())
        if not np.isfinite([self.min_value, self.max_value]).all():
            raise InputError("The volume holds values that are not numbers, or are infinite.")
        codes = _make_read_only(self._encode_voxels(voxels))

        self.steps_mm = volume.geometry.steps_mm
        spacing = np.asarray(volume.geometry.spacing_mm)
        mean_spacing = np.prod(spacing) ** (1 / 3)
        self.last_index = np.array(voxels.shape[::-1]) - 1
        self.corners_mm = compute_corners_mm(volume)
        self.radius_mm = float(np.linalg.norm(self.corners_mm, axis=1).max())
        cell_mm = mean_spacing * np.clip(np.cbrt(voxels.size / MAX_CELLS), 2, 4)
        self.cell_xyz = np.ceil(cell_mm / spacing - 0.25).clip(1).astype(int)
        self.ranges = cells.compute_value_ranges(codes, tuple(self.cell_xyz[::-1].tolist()))
        nz, ny, nx = self.ranges.shape[1:]
        self.grid = VoxelGrid(
            voxels=codes.reshape(-1),
            shape=voxels.shape[::-1],
            to_index=to_kernel_tuple(np.linalg.inv(self.steps_mm).T),
            centre_index=to_kernel_tuple(self.last_index / 2),
            cells_per_voxel=to_kernel_tuple(1 / self.cell_xyz),
            cell_shape=(nx + 2, ny + 2, nz + 2),
            # As wide as thick slices are, the differences hide the terraces between them.
            stencil=to_kernel_tuple(np.maximum(0.5 * spacing.max() / spacing, 1)),
            skin_mm=np.float32(mean_spacing),
        )

    def build_smoothed(self, passes: int) -> Self:
        """Return a copy after `passes` of the blur that `TransferFunction.smoothing` describes."""
        codes = self.grid.voxels.reshape(self.grid.shape[::-1]).copy()
        nz, ny, nx = codes.shape
        for rows in [(1, nz, ny * nx), (nz, ny, nx), (nz * ny, nx, 1)] * passes:
            _blur_middle_axis(codes.reshape(rows))
        blurred, codes = copy.copy(self), _make_read_only(codes)
        blurred.ranges = cells.compute_value_ranges(codes, tuple(self.cell_xyz[::-1].tolist()))
        blurred.grid = self.grid._replace(voxels=codes.reshape(-1))
        return blurred

    def _encode_voxels(self, voxels: NDArray[Any]) -> NDArray[np.int16]:
        if voxels.dtype in (np.int16, np.uint8):
            self.zero_value, self.value_per_code = 0.0, 1.0
            return np.ascontiguousarray(voxels)
        self.zero_value = (self.min_value + self.max_value) / 2
        self.value_per_code = (self.max_value - self.min_value) / 65534 or 1.0
        codes = np.empty(voxels.shape, np.int16)
        for plane, values in zip(codes, voxels, strict=True):
            plane[:] = np.rint((values.astype(float) - self.zero_value) / self.value_per_code)
        return codes

    def build_medium(self, transfer: TransferFunction) -> Medium:
        """Return the kernel's tables for `transfer`. Raise `InputError` if nothing is visible."""
        # The table spans only the values that occur and vary, so that its steps are finest there.
        start = max(transfer.points[0].value, self.min_value)
        span = max(min(transfer.points[-1].value, self.max_value) - start, self.value_per_code)
        extinction, materials = _build_lookup_tables(
            transfer, np.linspace(start, start + span, TABLE_SIZE)
        )
        per_value = (TABLE_SIZE - 1) / span
        scale, offset = self.value_per_code * per_value, (self.zero_value - start) * per_value + 0.5
        entries = np.clip(np.arange(-32768, 32768) * scale + offset, 0, TABLE_SIZE - 1)

        bounds = np.append(0, extinction.max() * np.geomspace(1e-4, 1, cells.LEVELS)).astype("f4")
        level = np.searchsorted(bounds, extinction).astype(np.int8)
        highest = np.zeros((TABLE_SIZE, TABLE_SIZE), np.int8)
        for first in range(TABLE_SIZE):
            np.maximum.accumulate(level[first:], out=highest[first, first:])
        levels = cells.compute_majorant_levels(self.ranges, entries.astype(np.int16), highest)
        if not levels.any():
            raise InputError(
                "The transfer function shows nothing: it is transparent over all of this volume's "
                f"values, from {self.min_value:g} to {self.max_value:g}. Choose another preset."
            )
        occupied = [np.flatnonzero(levels.any(axis=axes)) for axes in ((0, 1), (0, 2), (1, 2))]
        low, high = np.array([(along[0] - 1, along[-1]) for along in occupied]).T * self.cell_xyz
        majorants = np.zeros(256, np.float32)
        majorants[1:129] = bounds[::-1]
        return Medium(
            cells=cells.build_octant_cells(levels).reshape(-1),
            majorants=majorants,
            extinction=extinction,
            materials=materials,
            table_scale=np.float32(scale),
            table_offset=np.float32(offset),
            edge_squared=np.float32(min(transfer.edge_per_mm / self.value_per_code, 1e15) ** 2),
            low=to_kernel_tuple(low),
            high=to_kernel_tuple(np.minimum(high, self.last_index)),
        )


def _make_read_only(codes: NDArray[np.int16]) -> NDArray[np.int16]:
    """Return a read-only view. Numba would compile each kernel again for a writable array."""
    view = codes.view()
    view.flags.writeable = False
    return view


@numba.njit(cache=True, nogil=True)
def _blur_middle_axis(codes: NDArray[np.int16]) -> None:
    """Apply a rounded 1-2-1 blur in place. SciPy would truncate, or need a float copy."""
    blocks, length, width = codes.shape
    previous = np.empty(width, codes.dtype)
    for block in range(blocks):
        for step in range(length):
            next_step = min(step + 1, length - 1)
            for k in range(width):
                current = codes[block, step, k]
                total = (
                    (previous[k] if step else current) + 2 * current + codes[block, next_step, k]
                )
                previous[k], codes[block, step, k] = current, (total + 2) >> 2


def _build_lookup_tables(
    transfer: TransferFunction, values: NDArray[np.float64]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    knots = [point.value for point in transfer.points]
    rows = [
        (point.opacity, *to_linear_rgb(point.colour), *MATERIALS[point.material])
        for point in transfer.points
    ]
    opacity, *columns = (np.interp(values, knots, column) for column in zip(*rows, strict=True))
    extinction = opacity * transfer.density_per_mm
    return extinction.astype(np.float32), np.stack(columns, axis=1, dtype=np.float32)


def _check_shape(shape: tuple[int, ...]) -> None:
    shape_text = " × ".join(map(str, shape[::-1]))
    if len(shape) != 3 or min(shape) < 2:
        raise InputError(f"Rendering needs at least 2 voxels along three axes, not {shape_text}.")
    if max(shape) > MAX_SIDE or np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"The volume is too large to render: {shape_text} voxels, where the limits are "
            f"{MAX_SIDE} along an axis and {MAX_VOXELS:,} in all. Crop or downsample it."
        )
