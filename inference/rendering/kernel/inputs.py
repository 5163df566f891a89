"""The kernel's inputs. Points are in millimetres from the volume's centre, on LPS axes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inference.rendering.kernel.maths import Real, Vec

TABLE_SIZE = 2048
RED, GREEN, BLUE, SURFACE, GLOSS, METAL, ROUGHNESS = range(7)
"""The columns of `Medium.materials`."""


class VoxelGrid(NamedTuple):
    """The volume, which no scene changes."""

    voxels: NDArray[np.int16]
    """Flat, x fastest."""
    shape: tuple[int, int, int]
    to_index: tuple[Vec, Vec, Vec]
    centre_index: Vec
    cells_per_voxel: Vec
    cell_shape: tuple[int, int, int]
    """With one ring of empty cells around the volume, which absorbs rounding."""
    stencil: Vec
    """Half the width of the central differences, in voxels."""
    skin_mm: Real
    """The thickness of a surface: about one voxel."""


class Medium(NamedTuple):
    """The volume under one transfer function."""

    cells: NDArray[np.int8]
    """A grid for each octant of directions. A cell holds the side of the empty cube that starts
    there and extends into the octant or, where it is not empty, minus its majorant's level."""
    majorants: NDArray[np.float32]
    """Extinction bound per millimetre, by a cell's value plus 128."""
    extinction: NDArray[np.float32]
    materials: NDArray[np.float32]
    table_scale: Real
    table_offset: Real
    edge_squared: Real
    low: Vec
    high: Vec
    """The box around all that is visible, in voxel indices."""


class KernelView(NamedTuple):
    eye: Vec
    axes: tuple[Vec, Vec, Vec]
    pixel_slope: Real
    near_mm: Real
    depth_per_mm: Real
    light: Vec
    light_radius: Real
    light_intensity: Vec
    ambient: Vec
    background: Vec
    planes: NDArray[np.float32]
    """Rows of outward normal and offset: the clips, then the volume's six faces."""
    clips: int
    bounces: int
    shading: bool


Inputs = tuple[VoxelGrid, Medium, KernelView]
