"""The texture of noise in uniform tissue: its power spectrum and its kurtosis."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from inference.lesions.peaks import (
    BACKGROUND_SIGMA_MM,
    MIN_SD,
    compute_local_contrast,
    get_padded_box,
)
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Volume

FREQUENCY_STEP_PER_MM = 0.01


def compute_noise_power_spectrum(volume: Volume, mask_zyx: NDArray[np.bool_]) -> list[float]:
    """Return the radial mean of the 3D periodogram of relative noise in `mask_zyx`, in mm³.

    Element n is at (n + 1) × `FREQUENCY_STEP_PER_MM` cycles per mm, up to the Nyquist frequency
    of the coarsest axis. The 3D spectrum integrates to the square of the NSTD in the mask.
    """
    box, spacing_mm = compute_bounding_box(mask_zyx), np.array(volume.geometry.spacing_mm[::-1])
    voxels, inside = volume.voxels_zyx[box].astype(float), mask_zyx[box]
    residual = (voxels / max(voxels[inside].mean(), 1e-6) - 1) * inside
    # Zero padding puts samples in every frequency bin, however small the mask is.
    shape = np.maximum(inside.shape, np.ceil(1 / FREQUENCY_STEP_PER_MM / spacing_mm)).astype(int)
    power = np.abs(fft.fftn(residual, shape.tolist())) ** 2 * spacing_mm.prod() / inside.sum()
    z, y, x = map(fft.fftfreq, shape, spacing_mm)
    frequencies = np.sqrt(z[:, None, None] ** 2 + y[:, None] ** 2 + x**2)
    bins = np.rint(frequencies / FREQUENCY_STEP_PER_MM).astype(int).ravel()
    reported = slice(1, int(0.5 / spacing_mm.max() / FREQUENCY_STEP_PER_MM) + 1)
    return (np.bincount(bins, power.ravel())[reported] / np.bincount(bins)[reported]).tolist()


def compute_excess_kurtosis(volume: Volume, mask_zyx: NDArray[np.bool_]) -> float | None:
    """Return the excess kurtosis of local contrast in `mask_zyx`, or None without noise.

    It is 0 for Gaussian noise, and high where a few spikes stand on a smooth background.
    """
    box = get_padded_box(volume, mask_zyx, 4 * BACKGROUND_SIGMA_MM)
    contrast = compute_local_contrast(volume.crop_to_box(box))[mask_zyx[box]].astype(float)
    if contrast.std() < MIN_SD:
        return None
    return float(np.mean((contrast - contrast.mean()) ** 4) / contrast.var() ** 2 - 3)
