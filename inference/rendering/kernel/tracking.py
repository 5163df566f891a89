"""Rays through the medium: unbiased tracking over local majorants, skipping empty space."""

from typing import NamedTuple

import numpy as np

from inference.rendering.kernel.inputs import TABLE_SIZE, KernelView, Medium, VoxelGrid
from inference.rendering.kernel.maths import (
    ONE,
    TINY,
    ZERO,
    Real,
    State,
    Vec,
    add_scaled,
    combine_rows,
    compile_inline,
    dot,
    f32,
    maximum,
    minimum,
    multiply,
    project,
    sample_exponential,
)

ESCAPED = f32(-1)
LAST_ENTRY = f32(TABLE_SIZE - 1)
CELL_EPSILON = f32(1e-3)  # of a cell: a point on a boundary belongs to the next cell

Axis = tuple[Real, Real, Real, Real]
"""One axis of a ray in cell units: its start, step, inverse step and heading."""


class Ray(NamedTuple):
    """The visible, unclipped part of a ray. Distances along it count from where that starts."""

    enter: Real
    length: Real
    start: Vec
    step: Vec
    """In voxel indices, for each millimetre."""
    x: Axis
    y: Axis
    z: Axis
    first_cell: int


@compile_inline
def to_voxel_index(grid: VoxelGrid, point: Vec) -> Vec:
    return add_scaled(grid.centre_index, project(grid.to_index, point), ONE)


@compile_inline
def clamp_index(grid: VoxelGrid, index: Vec) -> Vec:
    return (
        minimum(maximum(index[0], ZERO), f32(grid.shape[0] - 1)),
        minimum(maximum(index[1], ZERO), f32(grid.shape[1] - 1)),
        minimum(maximum(index[2], ZERO), f32(grid.shape[2] - 1)),
    )


@compile_inline
def interpolate_x(grid: VoxelGrid, voxel_offset: int, fraction: Real) -> Real:
    left = f32(grid.voxels[np.uint64(voxel_offset)])
    return left + (f32(grid.voxels[np.uint64(voxel_offset + 1)]) - left) * fraction


@compile_inline
def interpolate_value(grid: VoxelGrid, index: Vec) -> Real:
    """Return the trilinear interpolation at `index`, which must be inside the grid."""
    nx, ny, nz = grid.shape
    x, y, z = min(int(index[0]), nx - 2), min(int(index[1]), ny - 2), min(int(index[2]), nz - 2)
    fx, fy, fz = index[0] - f32(x), index[1] - f32(y), index[2] - f32(z)
    voxel_offset = (z * ny + y) * nx + x
    near, far = (
        interpolate_x(grid, voxel_offset, fx),
        interpolate_x(grid, voxel_offset + nx * ny, fx),
    )
    near += (interpolate_x(grid, voxel_offset + nx, fx) - near) * fy
    far += (interpolate_x(grid, voxel_offset + nx * ny + nx, fx) - far) * fy
    return near + (far - near) * fz


@compile_inline
def get_table_entry(medium: Medium, value: Real) -> np.uint64:
    position = value * medium.table_scale + medium.table_offset
    return np.uint64(int(minimum(maximum(position, ZERO), LAST_ENTRY)))


@compile_inline
def compute_gradient(grid: VoxelGrid, index: Vec) -> Vec:
    """Return the gradient per millimetre on LPS axes. It is one-sided at the grid's faces."""
    x, y, z = index
    x0, y0, z0 = clamp_index(grid, add_scaled(index, grid.stencil, -ONE))
    x1, y1, z1 = clamp_index(grid, add_scaled(index, grid.stencil, ONE))
    per_index = (
        (interpolate_value(grid, (x1, y, z)) - interpolate_value(grid, (x0, y, z))) / (x1 - x0),
        (interpolate_value(grid, (x, y1, z)) - interpolate_value(grid, (x, y0, z))) / (y1 - y0),
        (interpolate_value(grid, (x, y, z1)) - interpolate_value(grid, (x, y, z0))) / (z1 - z0),
    )
    return combine_rows(grid.to_index, per_index)


@compile_inline
def invert_component(component: Real) -> Real:
    return ONE / (component if abs(component) > TINY else TINY)


@compile_inline
def intersect_visible_box(medium: Medium, start: Vec, slope: Vec) -> tuple[Real, Real]:
    """Return the distances at which a ray enters and leaves the box of the visible voxels."""
    a, b = (
        multiply(add_scaled(medium.low, start, -ONE), slope),
        multiply(add_scaled(medium.high, start, -ONE), slope),
    )
    enter = maximum(maximum(minimum(a[0], b[0]), minimum(a[1], b[1])), minimum(a[2], b[2]))
    leave = minimum(minimum(maximum(a[0], b[0]), maximum(a[1], b[1])), maximum(a[2], b[2]))
    return maximum(enter, ZERO), leave


