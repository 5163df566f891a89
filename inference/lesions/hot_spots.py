"""Hot spots that one image has and another of the same scan lacks."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.denoising.pet import apply_gaussian_filter
from inference.volumes.volume import Vector, Volume

SPOT_FWHM_MM = 6.0
SURROUND_FWHM_MM = 30.0
MIN_UPTAKE_RATIO = 1.5
MIN_EXCESS_SUV = 0.3


@dataclass(frozen=True)
class HotSpot:
    centre_mm: Vector
    suv: float
    other_suv: float


def find_new_hot_spots(image: Volume, other: Volume) -> list[HotSpot]:
    """Return the peaks of `image` that exceed their surroundings and `other` within one voxel.

    Both images are smoothed first, so that a single noisy voxel neither creates nor hides a spot.
    The spot with the largest excess over `other` comes first.
    """
    spots, others = (
        apply_gaussian_filter(volume, SPOT_FWHM_MM).voxels_zyx for volume in (image, other)
    )
    others = ndimage.maximum_filter(others, 3)
    level = np.maximum(others, apply_gaussian_filter(image, SURROUND_FWHM_MM).voxels_zyx)
    hot = (spots >= MIN_UPTAKE_RATIO * level) & (spots >= level + MIN_EXCESS_SUV)
    labels, count = ndimage.label(
        hot & (spots == ndimage.maximum_filter(spots, 3)), np.ones((3,) * 3)
    )
    hot_spots = []
    for box in ndimage.find_objects(labels, count):
        peak = tuple((side.start + side.stop - 1) // 2 for side in box)
        x, y, z = image.geometry.to_patient_mm(peak[::-1]).tolist()
        hot_spots.append(HotSpot((x, y, z), float(spots[peak]), float(others[peak])))
    return sorted(hot_spots, key=lambda spot: spot.other_suv - spot.suv)
