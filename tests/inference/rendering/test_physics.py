import math

import numpy as np
import pytest

from inference.rendering.phantom import build_ct_phantom
from inference.rendering.presets import build_default_scene
from inference.rendering.scene import (
    Camera,
    ClipPlane,
    Light,
    Material,
    Scene,
    TransferFunction,
    TransferPoint,
)
from inference.rendering.tracer import CONVERGED_CHANGE, ProgressiveRender, Tracer
from inference.volumes.volume import Geometry, Volume
from tests.support.mitsuba_peer import build_isotropic_scene, build_mitsuba_scene, load_mitsuba

WHITE, BLACK = "#ffffff", "#000000"
PENCIL = Camera(zoom=50)  # all of its rays are within half a degree of the axis


def build_ramp_transfer(colour, material=Material.ISOTROPIC, **transfer_fields):
    ends = [
        TransferPoint(value=end, opacity=end, colour=colour, material=material) for end in (0, 1)
    ]
    return TransferFunction(points=ends, **transfer_fields)


@pytest.fixture(scope="module")
def clouds():
    """Lumps with empty space between them, on an anisotropic and oblique grid."""
    z, y, x = np.indices((20, 30, 40))
    lumps = np.sin(x / 3.1) * np.sin(y / 2.3 + 1) * np.sin(z / 1.9 + 2)
    axes = ((0.8, 0.6, 0.0), (-0.6, 0.8, 0.0), (0.0, 0.0, 1.0))
    return Volume(np.clip(2 * lumps - 0.2, 0, 1), Geometry((1.0, 1.2, 2.0), axes=axes))


def measure_transmittance(volume, density_per_mm, **changes):
    absorber = build_ramp_transfer(BLACK, density_per_mm=density_per_mm)
    scene = Scene(transfer=absorber, camera=PENCIL, background=WHITE).copy_with(**changes)
    return Tracer(volume).render(scene, (8, 8), spp=4000).colour.mean()


@pytest.mark.parametrize("density_per_mm", [0.002, 0.03, 0.1])
def test_a_slab_obeys_beer_lambert(density_per_mm):
    slab = Volume(np.ones((9, 11, 9), np.int16), Geometry((1.0, 3.0, 0.5)))
    assert measure_transmittance(slab, density_per_mm) == pytest.approx(
        math.exp(-30 * density_per_mm), abs=0.003
    )


def test_layers_with_gaps_obey_beer_lambert():
    profile = np.random.default_rng(0).random(60) * (np.arange(60) % 20 < 7)
    layers = Volume(np.tile(profile[:, None], (9, 1, 9)), Geometry((1.0, 0.7, 1.0)))
    expected = math.exp(-0.15 * np.trapezoid(profile, dx=0.7))
    assert measure_transmittance(layers, 0.15) == pytest.approx(expected, abs=0.003)


def test_clip_planes_take_away_their_side():
    slab = Volume(np.ones((9, 41, 9), np.int16), Geometry((1.0, 1.0, 1.0)))
    clips = [ClipPlane(normal=(0, -2, 0), offset=0), ClipPlane(normal=(0, 1, 0), offset=0.5)]
    assert measure_transmittance(slab, 0.1, clips=clips) == pytest.approx(math.exp(-1), abs=0.003)


def render_white_furnace(volume, material):
    light = Light(intensity=0, ambient=1, ambient_colour=WHITE)
    transfer = build_ramp_transfer(WHITE, material, density_per_mm=1, edge_per_mm=0.1)
    scene = Scene(transfer=transfer, light=light, background=WHITE, bounces=1024)
    frame = Tracer(volume).render(scene, (24, 24), spp=32)
    assert (frame.depth > 0).mean() > 0.3
    return frame.colour


@pytest.mark.parametrize("material", [Material.ISOTROPIC, Material.DIFFUSE])
def test_white_materials_conserve_energy_in_a_white_furnace(clouds, material):
    np.testing.assert_allclose(render_white_furnace(clouds, material), 1, atol=1e-4)


@pytest.mark.parametrize("material", [Material.GLOSSY, Material.METAL])
def test_specular_materials_add_no_energy_in_a_white_furnace(clouds, material):
    assert 0.85 < render_white_furnace(clouds, material).mean() <= 1


@pytest.mark.parametrize("size", [0, 1])
def test_a_matt_wall_facing_the_light_has_the_lights_intensity(size):
    voxels = np.zeros((41, 41, 41), np.int16)
    voxels[:, 20:] = 1
    light = Light(
        azimuth_deg=0, elevation_deg=0, distance=20, size=size, intensity=0.7, colour=WHITE
    )
    transfer = build_ramp_transfer(WHITE, Material.DIFFUSE, density_per_mm=50, edge_per_mm=0)
    scene = Scene(transfer=transfer, camera=PENCIL, light=light.copy_with(ambient=0), bounces=1)
    frame = Tracer(Volume(voxels, Geometry((1.0, 1.0, 1.0)))).render(scene, (8, 8), spp=16)
    assert frame.colour.mean() == pytest.approx(0.7, rel=0.01)
    np.testing.assert_allclose(frame.normal.mean(axis=(0, 1)), [0, 0, 1], atol=1e-3)
    np.testing.assert_allclose(frame.albedo, 1, atol=1e-5)
    np.testing.assert_allclose(frame.depth, 0.5, atol=0.02)


def test_error_falls_as_one_over_the_root_of_the_samples():
    volume = build_ct_phantom(side=48)
    tracer, scene, counts = Tracer(volume), build_default_scene(volume), [1, 4, 16, 64]
    reference = tracer.render(scene, (48, 48), spp=1000, seed=1).colour
    errors = [
        np.mean(
            [
                (tracer.render(scene, (48, 48), spp=spp, seed=seed).colour - reference) ** 2
                for seed in (2, 3, 4)
            ]
        )
        ** 0.5
        for spp in counts
    ]
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.03)


def test_convergence_stops_at_the_rule_or_the_cap(clouds):
    tracer, scene = Tracer(clouds), Scene(transfer=build_ramp_transfer("#cccccc"))
    frame = tracer.render_converged(scene, (32, 32))
    assert 100 < frame.spp < 2000
    again = ProgressiveRender(tracer, scene, (32, 32), 0)
    again.add_samples(frame.spp - 1)
    before = again.get_frame().colour.copy()
    assert np.mean((frame.colour - before) ** 2) < CONVERGED_CHANGE
    assert tracer.render_converged(scene, (32, 32), max_spp=50).spp == 50


def test_radiance_is_within_one_percent_of_mitsuba(clouds):
    pytest.importorskip("mitsuba")
    mi = load_mitsuba("scalar_rgb")
    scene = build_isotropic_scene(Camera(azimuth_deg=20, elevation_deg=25, zoom=1.6), 0.4)
    theirs = np.array(mi.render(build_mitsuba_scene(mi, clouds, scene, 32), spp=512))
    ours = Tracer(clouds).render(scene, (32, 32), spp=1024).colour
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.01)
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.95