@compile_inline
def clip_span(
    view: KernelView, point: Vec, direction: Vec, enter: Real, leave: Real
) -> tuple[Real, Real]:
    """Return the span from `enter` to `leave`, cut by the clip planes of `view`."""
    for clip in range(view.clips):
        normal = view.planes[clip, 0], view.planes[clip, 1], view.planes[clip, 2]
        slope = invert_component(dot(normal, direction))
        crossing = (view.planes[clip, 3] - dot(normal, point)) * slope
        if slope > ZERO:
            leave = minimum(leave, crossing)
        else:
            enter = maximum(enter, crossing)
    return enter, leave


@compile_inline
def build_cell_axis(start: Real, step: Real, slope: Real, per_voxel: Real) -> Axis:
    heading = ONE if slope > ZERO else -ONE
    return start * per_voxel + ONE, step * per_voxel, slope / per_voxel, heading


@compile_inline
def get_cell_index(axis: Axis, t: Real) -> int:
    start, step, _, heading = axis
    return int(step * t + (start + heading * CELL_EPSILON))


@compile_inline
def compute_cube_exit(axis: Axis, cell: int, side: Real) -> Real:
    start, _, slope, heading = axis
    first_wall = f32(cell) + (maximum(-heading, ZERO) - start)
    return side * (heading * slope) + first_wall * slope


@compile_inline
def launch_ray(
    grid: VoxelGrid, medium: Medium, view: KernelView, point: Vec, direction: Vec
) -> Ray:
    """Return the visible, unclipped part of the ray from `point` along `direction`."""
    start, step = to_voxel_index(grid, point), project(grid.to_index, direction)
    slope = invert_component(step[0]), invert_component(step[1]), invert_component(step[2])
    enter, leave = intersect_visible_box(medium, start, slope)
    enter, leave = clip_span(view, point, direction, enter, leave)
    start = add_scaled(start, step, enter)
    nx, ny, nz = grid.cell_shape
    octant = int(slope[0] < ZERO) + 2 * int(slope[1] < ZERO) + 4 * int(slope[2] < ZERO)
    return Ray(
        enter,
        leave - enter,
        start,
        step,
        build_cell_axis(start[0], step[0], slope[0], grid.cells_per_voxel[0]),
        build_cell_axis(start[1], step[1], slope[1], grid.cells_per_voxel[1]),
        build_cell_axis(start[2], step[2], slope[2], grid.cells_per_voxel[2]),
        octant * nx * ny * nz,
    )


@compile_inline
def find_segment(grid: VoxelGrid, medium: Medium, ray: Ray, t: Real) -> tuple[Real, Real]:
    """Return the end of the cell or empty cube that holds the ray at `t`, and its majorant."""
    nx, ny, _ = grid.cell_shape
    x, y, z = get_cell_index(ray.x, t), get_cell_index(ray.y, t), get_cell_index(ray.z, t)
    code = medium.cells[np.uint64(ray.first_cell + x + y * nx + z * (nx * ny))]
    side = maximum(f32(code), ONE)
    end = minimum(
        minimum(compute_cube_exit(ray.x, x, side), compute_cube_exit(ray.y, y, side)),
        minimum(compute_cube_exit(ray.z, z, side), ray.length),
    )
    return end, medium.majorants[np.uint64(int(code) + 128)]


@compile_inline
def get_extinction(grid: VoxelGrid, medium: Medium, ray: Ray, t: Real) -> Real:
    return medium.extinction[
        get_table_entry(medium, interpolate_value(grid, add_scaled(ray.start, ray.step, t)))
    ]


@compile_inline
def track_ray(
    grid: VoxelGrid,
    medium: Medium,
    view: KernelView,
    point: Vec,
    direction: Vec,
    floor: Real,
    state: State,
) -> tuple[Real, Real, State]:
    """Apply ratio tracking (Novák et al., 2014) until the transmittance falls below `floor`.

    Return the distance at which it did or else `ESCAPED`, the transmittance and the next state.
    With a uniform random `floor`, that distance is distributed exactly as in delta tracking.
    """
    ray, transmittance, t = launch_ray(grid, medium, view, point, direction), ONE, ZERO
    if not ray.length > ZERO:
        return ESCAPED, transmittance, state
    free_path, state = sample_exponential(state)
    next_free_path, state = sample_exponential(
        state
    )  # drawn one ahead, so that no branch waits for it
    while t < ray.length:
        end, majorant = find_segment(grid, medium, ray, t)
        optical_depth = majorant * (end - t)
        while free_path < optical_depth:
            tentative = t + free_path / majorant
            transmittance *= ONE - get_extinction(grid, medium, ray, tentative) / majorant
            if transmittance < floor:
                return ray.enter + tentative, ZERO, state
            free_path += next_free_path
            next_free_path, state = sample_exponential(state)
        free_path -= optical_depth
        t = end
    return ESCAPED, transmittance, state
