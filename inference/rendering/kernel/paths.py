"""Whole light paths, from a pixel to the lights."""

import math

from inference.rendering.kernel.inputs import KernelView, Medium, VoxelGrid
from inference.rendering.kernel.maths import (
    ONE,
    TWO,
    WHITE,
    ZERO,
    ZERO_VECTOR,
    Real,
    State,
    Vec,
    add_scaled,
    compile_inline,
    dot,
    f32,
    maximum,
    multiply,
    project,
    sample_cone_direction,
    sample_uniform,
    scale,
)
from inference.rendering.kernel.scattering import (
    evaluate_brdf,
    evaluate_collision,
    evaluate_phase,
    sample_bounce,
)
from inference.rendering.kernel.tracking import track_ray

# Russian roulette starts below these: it saves time on what matters little, and adds no bias.
SHADOW_ROULETTE_THRESHOLD = f32(0.25)
PATH_ROULETTE_THRESHOLD = f32(0.5)


@compile_inline
def sample_light(view: KernelView, point: Vec, state: State) -> tuple[Vec, Vec, State]:
    """Return a uniform direction in the cone that the light subtends, and its irradiance."""
    offset = add_scaled(view.light, point, -ONE)
    per_area = ONE / dot(offset, offset)
    rim = f32(math.sqrt(maximum(ONE - view.light_radius * view.light_radius * per_area, ZERO)))
    u, state = sample_uniform(state)
    axis = scale(offset, f32(math.sqrt(per_area)))
    direction, state = sample_cone_direction(axis, ONE - u * (ONE - rim), state)
    return direction, scale(view.light_intensity, TWO * per_area / (ONE + rim)), state


@compile_inline
def trace_path(
    grid: VoxelGrid, medium: Medium, view: KernelView, direction: Vec, state: State
) -> tuple[Vec, Vec, Vec, Real, Real]:
    """Return a path's radiance, and the albedo, normal, depth and shadow of its first event."""
    point, throughput, radiance = view.eye, WHITE, ZERO_VECTOR
    albedo, normal, depth, shadow = ZERO_VECTOR, ZERO_VECTOR, ZERO, ZERO
    for events in range(view.bounces + 1):
        u, state = sample_uniform(state)
        distance, _, state = track_ray(grid, medium, view, point, direction, u, state)
        if distance < ZERO:
            environment = view.ambient if events else view.background
            radiance = add_scaled(radiance, multiply(throughput, environment), ONE)
            break
        if events == view.bounces:
            break
        point = add_scaled(point, direction, distance)
        hit = evaluate_collision(grid, medium, view, point, direction, events == 0)
        if events == 0:
            albedo, normal = hit.albedo, scale(project(view.axes, hit.normal), hit.surface)
            depth = (distance - view.near_mm) * view.depth_per_mm

        u, state = sample_uniform(state)
        on_surface = u < hit.surface
        if on_surface:  # Light leaves from the top of the surface's skin, or that would shade it.
            point = add_scaled(point, hit.normal, grid.skin_mm)
        to_light, irradiance, state = sample_light(view, point, state)
        response = evaluate_brdf(hit, direction, to_light) if on_surface else evaluate_phase(hit)
        direct = multiply(multiply(throughput, response), irradiance)
        if direct[0] + direct[1] + direct[2] > ZERO:
            u, state = sample_uniform(state)
            blocked, transmittance, state = track_ray(
                grid, medium, view, point, to_light, u * SHADOW_ROULETTE_THRESHOLD, state
            )
            visibility = (
                maximum(transmittance, SHADOW_ROULETTE_THRESHOLD) if blocked < ZERO else ZERO
            )
            radiance = add_scaled(radiance, direct, visibility)
            if events == 0:
                shadow = ONE - visibility

        direction, weight, state = sample_bounce(hit, on_surface, direction, state)
        throughput = multiply(throughput, weight)
        survival = (
            maximum(maximum(throughput[0], throughput[1]), throughput[2]) / PATH_ROULETTE_THRESHOLD
        )
        if survival < ONE:
            u, state = sample_uniform(state)
            if u >= survival:
                break
            throughput = scale(throughput, ONE / survival)
    return radiance, albedo, normal, depth, shadow
