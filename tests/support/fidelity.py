"""A small phantom, and a denoiser that makes false lesions in it."""

import numpy as np
from scipy import ndimage

from inference.volumes.volume import Geometry, Units, Volume


def make_cylinder(seed=0, slice_count=40):
    """Return a cylinder of 200 mm diameter at SUV 2, with 15% Gaussian noise and 5 mm voxels."""
    y, x = np.indices((48, 48)) - 23.5
    noise = np.random.default_rng(seed).normal(1, 0.15, (slice_count, 48, 48))
    return Volume(np.float32(2 * noise * (np.hypot(y, x) < 20)), Geometry((5, 5, 5)), Units.SUV)


def smooth_except_spikes(volume):
    """Return `volume` smoothed, but with the voxels 45% above their surroundings unchanged."""
    voxels = volume.voxels_zyx
    smoothed = ndimage.gaussian_filter(voxels, 0.8)
    spikes = voxels > 1.45 * ndimage.uniform_filter(voxels, 5)
    return volume.with_voxels(np.where(spikes, voxels, smoothed))
