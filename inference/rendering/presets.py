"""Preset transfer functions, and the default scene of a volume."""

import math

import numpy as np

from inference.errors import InputError
from inference.rendering.framing import find_table_clips, fit_camera, sample_voxels
from inference.rendering.scene import Camera, Material, Scene, TransferFunction, TransferPoint
from inference.volumes.volume import Units, Volume

DIFFUSE, GLOSSY, METAL = Material.DIFFUSE, Material.GLOSSY, Material.METAL
ISOTROPIC = Material.ISOTROPIC

# Value, opacity, colour, material. Values are in HU, except for MR: thousandths of bright tissue.
PRESETS: dict[str, list[tuple[float, float, str, Material]]] = {
    "bone": [
        (135, 0.0, "#9c563a", DIFFUSE),
        (215, 0.6, "#bd946c", GLOSSY),
        (380, 1.0, "#d4c0a0", GLOSSY),
        (1200, 1.0, "#dfd5c1", GLOSSY),
    ],
    "vessels": [
        (120, 0.0, "#84302a", GLOSSY),
        (175, 0.6, "#ac3a30", GLOSSY),
        (260, 0.9, "#c05c44", GLOSSY),
        (370, 1.0, "#d4b894", GLOSSY),
        (900, 1.0, "#dfd5c1", GLOSSY),
    ],
    "soft-tissue": [
        (-420, 0.0, "#c49c82", GLOSSY),
        (-260, 1.0, "#c49c82", GLOSSY),
        (170, 1.0, "#c09078", GLOSSY),
        (320, 1.0, "#dfd5c1", GLOSSY),
    ],
    "muscle": [
        (-20, 0.0, "#b8825e", DIFFUSE),
        (30, 0.45, "#9e4a3c", GLOSSY),
        (80, 0.9, "#a04236", GLOSSY),
        (170, 1.0, "#c48a6c", GLOSSY),
        (320, 1.0, "#dfd5c1", GLOSSY),
    ],
    "metal": [
        (140, 0.0, "#a8623c", ISOTROPIC),
        (300, 0.12, "#c49a6c", DIFFUSE),
        (750, 0.2, "#dcc39b", GLOSSY),
        (1100, 0.25, "#dcc9a8", GLOSSY),
        (1350, 1.0, "#c9d2de", METAL),
        (3000, 1.0, "#dde3ec", METAL),
    ],
    "mr": [
        (140, 0.0, "#7c463a", DIFFUSE),
        (260, 0.6, "#ab7e68", GLOSSY),
        (520, 1.0, "#cfa189", GLOSSY),
        (1000, 1.0, "#eedcc6", GLOSSY),
    ],
}
SMOOTHING = {"soft-tissue": 2, "muscle": 1}
"""These meet the skin, a step of 1,000 HU within one voxel. The blur also sinks the skin below
the values of muscle, which it would otherwise cover in patches."""
DENSITY_PER_VOXEL = 2.5
EDGE_PER_MM = 6.0
AIR_HU = -500


def is_hounsfield(volume: Volume) -> bool:
    """Return whether `volume` is in HU. A NIfTI file has no units, but only CT goes below −500."""
    return volume.units == Units.HU or float(sample_voxels(volume).min()) < AIR_HU


def build_preset_transfer(name: str, volume: Volume) -> TransferFunction:
    """Return the preset `name` in the volume's values. Non-HU values count as 0 to 2000."""
    key = name.strip().lower().replace("_", "-").replace(" ", "-")
    if key not in PRESETS:
        raise InputError(f"There is no preset named {name!r}. Choose from {', '.join(PRESETS)}.")
    zero, unit = 0.0, 1.0
    if key == "mr" or not is_hounsfield(volume):
        zero, top = float(volume.voxels_zyx.min()), float(volume.voxels_zyx.max())
        if not math.isfinite(top - zero):
            raise InputError("The volume holds values that are not numbers, or are infinite.")
        values = sample_voxels(volume)
        tissue = values[values > values.mean()]
        if key == "mr" and tissue.size:
            unit = (float(np.percentile(tissue, 99)) - zero) / 1000
        else:
            unit = (top - zero) / 2000 or 1.0
    points = tuple(
        TransferPoint(value=zero + value * unit, opacity=opacity, colour=colour, material=material)
        for value, opacity, colour, material in PRESETS[key]
    )
    density = min(
        round(DENSITY_PER_VOXEL / math.cbrt(math.prod(volume.geometry.spacing_mm)), 4), 50
    )
    return TransferFunction(
        points=points,
        density_per_mm=density,
        edge_per_mm=EDGE_PER_MM * unit,
        smoothing=SMOOTHING.get(key, 0),
    )


def get_default_preset(volume: Volume) -> str:
    """Return "bone" for CT, and otherwise "mr"."""
    return "bone" if is_hounsfield(volume) else "mr"


def build_default_scene(volume: Volume, preset_name: str | None = None) -> Scene:
    """Return the scene of a preset, seen from the front left, with the scanner's table clipped."""
    transfer = build_preset_transfer(preset_name or get_default_preset(volume), volume)
    clips = find_table_clips(volume, transfer) if is_hounsfield(volume) else ()
    scene = Scene(transfer=transfer, camera=Camera(azimuth_deg=25, elevation_deg=12), clips=clips)
    return fit_camera(scene, volume)
