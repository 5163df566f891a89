"""Places a scene's camera, light and clips around a volume, in millimetres."""

import math

import numpy as np

from inference.rendering.frame import Size
from inference.rendering.kernel.inputs import KernelView
from inference.rendering.medium import PreparedVolume, to_kernel_tuple
from inference.rendering.scene import EYE_DISTANCE, Scene
from inference.rendering.tone import to_linear_rgb


def build_view(
    scene: Scene, volume: PreparedVolume, size: Size, *, shading: bool = True
) -> KernelView:
    """Return the kernel's parameters for `scene` at `size`, scaled to `volume`."""
    camera, light, radius = scene.camera, scene.light, volume.radius_mm
    axes = camera.axes
    eye = (np.asarray(camera.target) + EYE_DISTANCE * axes[2]) * radius
    azimuth, elevation = math.radians(light.azimuth_deg), math.radians(light.elevation_deg)
    level = math.cos(elevation)
    to_light = [level * math.sin(azimuth), math.sin(elevation), level * math.cos(azimuth)] @ axes
    light_mm = light.distance * radius

    faces = np.linalg.inv(volume.steps_mm).T
    normals = np.array([*(clip.normal for clip in scene.clips), *faces, *-faces])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    offsets = (normals @ volume.corners_mm.T).max(axis=1)
    offsets[: len(scene.clips)] *= [clip.offset for clip in scene.clips]
    return KernelView(
        eye=to_kernel_tuple(eye),
        axes=to_kernel_tuple(axes),
        pixel_slope=np.float32(2 / (EYE_DISTANCE * camera.zoom * min(size))),
        near_mm=np.float32(np.linalg.norm(eye) - radius),
        depth_per_mm=np.float32(0.5 / radius),
        light=to_kernel_tuple(to_light * light_mm),
        light_radius=np.float32(light.size * radius),
        light_intensity=to_kernel_tuple(
            to_linear_rgb(light.colour) * light.intensity * math.pi * light_mm**2
        ),
        ambient=to_kernel_tuple(to_linear_rgb(light.ambient_colour) * light.ambient),
        background=to_kernel_tuple(to_linear_rgb(scene.background)),
        planes=np.column_stack([normals, offsets]).astype(np.float32, order="C"),
        clips=len(scene.clips),
        bounces=scene.bounces,
        shading=shading,
    )
