"""Noise and uptake in regions of a PET volume."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inference.errors import InputError
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Units, Vector, Volume

PEAK_RADIUS_MM = (3000 / (4 * np.pi)) ** (1 / 3)
"""The radius of a sphere of 1 ml."""
PEAK_SAMPLES = 64


@dataclass(frozen=True)
class LesionUptake:
    mean: float
    max: float
    peak: float


def compute_nstd(volume: Volume, mask_zyx: NDArray[np.bool_]) -> float:
    """Return the sample SD over the mean: equation 1 of the virtual-high-count paper."""
    values = volume.voxels_zyx[mask_zyx].astype(float)
    if values.size < 2 or values.mean() <= 0:
        raise InputError("Noise needs a region of at least two voxels with some uptake.")
    return float(values.std(ddof=1) / values.mean())


def compute_lesion_uptake(volume: Volume, mask_zyx: NDArray[np.bool_]) -> LesionUptake:
    """Return the mean, the maximum and the peak of `volume` in `mask_zyx`.

    The peak is the highest mean of a 1 ml sphere centred on a voxel of the lesion (PERCIST).
    """
    if not mask_zyx.any():
        raise InputError("The lesion has no voxel in this scan.")
    sphere = _build_sphere_kernel(volume.geometry.spacing_mm)
    box = compute_bounding_box(mask_zyx, max(sphere.shape) // 2)
    voxels, inside = volume.voxels_zyx[box].astype(float), mask_zyx[box]
    # At the scan's edge, the mean is of the part of the sphere that was scanned.
    sums, weights = (
        ndimage.correlate(image, sphere, mode="constant")[inside]
        for image in (voxels, np.ones_like(voxels))
    )
    values = voxels[inside]
    return LesionUptake(float(values.mean()), float(values.max()), float((sums / weights).max()))


@dataclass(frozen=True, eq=False)
class RegionSample:
    """A volume and one region on its grid: the argument of a regional metric."""

    volume: Volume
    mask_zyx: NDArray[np.bool_]

    @cached_property
    def uptake(self) -> LesionUptake:
        """The region's SUVs. Raises `InputError` if the volume is in other units."""
        if self.volume.units != Units.SUV:
            raise InputError("The scan is not in SUV, so its lesions have no SUV.")
        return compute_lesion_uptake(self.volume, self.mask_zyx)


def compute_region_nstd(sample: RegionSample) -> float:
    """Return the NSTD of the region, which does not depend on the volume's units."""
    return compute_nstd(sample.volume, sample.mask_zyx)


def compute_liver_mean(sample: RegionSample) -> float | None:
    """Return the mean SUV of the region, or None if the volume is in other units."""
    if sample.volume.units != Units.SUV:
        return None
    return float(sample.volume.voxels_zyx[sample.mask_zyx].mean(dtype=float))


def compute_suv_mean(sample: RegionSample) -> float:
    """Return the lesion's SUVmean."""
    return sample.uptake.mean


def compute_suv_max(sample: RegionSample) -> float:
    """Return the lesion's SUVmax."""
    return sample.uptake.max


def compute_suv_peak(sample: RegionSample) -> float:
    """Return the lesion's SUVpeak."""
    return sample.uptake.peak


@lru_cache(maxsize=16)
def _build_sphere_kernel(spacing_mm: Vector) -> NDArray[np.float64]:
    """Return the fraction of the 1 ml sphere that lies in each voxel around its centre."""
    sample_offsets_mm = ((np.arange(PEAK_SAMPLES) + 0.5) / PEAK_SAMPLES * 2 - 1) * PEAK_RADIUS_MM
    points = np.stack(
        np.meshgrid(sample_offsets_mm, sample_offsets_mm, sample_offsets_mm), axis=-1
    ).reshape(-1, 3)
    points = points[np.linalg.norm(points, axis=1) <= PEAK_RADIUS_MM]
    voxels = np.rint(points / spacing_mm[::-1]).astype(int)
    radii_voxels = voxels.max(axis=0)
    weights = np.zeros(2 * radii_voxels + 1)
    np.add.at(weights, tuple((voxels + radii_voxels).T), 1 / len(points))
    return weights
