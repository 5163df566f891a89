"""The scenes that denoisers are trained on, and those that they are tested on."""

import colorsys

import numpy as np

from inference.rendering.framing import fit_camera
from inference.rendering.presets import build_default_scene, is_hounsfield
from inference.rendering.scene import (
    MAX_CLIPS,
    ClipPlane,
    Light,
    Material,
    Scene,
    TransferFunction,
    TransferPoint,
)
from inference.rendering.tracer import Tracer
from inference.volumes.volume import Volume
from training.render.plans import VIEWS_PER_TURN, ViewGroup

TURN_AXIS, TURN_DEG, SCALE_STEP = (1, 1, 1), 10, 0.02
"""The sweep of Denisova et al.: each view is turned and scaled a step beyond the one before."""
CT_PRESETS = ["bone", "vessels", "metal", "bone", "muscle", "vessels", "bone", "soft-tissue"]
OTHER_PRESETS = ["mr", "vessels", "bone", "metal"]
TESTED_PRESETS = 4
"""The first of each list: those that show fine structure."""
MAGNIFICATIONS = [0.6, 1, 1, 1, 1, 1, 2, 3.5]
"""Small views stand in for the live view's coarse frames, and for crops of a full screen."""


TEST_GROUPS = [*[ViewGroup.KNOWN] * 4, ViewGroup.UNSEEN_LIGHT, ViewGroup.UNSEEN_TRANSFER]
# Low, from the side, small and blue: training lights are high or level, broad and near white.
UNSEEN_LIGHT = Light(
    azimuth_deg=80, elevation_deg=-45, size=0.05, intensity=2.4, colour="#b0d0ff", ambient=0.1
)


class ViewGenerator:
    """The views of one volume. View n depends only on the seed and n."""

    def __init__(self, volume: Volume, tracer: Tracer, seed: int) -> None:
        self._volume, self._seed = volume, seed
        names = CT_PRESETS if is_hounsfield(volume) else OTHER_PRESETS
        scenes = {name: build_default_scene(volume, name) for name in set(names)}
        self._max_value = tracer.volume.max_value
        self._base_scenes = [
            scenes[name] for name in names if self._is_visible(scenes[name].transfer)
        ]
        self._base_scenes = self._base_scenes or [build_default_scene(volume, "mr")]

    def get_training_scene(self, number: int) -> Scene:
        """Return view `number` of the sweep, with a random transfer function, light and clip."""
        rng = np.random.default_rng([self._seed, number])
        scene = self._get_sweep_scene(
            number % VIEWS_PER_TURN,
            rng.integers(len(self._base_scenes)),
            rng.choice(MAGNIFICATIONS),
        )
        if rng.random() < 0.6 and self._is_visible(varied := _draw_transfer(scene.transfer, rng)):
            scene = scene.copy_with(transfer=varied)
        if rng.random() < 0.7:
            scene = scene.copy_with(light=_draw_light(rng))
        if rng.random() < 0.3:
            scene = _add_sagittal_clip(scene, rng.uniform(-0.1, 0.4))
        if rng.random() < 0.08:
            scene = scene.copy_with(
                background=_format_hsv_colour(rng.random(), rng.uniform(0, 0.5), rng.random())
            )
        return scene

    def get_test_scene(self, number: int) -> tuple[ViewGroup, Scene]:
        """Return the group and scene of test view `number`: a preset, at a step of the sweep.

        Two of every six views have a light or transfer function outside the range of training.
        """
        group = TEST_GROUPS[number % len(TEST_GROUPS)]
        step = (number * 6 + number // 6) % VIEWS_PER_TURN
        scene = self._get_sweep_scene(step, number % min(len(self._base_scenes), TESTED_PRESETS), 1)
        if group == ViewGroup.UNSEEN_LIGHT:
            return group, scene.copy_with(light=UNSEEN_LIGHT)
        if group == ViewGroup.UNSEEN_TRANSFER:
            return group, scene.copy_with(transfer=_make_unseen_transfer(scene.transfer))
        return group, _add_sagittal_clip(scene, 0.1) if number % 6 == 3 else scene

    def _get_sweep_scene(self, step: int, base: int | np.integer, magnification: float) -> Scene:
        scene = self._base_scenes[base]
        scene = scene.copy_with(camera=scene.camera.rotate_about(TURN_AXIS, TURN_DEG * step))
        camera = fit_camera(scene, self._volume).camera
        zoom = np.clip(camera.zoom * (1 + SCALE_STEP * step) * magnification, 0.1, 50)
        return scene.copy_with(camera=camera.copy_with(zoom=zoom))

    def _is_visible(self, transfer: TransferFunction) -> bool:
        return transfer.points[1].value < self._max_value


def _add_sagittal_clip(scene: Scene, offset: float) -> Scene:
    """Return `scene` with a sagittal clip plane that removes the side facing the camera."""
    side = 1 if scene.camera.axes[2, 0] > 0 else -1
    return scene.copy_with(
        clips=[*scene.clips[: MAX_CLIPS - 1], ClipPlane(normal=(side, 0, 0), offset=offset)]
    )


def _format_hsv_colour(hue: float, saturation: float, value: float) -> str:
    return (
        "#" + bytes(round(255 * c) for c in colorsys.hsv_to_rgb(hue % 1, saturation, value)).hex()
    )


def _draw_light(rng: np.random.Generator) -> Light:
    return Light(
        azimuth_deg=rng.uniform(-70, 70),
        elevation_deg=rng.uniform(-15, 65),
        distance=rng.uniform(2.5, 5),
        size=rng.uniform(0.15, 1),
        intensity=rng.uniform(0.9, 2),
        colour=_format_hsv_colour(rng.random(), rng.uniform(0, 0.12), 1),
        ambient=rng.uniform(0.08, 0.5),
    )


def _draw_transfer(transfer: TransferFunction, rng: np.random.Generator) -> TransferFunction:
    shift = rng.uniform(-0.6, 0.9) * (transfer.points[1].value - transfer.points[0].value)
    points = []
    for point in transfer.points:
        hue, saturation, value = colorsys.rgb_to_hsv(
            *(c / 255 for c in bytes.fromhex(point.colour[1:]))
        )
        colour = _format_hsv_colour(
            hue + rng.normal(0, 0.025),
            min(saturation * rng.uniform(0.6, 1.25), 1),
            min(value * rng.uniform(0.85, 1.1), 0.96),
        )
        material = (
            list(Material)[rng.integers(len(Material))] if rng.random() < 0.2 else point.material
        )
        points.append(point.copy_with(value=point.value + shift, colour=colour, material=material))
    density = min(transfer.density_per_mm * np.exp(rng.uniform(-1.4, 0.4)), 50)
    return transfer.copy_with(points=points, density_per_mm=density)


def _make_unseen_transfer(transfer: TransferFunction) -> TransferFunction:
    """Return green haze around violet metal: hues and a material order that no preset has."""
    first, second, last = (transfer.points[index].value for index in (0, 1, -1))
    points = [
        TransferPoint(value=first, opacity=0, colour="#58b890", material=Material.ISOTROPIC),
        TransferPoint(value=second, opacity=0.1, colour="#70c8b0", material=Material.ISOTROPIC),
        TransferPoint(
            value=(2 * second + last) / 3, opacity=1, colour="#c0b0e8", material=Material.METAL
        ),
    ]
    return transfer.copy_with(points=points)
