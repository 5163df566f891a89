"""Checks that the values of a volume file, which states no units, are plausible as SUV."""

from dataclasses import replace

import numpy as np

from inference.errors import InputError
from inference.volumes.body import compute_body_mask
from inference.volumes.volume import Units, Volume

TISSUE_SUV = (0.05, 40.0)
"""The upper quartile of the body. FDG gives about 1 in a whole body, and 8 in a brain."""
EXTREME_SUV = (-25.0, 5000.0)


def require_plausible_suv(volume: Volume) -> None:
    """Raise `InputError` if `volume` is outside the ranges `TISSUE_SUV` or `EXTREME_SUV`."""
    voxels = volume.voxels_zyx
    low, high = float(voxels.min()), float(voxels.max())
    if not np.isfinite([low, high]).all():
        raise InputError("This scan has voxels that are not finite numbers.")
    tissue = float(
        np.quantile(voxels[compute_body_mask(replace(volume, units=Units.ARBITRARY))], 0.75)
    )
    if not (
        TISSUE_SUV[0] <= tissue <= TISSUE_SUV[1] and EXTREME_SUV[0] <= low <= high <= EXTREME_SUV[1]
    ):
        raise InputError(
            f"These values cannot be SUV: they run from {low:.4g} to {high:.4g}, with tissue near "
            f"{tissue:.3g}. Give PET as DICOM, or convert it to SUV first."
        )
