import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from inference.device import Device
from inference.errors import InputError
from inference.rendering import cells
from inference.rendering.phantom import build_ct_phantom
from inference.rendering.presets import PRESETS, build_default_scene
from inference.rendering.scene import (
    Camera,
    ClipPlane,
    Light,
    Scene,
    TransferFunction,
    TransferPoint,
)
from inference.rendering.tracer import ProgressiveRender, Tracer
from inference.volumes.orientation import build_geometry
from inference.volumes.volume import Geometry, Volume
from tests.support.commands import build_user_environment
from tests.support.requirements import require_test_data

SOLID = TransferFunction(
    points=[TransferPoint(value=0, opacity=0), TransferPoint(value=100, opacity=1)]
)
ONE_MM = Geometry((1.0, 1.0, 1.0))


@pytest.fixture(scope="module")
def phantom():
    return build_ct_phantom(side=64)


def test_a_seed_gives_one_picture_however_the_work_is_divided(phantom):
    scene = build_default_scene(phantom)
    whole = Tracer(phantom, threads=1).render(scene, (37, 21), spp=5, seed=3)
    pieces = ProgressiveRender(Tracer(phantom, threads=3), scene, (37, 21), 3)
    pieces.add_samples(2)
    pieces.refine_and_measure(3)
    np.testing.assert_array_equal(pieces.get_frame().buffers, whole.buffers)
    assert (Tracer(phantom).render(scene, (37, 21), spp=5, seed=4).colour != whole.colour).any()


def test_the_patients_left_is_on_the_right_in_all_48_orientations():
    voxels = np.zeros((12, 16, 20), np.int16)
    voxels[8:11, 6:10, 14:19] = 100  # towards the head and the patient's left
    spacing, expected = np.array([1.0, 1.3, 1.7]), None
    for order in itertools.permutations(range(3)):
        for signs in itertools.product((1, -1), repeat=3):
            turned = voxels.T.transpose(order)[:: signs[0], :: signs[1], :: signs[2]].T
            steps = np.diag(spacing)[list(order)] * np.array(signs)[:, None]
            volume = Volume(turned, build_geometry(steps, (0, 0, 0)))
            frame = Tracer(volume).render(Scene(transfer=SOLID), (16, 16), spp=64)
            assert frame.albedo[:8, 8:].sum() == pytest.approx(frame.albedo.sum())
            expected = frame.buffers if expected is None else expected
            assert np.abs(frame.buffers - expected).max() < 0.2


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.float32, ">i2"])
def test_the_type_of_the_voxels_does_not_matter(dtype):
    voxels = np.random.default_rng(0).integers(0, 120, (9, 9, 9))
    frames = [
        Tracer(Volume(voxels.astype(variant), ONE_MM)).render(
            Scene(transfer=SOLID), (8, 8), spp=500
        )
        for variant in (np.int16, dtype)
    ]
    np.testing.assert_allclose(frames[0].buffers, frames[1].buffers, atol=0.06)


@given(st.integers(0, 1000), st.floats(0.001, 0.3))
def test_empty_cubes_are_empty_and_as_large_as_can_be(seed, share):
    rng = np.random.default_rng(seed)
    levels = (rng.random(rng.integers(3, 7, 3)) < share).astype(np.int8) * 5
    for octant, grid in enumerate(cells.build_octant_cells(levels)):
        flips = [axis for axis in range(3) if octant >> (2 - axis) & 1]
        ahead, codes = np.flip(levels, flips), np.flip(grid, flips)
        for (z, y, x), code in np.ndenumerate(codes):
            distances = np.argwhere(ahead[z:, y:, x:]).max(axis=1)
            assert code == (distances.min(initial=127) or -5)


angles = st.sampled_from([0, 45, 90, 180, -90]) | st.floats(-360, 360)


