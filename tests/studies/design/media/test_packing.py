import gzip
import io
import zlib
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from inference.errors import InputError
from inference.volumes.volume import Units, Volume
from studies.design.media.packing import compress_planes, pad_to_equal_length
from studies.design.media.stills import pack_stills
from studies.design.media.videos import VideoSource, pack_videos
from studies.design.media.volumes import pack_volumes
from tests.support.reading_factories import GEOMETRY, make_noisy_and_smooth, make_pet_volume


def decompress_planes(body, shape, dtype):
    width = np.dtype(dtype).itemsize
    raw = np.frombuffer(zlib.decompress(body, -15), np.uint8)[: np.prod(shape) * width]
    planes = raw.reshape(shape[0], width, -1).astype(np.int64)
    zigzag = (planes << 8 * np.arange(width)[:, None]).sum(axis=1)
    return np.cumsum((zigzag >> 1) ^ -(zigzag & 1), axis=1).astype(dtype).reshape(shape)


def decode_values(packed, arm):
    scale = packed.layout["scale"]
    codes = decompress_planes(
        packed.bodies[arm], packed.layout["size_xyz"][::-1], np.uint16
    ).astype(float)
    grown = scale["knee"] * np.exp((codes - scale["knee"]).clip(0) * scale["growth"])
    return scale["offset"] + scale["step"] * np.where(codes > scale["knee"], grown, codes)


def make_video_source(frames, rate=10):
    return VideoSource(lambda: iter(frames.astype(np.uint8)), len(frames), Fraction(rate))


@given(arrays(st.sampled_from([np.uint8, np.uint16]), array_shapes(min_dims=3, max_dims=3)))
def test_packing_is_lossless(samples):
    bodies = pad_to_equal_length(
        {"it": compress_planes(samples), "blank": compress_planes(np.zeros_like(samples))}
    )
    assert len(bodies["it"]) == len(bodies["blank"])
    assert np.array_equal(decompress_planes(bodies["it"], samples.shape, samples.dtype), samples)


def test_arms_keep_one_length_even_through_a_compressing_proxy():
    noisy = make_noisy_and_smooth((40, 64, 64), 0, 3)["Grainy"]
    bodies = pack_volumes(
        {"noisy": make_pet_volume(noisy), "flat": make_pet_volume(np.ones_like(noisy))}
    ).bodies
    assert len(bodies["noisy"]) == len(bodies["flat"])
    noisy_size, flat_size = (len(gzip.compress(body)) for body in bodies.values())
    assert flat_size == pytest.approx(noisy_size, rel=0.01)


@pytest.mark.parametrize("hottest", [8, 66.52, 3000])
def test_suvs_survive_beside_a_hot_bladder_and_negative_noise(hottest):
    voxels = np.random.default_rng(0).uniform(-0.3, 6, (6, 8, 8)).astype(np.float32)
    voxels[3, 3, 3] = hottest
    decoded = decode_values(pack_volumes({"a": make_pet_volume(voxels)}), "a")
    assert np.abs(decoded - voxels)[voxels < 7].max() <= 0.000501
    assert decoded.max() == pytest.approx(hottest, rel=2e-4)


@pytest.mark.parametrize("padding", [-1024, -3024, -32768])
def test_hounsfield_units_survive_exactly(padding):
    voxels = np.random.default_rng(0).integers(-1024, 3072, (6, 8, 8)).astype(np.int16)
    voxels[0, 0, 0] = padding
    packed = pack_volumes({"a": Volume(voxels, GEOMETRY, Units.HU)})
    assert np.array_equal(decode_values(packed, "a"), voxels)


def test_the_crop_keeps_a_spot_that_only_one_arm_has():
    plain = np.zeros((20, 80, 80))
    plain[:, 30:50, 30:50] = 1
    invented = plain.copy()
    invented[10, 40, 65] = 9
    packed = pack_volumes({"plain": make_pet_volume(plain), "invented": make_pet_volume(invented)})
    assert packed.layout["size_xyz"][0] < 50
    assert packed.layout["size_xyz"][1] < 30
    assert decode_values(packed, "invented").max() == pytest.approx(9)


def test_arms_on_other_grids_get_one_matrix_and_one_extent():
    fine = make_pet_volume(np.ones((20, 16, 16)))
    coarse_and_short = make_pet_volume(
        np.full((6, 8, 8), 2), replace(GEOMETRY, spacing_mm=(8, 8, 6), origin_mm=(-48, -28, 101.5))
    )
    packed = pack_volumes({"fine": fine, "coarse": coarse_and_short})
    assert packed.layout["size_xyz"] == (16, 16, 12)
    assert np.allclose(decode_values(packed, "coarse"), 2)


def test_the_layout_does_not_depend_on_the_order_of_the_arms():
    arrays = make_noisy_and_smooth((9, 9, 9), 0, 700)
    arms = {name: Volume(voxels, GEOMETRY) for name, voxels in arrays.items()}
    assert pack_volumes(arms).layout == pack_volumes(dict(reversed(arms.items()))).layout


def test_incompatible_arms_are_refused():
    ones = np.ones((4, 4, 4))
    with pytest.raises(InputError, match="different units"):
        pack_volumes({"a": make_pet_volume(ones), "b": Volume(ones, GEOMETRY)})
    with pytest.raises(InputError, match="different places"):
        pack_volumes(
            {
                "a": make_pet_volume(ones),
                "b": make_pet_volume(ones, replace(GEOMETRY, origin_mm=(900, 0, 0))),
            }
        )
    with pytest.raises(InputError, match="not numbers"):
        pack_volumes({"a": make_pet_volume(ones * np.nan)})
    with pytest.raises(InputError, match="4×4 and 5×4"):
        pack_stills({"a": np.zeros((4, 4, 3), np.uint8), "b": np.zeros((4, 5, 3), np.uint8)})
    with pytest.raises(InputError, match="5 frames of 16×16 and 20 frames"):
        pack_videos(
            {
                "a": make_video_source(np.zeros((5, 16, 16, 3))),
                "b": make_video_source(np.zeros((20, 16, 16, 3))),
            }
        )


@pytest.mark.parametrize("size", [(32, 48), (33, 47)])
def test_videos_differ_in_nothing_but_their_pictures(size):
    noisy, smooth = make_noisy_and_smooth((12, *size, 3), 0, 255).values()
    packed = pack_videos(
        {"noisy": make_video_source(noisy, 12), "smooth": make_video_source(smooth, 11.999)}
    )

    def describe_container(file):
        with av.open(io.BytesIO(file)) as container:
            packets = [
                (packet.size, packet.pts, packet.is_keyframe) for packet in container.demux(video=0)
            ]
        return len(file), packets, file[: file.index(b"mdat")], file[file.rindex(b"moov") :]

    first, second = map(describe_container, packed.bodies.values())
    assert first == second
    assert (packed.layout["frames"], packed.layout["frames_per_s"]) == (12, 12)
