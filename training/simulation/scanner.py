"""A simulated PET scan: attenuated projection, Poisson counts, thinning, OSEM and a filter."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, field_validator
from scipy import ndimage

from inference.denoising.pet import FWHM_PER_SIGMA
from inference.volumes.volume import Vector, Volume
from training.simulation.phantom import PetPhantom
from training.simulation.projector import Columns, build_blur, build_subset_matrices

WATER_MU_PER_MM = 0.0096  # at 511 keV
SUPPORT_MARGIN_MM = 14.0
TOF_MM_PER_PS = 0.15  # half the speed of light
Sinogram = list[Columns]
"""One array of bins for each subset."""
VoxelSide = Annotated[float, Field(ge=1, le=12)]
Width = Annotated[float, Field(ge=0, le=50)]


class Scanner(BaseModel, frozen=True, extra="forbid"):
    """The defaults are the protocol of the virtual-high-count paper, without time of flight."""

    spacing_mm: tuple[VoxelSide, VoxelSide, VoxelSide] = (4.0, 4.0, 3.0)
    resolution_fwhm_mm: Width = 5.5
    modelled_resolution_fwhm_mm: Width = 0.0
    """The point spread function that the reconstruction models; 0 for none."""
    time_of_flight_ps: float | None = Field(None, ge=100, le=2000)
    """The coincidence timing resolution, as a FWHM."""
    iterations: int = Field(2, ge=1, le=100)
    subsets: int = Field(21, ge=1, le=64)
    filter_fwhm_mm: Width = 5.0
    axial_filter_fwhm_mm: Width = 5.0
    counts_per_suv_ml: float = Field(24_000.0, ge=1, le=1e9)
    """True counts of the full scan from 1 ml at SUV 1, before attenuation."""
    background_share: float = Field(0.3, ge=0, le=10)
    """Scattered and random counts, as a share of the true ones."""
    bed_overlap_loss: float = Field(0.0, ge=0, lt=1)
    """The share of sensitivity that is lost where two bed positions meet."""
    bed_length_mm: float = Field(140.0, ge=10)
    end_falloff_mm: Width = 0.0
    """Sensitivity falls to zero over this distance at both ends of the scan."""

    @field_validator("spacing_mm")
    @classmethod
    def _validate_square_pixels(cls, spacing_mm: Vector) -> Vector:
        if spacing_mm[0] != spacing_mm[1]:
            raise ValueError("x and y must be equal")
        return spacing_mm


class Acquisition:
    """One phantom in one scanner. Holds what all its reconstructions share."""

    def __init__(self, phantom: PetPhantom, scanner: Scanner) -> None:
        self._scanner = scanner
        self._uptake = phantom.uptake
        pixel_mm = scanner.spacing_mm[0]
        hu = phantom.ct.voxels_zyx
        self._support = (
            ndimage.distance_transform_edt(hu.max(axis=0) <= -1000) * pixel_mm <= SUPPORT_MARGIN_MM
        )
        views = int(np.ceil(360 / pixel_mm / scanner.subsets))
        tof_fwhm_mm = scanner.time_of_flight_ps and scanner.time_of_flight_ps * TOF_MM_PER_PS
        self._matrices, tof_bin_count = build_subset_matrices(
            self._support, pixel_mm, scanner.subsets, views, tof_fwhm_mm
        )

        sigma_zyx = np.divide(scanner.modelled_resolution_fwhm_mm, scanner.spacing_mm[::-1])
        self._apply_resolution_model = build_blur(
            self._support, len(hu), sigma_zyx / FWHM_PER_SIGMA
        )

        density = self._to_columns(hu) / 1000
        mu_per_mm = WATER_MU_PER_MM * (1 + np.minimum(density, 0.5 * density))
        blurred = self._to_columns(
            self._blur_volume(phantom.uptake.voxels_zyx, [scanner.resolution_fwhm_mm] * 3)
        )
        per_suv_mm = scanner.counts_per_suv_ml * phantom.uptake.geometry.voxel_ml / pixel_mm
        sensitivity = (per_suv_mm / (views * scanner.subsets) * self._compute_bed_profile()).astype(
            np.float32
        )
        self._efficiency = []
        for matrix in self._matrices:
            # Attenuation acts along the whole line, whichever time-of-flight bin a count is in.
            integrals = (matrix @ mu_per_mm).reshape(-1, tof_bin_count, len(hu)).sum(axis=1)
            self._efficiency.append((sensitivity * np.exp(-integrals)).repeat(tof_bin_count, 0))
        trues = [e * (m @ blurred) for e, m in zip(self._efficiency, self._matrices, strict=True)]
        per_slice = np.mean([part.mean(axis=0) for part in trues], axis=0)
        spread = ndimage.gaussian_filter1d(per_slice, 40 / scanner.spacing_mm[2])
        self._background = scanner.background_share * spread + np.float32(1e-6)
        self.expected: Sinogram = [part + self._background for part in trues]
        self._normalisers = [
            np.reciprocal(self._apply_resolution_model(m.T @ e))
            for e, m in zip(self._efficiency, self._matrices, strict=True)
        ]

    def draw_counts(self, rng: np.random.Generator, share: float = 1.0) -> Sinogram:
        """Return Poisson counts for a scan with `share` of the full duration."""
        return [rng.poisson(share * part).astype(np.float32) for part in self.expected]

    def reconstruct_volume(self, counts: Sinogram, share: float = 1.0) -> Volume:
        """Return the SUV image of `counts`, which are `share` of the full scan.

        The method is ordinary-Poisson OSEM (Hudson and Larkin, 1994), then a Gaussian filter.
        """
        image = np.full_like(self._normalisers[0], 0.5)
        for _ in range(self._scanner.iterations):
            for matrix, efficiency, normaliser, measured in zip(
                self._matrices, self._efficiency, self._normalisers, counts, strict=True
            ):
                projected = matrix @ self._apply_resolution_model(image)
                modelled = share * (efficiency * projected + self._background)
                update: Columns = matrix.T @ (efficiency * measured / modelled)
                image *= self._apply_resolution_model(update)
                image *= normaliser
        voxels = np.zeros_like(self._uptake.voxels_zyx)
        voxels[:, self._support] = image.T
        across, along = self._scanner.filter_fwhm_mm, self._scanner.axial_filter_fwhm_mm
        return self._uptake.with_voxels(self._blur_volume(voxels, [along, across, across]))

    def reconstruct_noise_free(self) -> Volume:
        """Return the reconstruction of the expected counts."""
        return self.reconstruct_volume(self.expected)

    def _to_columns(self, voxels_zyx: NDArray[np.number]) -> Columns:
        return np.ascontiguousarray(voxels_zyx[:, self._support].T, np.float32)

    def _blur_volume(
        self, voxels_zyx: NDArray[np.float32], fwhm_zyx_mm: list[float]
    ) -> NDArray[np.float32]:
        sigma = np.divide(fwhm_zyx_mm, self._scanner.spacing_mm[::-1]) / FWHM_PER_SIGMA
        return ndimage.gaussian_filter(voxels_zyx, sigma, mode="nearest", truncate=3)

    def _compute_bed_profile(self) -> NDArray[np.float64]:
        slices = np.arange(len(self._uptake.voxels_zyx))
        z_mm = self._uptake.geometry.origin_mm[2] + slices * self._scanner.spacing_mm[2]
        from_centre = np.abs(z_mm / self._scanner.bed_length_mm % 1 - 0.5) * 2
        overlap = 1 - self._scanner.bed_overlap_loss * np.clip(2 * from_centre - 1, 0, 1)
        from_end_mm = (np.minimum(slices, slices[::-1]) + 0.5) * self._scanner.spacing_mm[2]
        return overlap * from_end_mm / np.maximum(from_end_mm, self._scanner.end_falloff_mm)


def thin_counts(counts: Sinogram, share: float, rng: np.random.Generator) -> Sinogram:
    """Keep each count with probability `share`, as rebinning list-mode data does."""
    return [rng.binomial(part.astype(np.int64), share).astype(np.float32) for part in counts]
