"""A recorded interaction with a scene, and the frames that a user would have seen during it."""

from bisect import bisect_right
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator

from inference.rendering.scene import FrozenModel, Scene

MOVING_SPP, RELEASED_SPP = 1, 10
MAX_SECONDS = 60
FPS, TURN_SECONDS, REST_SECONDS = 12, 2, 1


class Keyframe(FrozenModel):
    time_s: float = Field(ge=0, le=MAX_SECONDS)
    scene: Scene
    moving: bool = True
    """Whether the view is dragged from here to the next keyframe, or rests."""


class RenderStep(NamedTuple):
    scene: Scene
    spp: int
    repeat_count: int
    """How many video frames show it: a view at rest is rendered once."""


class Interaction(FrozenModel):
    keyframes: tuple[Keyframe, ...] = Field(min_length=2, max_length=1000)
    fps: int = Field(FPS, ge=1, le=60)

    @field_validator("keyframes")
    @classmethod
    def _check_times_increase(cls, keyframes: tuple[Keyframe, ...]) -> tuple[Keyframe, ...]:
        if keyframes[0].time_s or any(a.time_s >= b.time_s for a, b in pairwise(keyframes)):
            raise ValueError("the times must start at 0 and rise")
        return keyframes

    @classmethod
    def from_rotation(
        cls, scene: Scene, *, degrees: float = 60, seconds: float = TURN_SECONDS, fps: int = FPS
    ) -> Self:
        """Return a rotation about the patient's long axis that ends at `scene`, then a pause."""
        start = scene.copy_with(
            camera=scene.camera.copy_with(azimuth_deg=scene.camera.azimuth_deg - degrees)
        )
        keyframes = [
            {"time_s": 0, "scene": start},
            {"time_s": seconds, "scene": scene, "moving": False},
            {"time_s": seconds + REST_SECONDS, "scene": scene, "moving": False},
        ]
        return cls.parse({"keyframes": keyframes, "fps": fps})

    @property
    def frame_count(self) -> int:
        return max(round(self.keyframes[-1].time_s * self.fps), 1)

    def list_steps(self) -> list[RenderStep]:
        """Return the frames to render. Consecutive stationary video frames share one step."""
        times = [keyframe.time_s for keyframe in self.keyframes]
        frame_specs = []
        for frame in range(self.frame_count):
            time_s = frame / self.fps
            index = bisect_right(times, time_s)
            before, after = self.keyframes[index - 1 : index + 1]
            if before.moving:
                fraction = (time_s - before.time_s) / (after.time_s - before.time_s)
                frame_specs.append(
                    (_interpolate_scene(before.scene, after.scene, fraction), MOVING_SPP, frame)
                )
            else:
                frame_specs.append((before.scene, RELEASED_SPP, -1))
        return [
            RenderStep(scene, spp, len(list(run))) for (scene, spp, _), run in groupby(frame_specs)
        ]


def _interpolate_scene(first: Scene, second: Scene, fraction: float) -> Scene:
    """Interpolate the camera, light and clip offsets. Other fields keep the values of `first`."""
    clips = first.clips
    if [clip.normal for clip in clips] == [clip.normal for clip in second.clips]:
        clips = _interpolate_value(clips, second.clips, fraction)
    return first.copy_with(
        camera=_interpolate_value(first.camera, second.camera, fraction),
        light=_interpolate_value(first.light, second.light, fraction),
        clips=clips,
    )


def _interpolate_value(first: Any, second: Any, fraction: float) -> Any:
    if isinstance(first, FrozenModel):
        return first.copy_with(
            **{key: _interpolate_value(old, getattr(second, key), fraction) for key, old in first}
        )
    if isinstance(first, tuple):
        return tuple(_interpolate_value(a, b, fraction) for a, b in zip(first, second, strict=True))
    return first + (second - first) * fraction if isinstance(first, float) else first
