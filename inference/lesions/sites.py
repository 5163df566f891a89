"""Plausible sites for a synthetic lesion: uniform soft tissue, well inside the body."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from inference.denoising.pet import apply_gaussian_filter
from inference.errors import InputError
from inference.lesions.insertion import LesionSite
from inference.volumes.body import compute_body_mask
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Box, Units, Volume

BACKGROUND_FWHM_MM = 20.0
BACKGROUND_SUV = (0.3, 4.0)
"""From lung and muscle to liver: not air or fat, nor the brain, heart, kidneys or bladder."""
MAX_UPTAKE_RATIO = 2.0
CLEARANCE_MM = 8.0
MIN_SEPARATION_MM = 40.0
MIN_GAP_MM = 18.0
MAX_CANDIDATES = 5000


def compute_separation_mm(diameter_mm: float) -> float:
    """Return the minimum distance between the centres of two lesions of `diameter_mm`."""
    return max(MIN_SEPARATION_MM, diameter_mm + MIN_GAP_MM)


@dataclass(frozen=True)
class SoftTissue:
    """The voxels of a scan at which a sphere of `diameter_mm` lies in uniform soft tissue."""

    diameter_mm: float
    box: Box
    """The bounding box of the body, to which `smoothed` and `mask_zyx` are cropped."""
    smoothed: Volume
    mask_zyx: NDArray[np.bool_]

    def draw_sites(self, rng: np.random.Generator) -> list[LesionSite]:
        """Return as many separated sites as fit, in the order in which they were drawn.

        Each is drawn in proportion to its uptake, so that organs get a share beside the far
        larger muscles.
        """
        indices = np.argwhere(self.mask_zyx)
        uptake = self.smoothed.voxels_zyx[self.mask_zyx]
        order = np.argsort(rng.exponential(size=len(indices)) / uptake)[:MAX_CANDIDATES]
        # Off the voxels' centres, as real lesions are.
        centres = self.smoothed.geometry.to_patient_mm(
            indices[order, ::-1] + rng.uniform(-0.5, 0.5, (len(order), 3))
        )
        tree, available, sites = KDTree(centres), np.ones(len(order), dtype=bool), []
        separation_mm = compute_separation_mm(self.diameter_mm)
        for index, (x, y, z) in enumerate(centres.tolist()):
            if available[index]:
                sites.append(LesionSite((x, y, z), float(uptake[order[index]])))
                available[tree.query_ball_point((x, y, z), separation_mm)] = False
        return sites


def find_soft_tissue(
    volume: Volume, diameter_mm: float, excluded_zyx: NDArray[np.bool_] | None = None
) -> SoftTissue:
    """Return where a sphere of `diameter_mm` fits, clear of the skin and of `excluded_zyx`.

    Uniformity is judged after heavy smoothing, which favours no kind of noise.
    """
    if volume.units != Units.SUV:
        raise InputError("Lesions can be inserted only in PET that is in SUV.")
    inside = compute_body_mask(volume)
    box = compute_bounding_box(inside)
    allowed = inside[box] if excluded_zyx is None else inside[box] & ~excluded_zyx[box]
    smoothed = apply_gaussian_filter(volume.crop_to_box(box), BACKGROUND_FWHM_MM)
    uptake = smoothed.voxels_zyx
    radii = (diameter_mm / 2 + CLEARANCE_MM) / np.array(volume.geometry.spacing_mm[::-1])
    size = 2 * np.rint(radii).astype(int) + 1
    lowest = ndimage.minimum_filter(uptake * allowed, size, mode="constant")
    uniform = ndimage.maximum_filter(uptake, size) < MAX_UPTAKE_RATIO * lowest
    mask_zyx = uniform & (uptake >= BACKGROUND_SUV[0]) & (uptake <= BACKGROUND_SUV[1])
    return SoftTissue(diameter_mm, box, smoothed, mask_zyx)


def find_sites(
    volume: Volume,
    rng: np.random.Generator,
    diameter_mm: float,
    excluded_zyx: NDArray[np.bool_] | None = None,
) -> list[LesionSite]:
    """Return as many sites for spheres of up to `diameter_mm` as fit, in random order."""
    return find_soft_tissue(volume, diameter_mm, excluded_zyx).draw_sites(rng)
