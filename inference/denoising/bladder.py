"""The virtual-high-count paper's bladder rule, for models that were trained with it."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

SEED_SUV, LEVEL_SUV = 20.0, 3.0


def mask_bladder(suv: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.bool_]]:
    """Return `suv` with the bladder set to `LEVEL_SUV`, and the mask of the changed voxels.

    The bladder is every component at or above `LEVEL_SUV` that has a voxel above `SEED_SUV`. That
    includes hot tumours, so the caller restores the original voxels in its output.
    """
    components, count = ndimage.label(suv >= LEVEL_SUV)
    seeded = np.zeros(count + 1, dtype=bool)
    seeded[components[suv > SEED_SUV]] = True
    changed = seeded[components]
    return np.where(changed, LEVEL_SUV, suv), changed