@given(
    st.tuples(*[st.integers(2, 9)] * 3),
    st.tuples(*[st.floats(0.05, 8)] * 3),
    st.builds(Camera, azimuth_deg=angles, elevation_deg=angles, zoom=st.floats(0.1, 50)),
    st.builds(Light, azimuth_deg=angles, distance=st.floats(2, 100), size=st.floats(0, 1)),
    st.floats(-1, 1),
)
def test_any_grid_and_view_gives_finite_light(shape, spacing, camera, light, offset):
    voxels = np.random.default_rng(0).integers(1, 150, shape).astype(np.int16)
    clips = [ClipPlane(normal=(1, 0, 0), offset=offset)]
    scene = Scene(transfer=SOLID, camera=camera, light=light, clips=clips)
    frame = Tracer(Volume(voxels, Geometry(spacing)), threads=1).render(scene, (9, 9), spp=4)
    assert np.isfinite(frame.buffers).all()
    assert frame.colour.min() >= -1e-6


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_shows_the_phantom_without_blowing_out(phantom, name):
    picture = (
        Tracer(phantom).render(build_default_scene(phantom, name), (48, 48), spp=16).to_picture()
    )
    assert 0.1 < (picture.max(axis=2) > 10).mean() < 0.95
    assert picture.max() < 255


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_smoothing_is_a_rounded_binomial_blur_of_a_copy(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    voxels = np.random.default_rng(0).choice([low, high], (5, 6, 7), p=[0.1, 0.9]).astype(dtype)
    volume, expected = Tracer(Volume(voxels.copy(), ONE_MM)).volume, voxels.astype(float)
    for axis in range(3):
        expected = ndimage.correlate1d(expected, [0.25, 0.5, 0.25], axis, mode="nearest")
    np.testing.assert_allclose(volume.build_smoothed(1).grid.voxels, expected.ravel(), atol=1.5)
    np.testing.assert_array_equal(volume.grid.voxels, voxels.ravel())


def test_flat_skin_that_slopes_across_the_voxels_shows_no_rings():
    depth = np.arange(24)[:, None] - (8 + np.arange(64) / 8)
    hu = np.broadcast_to(1000 * np.clip(depth, 0, 1) - 1000, (64, 24, 64)).astype(np.int16)
    volume = Volume(hu, ONE_MM)
    smooth, tracer = build_default_scene(volume, "soft-tissue").transfer, Tracer(volume)

    def measure_ripple(transfer):
        scene = Scene(transfer=transfer, camera=Camera(zoom=4))
        return tracer.render(scene, (32, 32), spp=8).normal[..., 0].mean(axis=0).std()

    assert measure_ripple(smooth) < measure_ripple(smooth.copy_with(smoothing=0)) / 4


def test_the_default_scene_cuts_the_table_and_keeps_the_bones():
    from inference.volumes.files import read_volume

    volume = read_volume(require_test_data("data/volumes/ct_lower_leg_ankle_sts049.nii.gz"))
    scene, tracer = build_default_scene(volume, "bone"), Tracer(volume)
    covered = [
        (tracer.render(variant, (64, 64), spp=2).depth > 0).mean()
        for variant in (scene, scene.copy_with(clips=()))
    ]
    assert 0.15 < covered[0] < 0.7 * covered[1]


def test_a_volume_with_no_table_is_not_clipped(phantom):
    assert build_default_scene(phantom, "vessels").clips == ()


@pytest.mark.parametrize(
    ("voxels", "message"),
    [
        (np.zeros((4, 4, 4)), "shows nothing.*from 0 to 0"),
        (np.ones((1, 4, 4)), "at least 2 voxels"),
        (np.full((4, 4, 4), np.nan), "not numbers"),
        (np.broadcast_to(np.int16(1), (2000, 2000, 2000)), "too large"),
    ],
)
def test_an_unusable_volume_is_refused(voxels, message):
    with pytest.raises(InputError, match=message):
        Tracer(Volume(voxels, ONE_MM)).render(Scene(transfer=SOLID), (8, 8), spp=1)


def test_running_out_of_memory_is_explained(phantom, monkeypatch):
    monkeypatch.setattr(cells, "compute_value_ranges", lambda *_: np.empty(2**60, np.int8))
    with pytest.raises(InputError, match="too large for this machine's memory"):
        Tracer(phantom)


def test_preparing_and_rendering_take_under_twice_the_volumes_memory(phantom):
    scene = build_default_scene(phantom)
    Tracer(phantom).render(scene, (8, 8), spp=1)
    volume = phantom.with_voxels(np.tile(phantom.voxels_zyx, (4, 4, 4)))
    tracemalloc.start()
    Tracer(volume).render(scene, (64, 64), spp=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * volume.voxels_zyx.nbytes


COMPARE_DEVICES = """
import numpy as np
from inference.rendering.phantom import build_ct_phantom
from inference.rendering.presets import build_default_scene
from inference.rendering.scene import ClipPlane
from inference.rendering.tracer import Tracer
from inference.device import Device

np.seterr(over="ignore")
volume = build_ct_phantom(side=40)
clips = [ClipPlane(normal=(0, -1, 0), offset=0.2)]
scene = build_default_scene(volume, "vessels").copy_with(clips=clips)
tracers = [Tracer(volume, device=device) for device in (Device.CPU, Device.CUDA)]
assert tracers[1].backend.name == "cuda"
cpu, gpu = (tracer.render(scene, (13, 11), spp=2, seed=5).buffers for tracer in tracers)
assert (cpu[-1] > 0).mean() > 0.2
assert np.isclose(cpu, gpu, atol=2e-3).all(axis=0).mean() > 0.95
"""


def test_the_cuda_build_draws_the_cpus_picture():
    """On a GPU where there is one, and otherwise in Numba's simulator."""
    from numba import cuda

    environment = build_user_environment(NUMBA_ENABLE_CUDASIM=int(not cuda.is_available()))
    result = subprocess.run(
        [sys.executable, "-c", COMPARE_DEVICES], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_asking_for_a_missing_gpu_is_explained(phantom, monkeypatch):
    monkeypatch.setattr("numba.cuda.is_available", lambda: False)
    with pytest.raises(InputError, match="No CUDA device"):
        Tracer(phantom, device=Device.CUDA)
