"""Adds spheres of known size and contrast to a reconstructed PET volume."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from inference.denoising.pet import FWHM_PER_SIGMA
from inference.volumes.volume import Box, Vector, Volume

SAMPLE_MM = 0.7


@dataclass(frozen=True)
class LesionSite:
    centre_mm: Vector
    background_suv: float


@dataclass(frozen=True)
class SyntheticLesion:
    site: LesionSite
    diameter_mm: float
    contrast: float

    @property
    def added_suv(self) -> float:
        return (self.contrast - 1) * self.site.background_suv


@dataclass(frozen=True)
class VoxelNeighbourhood:
    """The box of voxels within `half_width_mm` of a point along each axis."""

    box: Box
    offsets_mm: list[NDArray[np.float64]]
    """The offsets of the voxel centres from the point, along z, y and x."""

    @classmethod
    def from_centre(
        cls, volume: Volume, centre_mm: ArrayLike, half_width_mm: float
    ) -> "VoxelNeighbourhood":
        """Return the neighbourhood of `centre_mm`, clipped to the bounds of `volume`."""
        centre = volume.geometry.to_index_ijk(centre_mm)[::-1]
        spacing = np.array(volume.geometry.spacing_mm[::-1])
        radii_voxels, shape = np.ceil(half_width_mm / spacing), volume.voxels_zyx.shape
        low, high = (
            np.clip(np.rint(centre) + end, 0, shape).astype(int)
            for end in (-radii_voxels, radii_voxels + 1)
        )
        z, y, x = map(slice, low.tolist(), high.tolist())
        return cls(
            (z, y, x), [(np.arange(low[n], high[n]) - centre[n]) * spacing[n] for n in range(3)]
        )

    @property
    def distances_mm(self) -> NDArray[np.float64]:
        z, y, x = self.offsets_mm
        return np.sqrt(z[:, None, None] ** 2 + y[:, None] ** 2 + x**2)


def compute_sphere_fractions(
    volume: Volume, lesion: SyntheticLesion, resolution_mm: float
) -> tuple[Box, NDArray[np.float64]]:
    """Return a box, and the fraction of the sphere's uptake in each of its voxels after blurring.

    The sphere is sampled finely, and each sample is integrated over the voxels with a Gaussian of
    FWHM `resolution_mm`, so that the total activity is preserved on any grid.
    """
    radius, sigma = lesion.diameter_mm / 2, resolution_mm / FWHM_PER_SIGMA
    spacing = volume.geometry.spacing_mm[::-1]
    patch = VoxelNeighbourhood.from_centre(
        volume, lesion.site.centre_mm, radius + 4 * sigma + max(spacing) / 2
    )
    sample_offsets_mm = np.linspace(-radius, radius, 2 * int(np.ceil(radius / SAMPLE_MM)) + 1)
    fractions = (
        sample_offsets_mm[:, None, None] ** 2
        + sample_offsets_mm[:, None] ** 2
        + sample_offsets_mm**2
        <= radius**2
    ).astype(float)
    fractions *= 4 / 3 * np.pi * radius**3 / np.prod(spacing) / fractions.sum()
    for offsets, step in zip(patch.offsets_mm, spacing, strict=True):
        distances_mm = np.subtract.outer(sample_offsets_mm, offsets)
        fractions = np.tensordot(
            fractions,
            ndtr((distances_mm + step / 2) / sigma) - ndtr((distances_mm - step / 2) / sigma),
            (0, 0),
        )
    return patch.box, fractions


def compute_lesion_mask(volume: Volume, lesion: SyntheticLesion) -> tuple[Box, NDArray[np.bool_]]:
    """Return a box, and its voxels whose centres lie in the sphere (at least the nearest one)."""
    patch = VoxelNeighbourhood.from_centre(
        volume, lesion.site.centre_mm, lesion.diameter_mm / 2 + 1
    )
    distances = patch.distances_mm
    return patch.box, distances <= max(lesion.diameter_mm / 2, distances.min())


def insert_lesions(
    volume: Volume, lesions: Iterable[SyntheticLesion], resolution_mm: float
) -> Volume:
    """Return a copy of `volume` with `lesions` added, blurred to the FWHM `resolution_mm`."""
    voxels = volume.voxels_zyx.astype(np.float32)
    for lesion in lesions:
        box, fractions = compute_sphere_fractions(volume, lesion, resolution_mm)
        voxels[box] += lesion.added_suv * fractions
    return volume.with_voxels(voxels)
