"""The coarse grid over a volume that bounds its extinction and measures its empty space."""

import numba
import numpy as np
from numpy.typing import NDArray

LEVELS = 127
"""Both the number of majorant levels and the side of the largest empty cube: each fits an int8."""

Triple = tuple[int, int, int]


@numba.njit(cache=True, nogil=True)
def compute_value_ranges(voxels: NDArray[np.int16], cell_zyx: Triple) -> NDArray[np.int16]:
    """Return the minimum and maximum interpolated value of each cell: 2 × z × y × x."""
    (nz, ny, nx), (dz, dy, dx) = voxels.shape, cell_zyx
    ranges = np.empty((2, (nz - 2) // dz + 1, (ny - 2) // dy + 1, (nx - 2) // dx + 1), np.int16)
    row_min, row_max = np.empty(nx, np.int16), np.empty(nx, np.int16)
    for k in range(ranges.shape[1]):
        for j in range(ranges.shape[2]):
            row_min.fill(32767)
            row_max.fill(-32768)
            for z in range(k * dz, min(k * dz + dz + 1, nz)):
                for y in range(j * dy, min(j * dy + dy + 1, ny)):
                    for x in range(nx):
                        row_min[x] = min(row_min[x], voxels[z, y, x])
                        row_max[x] = max(row_max[x], voxels[z, y, x])
            for i in range(ranges.shape[3]):
                low, high = row_min[i * dx], row_max[i * dx]
                for x in range(i * dx + 1, min(i * dx + dx + 1, nx)):
                    low, high = min(low, row_min[x]), max(high, row_max[x])
                ranges[0, k, j, i], ranges[1, k, j, i] = low, high
    return ranges


@numba.njit(cache=True, nogil=True)
def compute_majorant_levels(
    ranges: NDArray[np.int16], entry_of_value: NDArray[np.int16], highest: NDArray[np.int8]
) -> NDArray[np.int8]:
    """Return each cell's majorant level, padded with one layer of empty cells.

    `highest[a, b]` is the highest level among the table's entries a to b, and `entry_of_value`
    is indexed by a voxel's value plus 32768.
    """
    _, nz, ny, nx = ranges.shape
    levels = np.zeros((nz + 2, ny + 2, nx + 2), np.int8)
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                first = entry_of_value[ranges[0, z, y, x] + 32768]
                last = entry_of_value[ranges[1, z, y, x] + 32768]
                levels[z + 1, y + 1, x + 1] = highest[first, last]
    return levels


@numba.njit(cache=True, nogil=True)
def build_octant_cells(levels: NDArray[np.int8]) -> NDArray[np.int8]:
    """Return the kernel's cells (see `Medium.cells`): 8 × z × y × x.

    An empty cube is one cell larger than the smallest that starts at its seven neighbours ahead.
    """
    nz, ny, nx = levels.shape
    cells = np.empty((8, nz, ny, nx), np.int8)
    rows_ahead = np.empty(nx, np.int8)
    for octant in range(8):
        sx, sy, sz = 1 - 2 * (octant & 1), 1 - (octant & 2), 1 - (octant & 4) // 2
        grid = cells[octant]
        for k in range(nz):
            z = k if sz < 0 else nz - 1 - k
            for j in range(ny):
                y = j if sy < 0 else ny - 1 - j
                rows_ahead.fill(LEVELS)
                if j and k:
                    a, b, c = grid[z + sz, y], grid[z, y + sy], grid[z + sz, y + sy]
                    for x in range(nx):
                        rows_ahead[x] = min(a[x], b[x], c[x])
                elif j or k:
                    a = grid[z, y + sy] if j else grid[z + sz, y]
                    for x in range(nx):
                        rows_ahead[x] = a[x]
                column_ahead = LEVELS
                for i in range(nx):
                    x = i if sx < 0 else nx - 1 - i
                    side = min(max(min(column_ahead, rows_ahead[x]), 0) + 1, LEVELS)
                    code = -levels[z, y, x] if levels[z, y, x] else side
                    grid[z, y, x] = code
                    column_ahead = min(code, rows_ahead[x])
    return cells
