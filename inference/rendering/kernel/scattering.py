"""What happens at a collision: isotropic scattering, or reflection from an implied surface.

A surface is a Lambertian base under a GGX lobe (Walter et al., 2007): a clear coat where it is
glossy, and a tinted mirror where it is metal.
"""

import math
from typing import NamedTuple

from inference.rendering.kernel.inputs import (
    BLUE,
    GLOSS,
    GREEN,
    METAL,
    RED,
    ROUGHNESS,
    SURFACE,
    KernelView,
    Medium,
    VoxelGrid,
)
from inference.rendering.kernel.maths import (
    ONE,
    PI,
    TINY,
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
    normalize,
    sample_cone_direction,
    sample_uniform,
    scale,
)
from inference.rendering.kernel.tracking import (
    clamp_index,
    compute_gradient,
    get_table_entry,
    interpolate_value,
    to_voxel_index,
)

COAT_REFLECTANCE = f32(0.07)
FROM_BEHIND = f32(0.4)  # rays that graze a surface's far side still belong to its outside
BENEATH = f32(0.7)
GRAZING = f32(0.2)
QUARTER = f32(0.25)


class Collision(NamedTuple):
    albedo: Vec
    normal: Vec
    surface: Real
    """The share of the scattering that is surface-like."""
    specular: Real
    """The share of that which goes to the GGX lobe."""
    tint: Vec
    alpha_squared: Real


@compile_inline
def find_cut_normal(grid: VoxelGrid, view: KernelView, point: Vec, direction: Vec) -> Vec:
    """Return the normal of a clip plane or face that the ray has just crossed, or else zero."""
    for plane in range(view.clips + 6):
        normal = view.planes[plane, 0], view.planes[plane, 1], view.planes[plane, 2]
        inside_mm = view.planes[plane, 3] - dot(normal, point)
        if inside_mm < -TWO * grid.skin_mm * dot(normal, direction):
            return normal
    return ZERO_VECTOR


@compile_inline
def evaluate_collision(
    grid: VoxelGrid, medium: Medium, view: KernelView, point: Vec, direction: Vec, from_camera: bool
) -> Collision:
    """Return the material and the surface normal at `point`."""
    index = clamp_index(grid, to_voxel_index(grid, point))
    value = interpolate_value(grid, index)
    normal, edge = ZERO_VECTOR, ZERO
    if medium.materials[get_table_entry(medium, value), SURFACE] > ZERO:
        if from_camera:
            normal = find_cut_normal(grid, view, point, direction)
        if dot(normal, normal) > ZERO:
            edge = ONE
        else:
            gradient = compute_gradient(grid, index)
            squared = dot(gradient, gradient)
            steepness = f32(math.sqrt(squared + TINY))
            edge = squared / (squared + medium.edge_squared + TINY)
            normal = scale(gradient, -ONE / steepness)
            if dot(normal, direction) > FROM_BEHIND:
                normal = scale(normal, -ONE)
            else:
                # The material is read just under the surface. On it, partial volume would coat
                # every bone in the colour of muscle, and every implant in that of bone.
                beneath = to_voxel_index(grid, add_scaled(point, normal, -BENEATH * grid.skin_mm))
                value = maximum(value, interpolate_value(grid, clamp_index(grid, beneath)))
    entry, table = get_table_entry(medium, value), medium.materials
    albedo = table[entry, RED], table[entry, GREEN], table[entry, BLUE]
    metal = table[entry, METAL]
    turned = ONE - abs(dot(normal, direction))
    fresnel = COAT_REFLECTANCE + QUARTER * turned * turned * turned * turned * turned
    specular = metal + table[entry, GLOSS] * fresnel
    tint = add_scaled(WHITE, add_scaled(albedo, WHITE, -ONE), metal / (specular + TINY))
    alpha = table[entry, ROUGHNESS]
    return Collision(albedo, normal, edge * table[entry, SURFACE], specular, tint, alpha * alpha)


@compile_inline
def compute_smith_term(cosine: Real, alpha_squared: Real) -> Real:
    """Return Smith's masking term, divided by twice `cosine`."""
    return ONE / (cosine + f32(math.sqrt(alpha_squared + (ONE - alpha_squared) * cosine * cosine)))


@compile_inline
def evaluate_brdf(hit: Collision, direction: Vec, to_light: Vec) -> Vec:
    """Return the surface's BRDF times the cosine to the light."""
    cosine = dot(hit.normal, to_light)
    if cosine <= ZERO:
        return ZERO_VECTOR
    facing = maximum(-dot(hit.normal, direction), GRAZING)
    aligned = maximum(dot(hit.normal, normalize(add_scaled(to_light, direction, -ONE))), ZERO)
    spread = aligned * aligned * (hit.alpha_squared - ONE) + ONE
    lobe = hit.alpha_squared / (spread * spread)
    lobe *= compute_smith_term(cosine, hit.alpha_squared) * compute_smith_term(
        facing, hit.alpha_squared
    )
    brdf = add_scaled(scale(hit.albedo, ONE - hit.specular), hit.tint, hit.specular * lobe)
    return scale(brdf, cosine / PI)


@compile_inline
def evaluate_phase(hit: Collision) -> Vec:
    """Return the isotropic phase function times the albedo."""
    return scale(hit.albedo, QUARTER / PI)


@compile_inline
def sample_bounce(
    hit: Collision, on_surface: bool, direction: Vec, state: State
) -> tuple[Vec, Vec, State]:
    """Return the path's next direction, the factor of its throughput, and the next state."""
    u, state = sample_uniform(state)
    lobe, state = sample_uniform(state)
    mirror = on_surface and lobe < hit.specular
    if mirror:
        cosine = f32(math.sqrt((ONE - u) / (ONE + (hit.alpha_squared - ONE) * u)))
    else:
        cosine = f32(math.sqrt(u)) if on_surface else TWO * u - ONE
    sampled, state = sample_cone_direction(
        hit.normal if on_surface else (ZERO, ZERO, ONE), cosine, state
    )
    if not mirror:
        return sampled, hit.albedo, state
    incidence = -dot(sampled, direction)  # `drawn` is the facet's normal
    outgoing = add_scaled(direction, sampled, TWO * incidence)
    outgoing_cosine, facing = (
        dot(hit.normal, outgoing),
        maximum(-dot(hit.normal, direction), GRAZING),
    )
    if outgoing_cosine <= ZERO or incidence <= ZERO:
        return outgoing, ZERO_VECTOR, state
    masking = compute_smith_term(outgoing_cosine, hit.alpha_squared) * compute_smith_term(
        facing, hit.alpha_squared
    )
    return (
        outgoing,
        scale(hit.tint, masking * outgoing_cosine * incidence / (QUARTER * cosine)),
        state,
    )
