"""A small PET scan whose regions are known, quicker than a simulated patient."""

import numpy as np
from scipy import ndimage

from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.volume import Geometry, Units, Volume

LESION_MM, LIVER_MM = (84.0, 56.0, 30.0), (48.0, 56.0, 57.0)


def make_small_scan(seed=0, noise=0.2):
    """Return a body at SUV 2 in air, with one lesion."""
    geometry = Geometry((4.0, 4.0, 3.0))
    blank = Volume(np.zeros((32, 28, 32), np.float32), geometry, Units.SUV)
    suv = 2.0 * make_ellipsoid_mask(blank, (62, 54, 48), (50, 38, 400))
    suv += (6 + seed) * make_ellipsoid_mask(blank, LESION_MM, (9, 9, 9))
    noise_field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=suv.shape), 0.5)
    suv = ndimage.gaussian_filter(suv, 0.7) * (1 + noise * noise_field / noise_field.std())
    return blank.with_voxels(suv.clip(0).astype(np.float32))
