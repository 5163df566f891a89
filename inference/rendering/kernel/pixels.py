"""Samples one pixel, and updates its running means in the frame's buffers."""

import math

import numpy as np
from numpy.typing import NDArray

from inference.rendering.frame import PLANES
from inference.rendering.kernel.inputs import KernelView, Medium, VoxelGrid
from inference.rendering.kernel.maths import (
    HALF,
    ONE,
    TWO_PI,
    ZERO,
    Real,
    State,
    Vec,
    combine_rows,
    compile_inline,
    f32,
    normalize,
    sample_uniform,
    seed_state,
)
from inference.rendering.kernel.paths import trace_path
from inference.rendering.kernel.shading import march_ray

COLOUR, SHADING, UNLIT, SHADOW, ALBEDO, NORMAL, DEPTH = (plane.start for plane in PLANES.values())
MARCH_COUNT = 4
"""The first is through the pixel's centre, and the others are on a ring around it."""
RING_RADIUS_PX = f32(0.45)


@compile_inline
def update_mean(
    buffers: NDArray[np.float32], channel: int, y: int, x: int, value: Real, weight: Real
) -> None:
    buffers[channel, y, x] += (value - buffers[channel, y, x]) * weight


@compile_inline
def update_mean_vector(
    buffers: NDArray[np.float32], first: int, y: int, x: int, value: Vec, weight: Real
) -> None:
    update_mean(buffers, first, y, x, value[0], weight)
    update_mean(buffers, first + 1, y, x, value[1], weight)
    update_mean(buffers, first + 2, y, x, value[2], weight)


@compile_inline
def compute_ray_direction(view: KernelView, right_px: Real, up_px: Real) -> Vec:
    """Return the camera ray through a point, given in pixels from the picture's centre."""
    return normalize(
        combine_rows(view.axes, (right_px * view.pixel_slope, up_px * view.pixel_slope, -ONE))
    )


@compile_inline
def sample_pixel(
    grid: VoxelGrid,
    medium: Medium,
    view: KernelView,
    buffers: NDArray[np.float32],
    y: int,
    x: int,
    samples: tuple[int, int],
    seed: State,
) -> None:
    """Add the range `samples` to the running means of the pixel at (`y`, `x`).

    Each sample has its own random stream, so the result does not depend on how work is divided.
    """
    channels, height, width = buffers.shape
    if samples[0] == 0:
        for channel in range(channels):
            buffers[channel, y, x] = ZERO
    right, up = f32(x) + HALF - HALF * f32(width), HALF * f32(height) - f32(y) - HALF
    for sample in range(samples[0], samples[1]):
        state, weight = seed_state(seed, (sample * height + y) * width + x), ONE / f32(sample + 1)
        phase, state = sample_uniform(state)
        if view.shading and sample < MARCH_COUNT:
            angle, radius = (
                TWO_PI * f32(sample) / f32(MARCH_COUNT - 1),
                RING_RADIUS_PX if sample else ZERO,
            )
            direction = compute_ray_direction(
                view, right + radius * f32(math.cos(angle)), up + radius * f32(math.sin(angle))
            )
            shading, unlit = march_ray(grid, medium, view, direction, phase)
            update_mean_vector(buffers, SHADING, y, x, shading, weight)
            update_mean(buffers, UNLIT, y, x, unlit, weight)
        across, state = sample_uniform(state)
        above, state = sample_uniform(state)
        direction = compute_ray_direction(view, right + across - HALF, up + above - HALF)
        radiance, albedo, normal, depth, shadow = trace_path(grid, medium, view, direction, state)
        update_mean_vector(buffers, COLOUR, y, x, radiance, weight)
        update_mean_vector(buffers, ALBEDO, y, x, albedo, weight)
        update_mean_vector(buffers, NORMAL, y, x, normal, weight)
        update_mean(buffers, DEPTH, y, x, depth, weight)
        update_mean(buffers, SHADOW, y, x, shadow, weight)
