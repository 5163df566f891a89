"""The shading buffer: a nearly noise-free ray march, which guides a denoiser."""

import math

from inference.rendering.kernel.inputs import KernelView, Medium, VoxelGrid
from inference.rendering.kernel.maths import (
    ONE,
    ZERO,
    ZERO_VECTOR,
    Real,
    Vec,
    add_scaled,
    compile_inline,
    dot,
    f32,
    multiply,
    normalize,
    scale,
)
from inference.rendering.kernel.scattering import evaluate_brdf, evaluate_collision, evaluate_phase
from inference.rendering.kernel.tracking import find_segment, get_extinction, launch_ray

STEP = f32(0.4)  # of a voxel
LAYER = f32(0.2)  # the opacity that is accumulated before it is shaded, at its mean depth
OPAQUE = f32(0.03)
GREY = (f32(1 / 3),) * 3


@compile_inline
def shade_unshadowed(
    grid: VoxelGrid, medium: Medium, view: KernelView, direction: Vec, distance: Real
) -> tuple[Vec, Vec]:
    """Return the radiance without shadows, and the albedo, at `distance` along a camera ray."""
    point = add_scaled(view.eye, direction, distance)
    hit = evaluate_collision(grid, medium, view, point, direction, True)
    offset = add_scaled(view.light, point, -ONE)
    surface = scale(evaluate_brdf(hit, direction, normalize(offset)), hit.surface)
    response = add_scaled(surface, evaluate_phase(hit), ONE - hit.surface)
    ambient = multiply(hit.albedo, view.ambient)
    return add_scaled(
        ambient, multiply(response, view.light_intensity), ONE / dot(offset, offset)
    ), hit.albedo


@compile_inline
def march_ray(
    grid: VoxelGrid, medium: Medium, view: KernelView, direction: Vec, phase: Real
) -> tuple[Vec, Real]:
    """Return the shading and the unlit grey. `phase`, in 0..1, offsets steps to avoid banding."""
    ray, step = launch_ray(grid, medium, view, view.eye, direction), STEP * grid.skin_mm
    shading, unlit, transmittance = ZERO_VECTOR, ZERO, ONE
    t, end = phase * step, ZERO
    while t < ray.length and transmittance > ZERO:
        opacity, moment = ZERO, ZERO
        while t < ray.length and opacity < LAYER and transmittance > ZERO:
            if t >= end:
                end, majorant = find_segment(grid, medium, ray, t)
                if majorant == ZERO:
                    t = end + phase * step
                    continue
            extinction = get_extinction(grid, medium, ray, t)
            if extinction > ZERO:
                remaining = transmittance * f32(math.exp(-extinction * step))
                remaining = remaining if remaining > OPAQUE else ZERO
                opacity += transmittance - remaining
                moment += (transmittance - remaining) * t
                transmittance = remaining
            t += step
        if opacity > ZERO:
            lit, albedo = shade_unshadowed(
                grid, medium, view, direction, ray.enter + moment / opacity
            )
            shading = add_scaled(shading, lit, opacity)
            unlit += dot(albedo, GREY) * opacity
    return add_scaled(shading, view.background, transmittance), unlit
