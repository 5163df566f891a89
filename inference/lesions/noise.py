"""Where a scan's noise is measured, and the Gaussian filter that leaves a given noise level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import optimize

from inference.denoising.pet import apply_gaussian_filter
from inference.lesions.insertion import LesionSite, VoxelNeighbourhood
from inference.lesions.peaks import Mask, find_uniform_tissue, get_padded_box
from inference.metrics.liver import propose_liver
from inference.metrics.uptake import compute_nstd
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.volume import Box, Volume

GAUSSIAN_FWHM_MM = (0.5, 30.0)
FILTER_MARGIN_MM = 1.5 * GAUSSIAN_FWHM_MM[1]
SITE_RADIUS_MM = 15.0
NOISE_SITE_COUNT = 12
NoiseSource = Literal["liver region", "detected liver", "soft tissue"]


@dataclass(frozen=True)
class NoiseRegions:
    """The voxels in which a scan's noise is measured."""

    source: NoiseSource
    regions: Sequence[tuple[Box, Mask]]
    """Where NSTD is measured."""
    uniform_zyx: Mask
    """Where peaks and texture are measured. It is empty if the scan has no uniform tissue."""

    @classmethod
    def locate(
        cls,
        volume: Volume,
        sites: Sequence[LesionSite],
        liver_zyx: Mask | None,
        lesions_zyx: Mask | None,
    ) -> Self:
        """Return `liver_zyx`, or else the detected liver, or else the sites with most uptake."""
        source: NoiseSource = "liver region"
        if liver_zyx is None and (proposed_mm := propose_liver(volume)):
            source, liver_zyx = "detected liver", make_ellipsoid_mask(volume, proposed_mm)
            if lesions_zyx is not None and (liver_zyx & lesions_zyx).any():
                liver_zyx = None
        if liver_zyx is not None:
            box = get_padded_box(volume, liver_zyx, FILTER_MARGIN_MM)
            centre_mm = volume.geometry.to_patient_mm(np.argwhere(liver_zyx).mean(axis=0)[::-1])
            uniform_zyx = find_uniform_tissue(volume, centre_mm, lesions_zyx)
            return cls(source, [(box, liver_zyx[box])], uniform_zyx)
        brightest = sorted(sites, key=lambda site: -site.background_suv)[:NOISE_SITE_COUNT]
        neighbourhoods = [
            VoxelNeighbourhood.from_centre(volume, site.centre_mm, FILTER_MARGIN_MM)
            for site in brightest
        ]
        regions = [
            (neighbourhood.box, neighbourhood.distances_mm <= SITE_RADIUS_MM)
            for neighbourhood in neighbourhoods
        ]
        masks = (find_uniform_tissue(volume, site.centre_mm, lesions_zyx) for site in brightest)
        return cls("soft tissue", regions, max(masks, key=np.count_nonzero))

    def measure_nstd(self, volume: Volume, fwhm_mm: float = 0) -> float:
        """Return the median NSTD of the regions, after a Gaussian filter of `fwhm_mm` if given."""
        levels = []
        for box, mask in self.regions:
            cropped = volume.crop_to_box(box)
            levels.append(
                compute_nstd(apply_gaussian_filter(cropped, fwhm_mm) if fwhm_mm else cropped, mask)
            )
        return float(np.median(levels))

    def match_gaussian_fwhm_mm(self, volume: Volume, target_nstd: float) -> float:
        """Return the narrowest Gaussian that reaches `target_nstd`, or else the closest one."""

        def compute_excess(fwhm_mm: float) -> float:
            return self.measure_nstd(volume, fwhm_mm) - target_nstd

        widths = np.geomspace(*GAUSSIAN_FWHM_MM, 12)
        excess = np.array([compute_excess(width) for width in widths])
        first_index = int(np.argmax(excess <= 0))
        if first_index == 0:
            return float(widths[0 if excess[0] <= 0 else excess.argmin()])
        return optimize.brentq(
            compute_excess, *widths[first_index - 1 : first_index + 1], xtol=0.01
        )
