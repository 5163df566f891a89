"""One heterogeneous isotropic medium, described both to the tracer and to Mitsuba 3."""

import math
import os
from pathlib import Path

import numpy as np

from inference.rendering.medium import PreparedVolume
from inference.rendering.scene import Light, Material, Scene, TransferFunction, TransferPoint
from inference.rendering.tone import to_linear_rgb
from inference.rendering.view import build_view

ALBEDO = "#e7e7e7"


def build_isotropic_scene(camera, density_per_mm):
    """For a volume of opacities. Mitsuba interpolates extinction and the tracer interpolates
    values, so the media are the same only where the transfer function is one straight line."""
    points = [
        TransferPoint(value=end, opacity=end, colour=ALBEDO, material=Material.ISOTROPIC)
        for end in (0, 1)
    ]
    grey = "#7c7c7c"  # Mitsuba's camera sees the ambient light
    light = Light(size=0, intensity=2, colour="#ffffff", ambient=1, ambient_colour=grey)
    transfer = TransferFunction(points=points, density_per_mm=density_per_mm)
    return Scene(transfer=transfer, camera=camera, light=light, background=grey)


def load_mitsuba(variant):
    for library in Path("/usr/lib").glob("*/libLLVM-19.so"):  # it aborts with LLVM 15
        os.environ.setdefault("DRJIT_LIBLLVM_PATH", str(library))
    import mitsuba

    mitsuba.set_variant(variant)
    return mitsuba


def build_mitsuba_scene(mi, opacities, scene, side):
    prepared = PreparedVolume(opacities)
    view = build_view(scene, prepared, (side, side))
    eye, axes = np.array(view.eye, float), np.array(view.axes, float)

    def build_affine(edges_mm, origin_mm):
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = edges_mm.T, origin_mm
        return mi.ScalarTransform4f(matrix)

    # Mitsuba's grid reaches half a voxel past the outer centres, where the tracer's medium ends.
    grid_edges = prepared.steps_mm * (prepared.last_index + 1)[:, None]
    medium = {
        "type": "heterogeneous",
        "albedo": float(to_linear_rgb(ALBEDO)[0]),
        "scale": scene.transfer.density_per_mm,
        "has_spectral_extinction": False,
        "sigma_t": {
            "type": "gridvolume",
            "grid": mi.VolumeGrid(opacities.voxels_zyx.astype(np.float32)[..., None]),
            "to_world": build_affine(grid_edges, -grid_edges.sum(axis=0) / 2),
        },
    }
    return mi.load_dict(
        {
            "type": "scene",
            "integrator": {"type": "volpath", "max_depth": scene.bounces + 1},
            "sensor": {
                "type": "perspective",
                "fov": math.degrees(2 * math.atan(view.pixel_slope * side / 2)),
                "far_clip": 1e6,
                "to_world": mi.ScalarTransform4f().look_at(eye, eye - axes[2], axes[1]),
                "film": {
                    "type": "hdrfilm",
                    "width": side,
                    "height": side,
                    "rfilter": {"type": "box"},
                },
            },
            "volume": {
                "type": "cube",
                "to_world": build_affine(prepared.steps_mm * prepared.last_index[:, None] / 2, 0),
                "bsdf": {"type": "null"},
                "interior": medium,
            },
            "light": {
                "type": "point",
                "position": [float(x) for x in view.light],
                "intensity": float(view.light_intensity[0]),
            },
            "ambient": {"type": "constant", "radiance": float(view.ambient[0])},
        }
    )
