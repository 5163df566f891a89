import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.denoising.gaussian import blur_frame
from inference.errors import InputError
from inference.rendering.frame import RenderedFrame
from inference.rendering.frame_archive import ArchivedFrame, read_frame_archive, write_frame_archive
from inference.rendering.interaction import Interaction, Keyframe
from inference.rendering.scene import Camera, ClipPlane, Scene
from inference.rendering.tone import apply_tone_map, to_8bit

POINTS = [{"value": 0, "opacity": 0}, {"value": 9, "opacity": 1}]
SCENE = Scene.parse({"transfer": {"points": POINTS}, "clips": [{"normal": [1, 0, 0]}]})


def test_scene_round_trips_through_json():
    assert Scene.parse(SCENE.model_dump_json()) == SCENE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transfer": {"points": POINTS[::-1]}}, "transfer.points: each point's value"),
        ({"transfer": {"points": [POINTS[0], {"value": 1, "opacity": 0}]}}, "shows nothing"),
        ({"camera": {"zoom": float("nan")}}, "camera.zoom"),
        ({"light": {"colour": "red"}}, "light.colour"),
        ({"clips": [{"normal": [0, 0, 0]}]}, "normal cannot be zero"),
        ({"kamera": {}}, "kamera"),
    ],
)
def test_invalid_scene_error_names_the_field(change, message):
    with pytest.raises(InputError, match=message):
        SCENE.copy_with(**change)


@given(st.floats(-180, 180), st.floats(-90, 90), st.floats(-180, 180), st.floats(-360, 360))
def test_a_camera_turns_about_any_axis(azimuth, elevation, roll, degrees):
    from scipy.spatial.transform import Rotation

    camera = Camera(azimuth_deg=azimuth, elevation_deg=elevation, roll_deg=roll)
    turn = Rotation.from_rotvec(np.full(3, degrees / 3**0.5), degrees=True)
    np.testing.assert_allclose(
        camera.rotate_about((1, 1, 1), degrees).axes, turn.apply(camera.axes), atol=1e-6
    )


def test_the_tone_map_rises_from_black_and_only_approaches_white():
    display = apply_tone_map(np.linspace(0, 4, 4001, dtype=np.float32))
    assert display[0] == 0
    assert (np.diff(display) > 0).all()
    assert to_8bit(display)[-1] < 255


def test_a_path_has_one_sample_while_moving_and_ten_at_rest():
    steps = Interaction.from_rotation(SCENE, degrees=40, seconds=1, fps=4).list_steps()
    assert [(step.scene.camera.azimuth_deg, step.spp, step.repeat_count) for step in steps] == [
        (-40, 1, 1), (-30, 1, 1), (-20, 1, 1), (-10, 1, 1), (0, 10, 4),
    ]  # fmt: skip


def test_clip_offsets_are_interpolated_between_keyframes():
    end = SCENE.copy_with(clips=[ClipPlane(normal=(1, 0, 0), offset=1)])
    path = Interaction(
        keyframes=[Keyframe(time_s=0, scene=SCENE), Keyframe(time_s=1, scene=end)], fps=2
    )
    assert [step.scene.clips[0].offset for step in path.list_steps()] == [0, 0.5]


def test_a_path_that_runs_backwards_is_refused():
    with pytest.raises(InputError, match="start at 0 and rise"):
        Interaction.parse({"keyframes": [{"time_s": 0, "scene": SCENE}] * 2})


def test_frame_archive_round_trip_is_lossless():
    rng, file = np.random.default_rng(0), io.BytesIO()
    archived_frames = [
        ArchivedFrame(RenderedFrame(rng.random((15, 5, 7), np.float32), spp), repeat_count)
        for spp, repeat_count in [(1, 1), (10, 6)]
    ]
    write_frame_archive(file, archived_frames)
    for loaded, archived in zip(read_frame_archive(file), archived_frames, strict=True):
        assert (loaded.frame.spp, loaded.repeat_count) == (
            archived.frame.spp,
            archived.repeat_count,
        )
        np.testing.assert_array_equal(loaded.frame.buffers, archived.frame.buffers)


def test_the_gaussian_filter_smooths_and_keeps_colours_apart():
    buffers = np.zeros((15, 32, 32), np.float32)
    buffers[0] = np.random.default_rng(0).random((32, 32))
    frame = RenderedFrame(buffers, 1)
    assert blur_frame(frame)[..., 0].std() < frame.to_picture()[..., 0].std() / 3
    assert not blur_frame(frame)[..., 1:].any()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_scene_is_read_as_editors_save_it(tmp_path, encoding):
    points = [{"value": 0, "opacity": 0}, {"value": 9, "opacity": 1}]
    scene, file = Scene.parse({"transfer": {"points": points}}), tmp_path / "scene.json"
    file.write_text(scene.model_dump_json(indent=2), encoding, newline="\r\n")
    assert Scene.read(file) == scene
    file.write_text("{\n,", encoding)
    with pytest.raises(InputError, match=r"scene\.json is not a JSON file.*line 2"):
        Scene.read(file)
