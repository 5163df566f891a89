"""Isolated peaks in uniform tissue: noise that a reader could take for small lesions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from inference.metrics.liver import propose_liver
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Box, Vector, Volume

TISSUE_SIGMA_MM = 8.3
TISSUE_TOLERANCE = 0.15
TISSUE_MARGIN_MM = 9.5
TISSUE_HALF_WIDTH_MM = 250.0
MIN_TISSUE_ML = 20.0
BACKGROUND_SIGMA_MM = 9.83
LOCAL_MAXIMUM_RADIUS_MM = 4.5
PEAK_THRESHOLD_SD = 5.0
SD_PER_MAD = 1.4826
MIN_SD = 1e-4
"""Keeps rounding errors from counting as peaks in an image without noise."""
PEAK_LIMIT_FACTOR, PEAK_LIMIT_OFFSET = 1.25, 2
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class IsolatedPeak:
    centre_mm: Vector
    height_sd: float
    """Contrast above the median of the mask, in robust SDs of the same image."""


def compute_peak_limit(input_peak_count: int) -> float:
    """Return the highest peak count that is accepted in a denoised image."""
    return PEAK_LIMIT_FACTOR * input_peak_count + PEAK_LIMIT_OFFSET


def find_uniform_tissue(
    volume: Volume, centre_mm: ArrayLike | None = None, excluded_zyx: Mask | None = None
) -> Mask:
    """Return the connected tissue whose smoothed uptake is within 15% of that at `centre_mm`.

    `centre_mm` defaults to the proposed liver centre. The mask is opened and eroded, so that it
    avoids organ boundaries and `excluded_zyx`. It is empty if there is no centre, or if less than
    `MIN_TISSUE_ML` remains. Compute it from the input, and use it for every image of that scan.
    """
    mask_zyx = np.zeros(volume.voxels_zyx.shape, dtype=bool)
    centre_mm = propose_liver(volume) if centre_mm is None else centre_mm
    if centre_mm is None:
        return mask_zyx
    centre_zyx = np.rint(volume.geometry.to_index_ijk(centre_mm)[::-1]).astype(int)
    mask_zyx[tuple(np.clip(centre_zyx, 0, np.subtract(mask_zyx.shape, 1)))] = True
    box = get_padded_box(volume, mask_zyx, TISSUE_HALF_WIDTH_MM)
    smoothed = _smooth_voxels(volume.crop_to_box(box), TISSUE_SIGMA_MM)
    centre_value = smoothed[mask_zyx[box]].item()
    similar = np.abs(smoothed - centre_value) < TISSUE_TOLERANCE * centre_value
    if excluded_zyx is not None:
        similar &= ~excluded_zyx[box]
    structure = _build_octahedron(volume, TISSUE_MARGIN_MM)
    labels, _ = ndimage.label(ndimage.binary_opening(similar, structure))
    # The opening can remove the centre voxel itself, so its neighbourhood selects the component.
    nearby_labels = labels[get_padded_box(volume, mask_zyx[box], TISSUE_MARGIN_MM)]
    label = np.bincount(nearby_labels[nearby_labels > 0], minlength=1).argmax()
    mask_zyx[box] = ndimage.binary_erosion((labels == label) & (labels > 0), structure)
    return mask_zyx & (mask_zyx.sum() * volume.geometry.voxel_ml >= MIN_TISSUE_ML)


def compute_local_contrast(volume: Volume) -> NDArray[np.float32]:
    """Return each voxel over its smoothed surroundings, minus 1."""
    background = _smooth_voxels(volume, BACKGROUND_SIGMA_MM)
    return volume.voxels_zyx / np.maximum(background, 1e-6) - 1


def find_isolated_peaks(volume: Volume, mask_zyx: Mask) -> list[IsolatedPeak]:
    """Return the local maxima of contrast in `mask_zyx` above 5 robust SDs, highest first.

    The median and the SD are those of `volume` itself: a spike that is inconspicuous in a noisy
    image is conspicuous once the noise around it has been removed.
    """
    if not mask_zyx.any():
        return []
    box = get_padded_box(volume, mask_zyx, 4 * BACKGROUND_SIGMA_MM)
    cropped, inside = volume.crop_to_box(box), mask_zyx[box]
    contrast = compute_local_contrast(cropped)
    contrast -= np.median(contrast[inside])
    heights_sd = contrast / compute_robust_sd(contrast[inside])
    indices_zyx = find_local_maxima(
        cropped.with_voxels(heights_sd), inside & (heights_sd > PEAK_THRESHOLD_SD)
    )
    centres_mm = cropped.geometry.to_patient_mm(indices_zyx[:, ::-1]).tolist()
    peaks = [
        IsolatedPeak((x, y, z), float(heights_sd[tuple(index)]))
        for (x, y, z), index in zip(centres_mm, indices_zyx, strict=True)
    ]
    return sorted(peaks, key=lambda peak: -peak.height_sd)


def compute_robust_sd(values: NDArray[np.floating]) -> float:
    """Return the SD that the median absolute deviation of `values` implies, at least `MIN_SD`."""
    return max(SD_PER_MAD * float(np.median(np.abs(values - np.median(values)))), MIN_SD)


def find_local_maxima(volume: Volume, mask_zyx: Mask) -> NDArray[np.intp]:
    """Return the (z, y, x) indices in `mask_zyx` of the maxima over about 4.5 mm on each side."""
    radii = np.maximum(np.rint(LOCAL_MAXIMUM_RADIUS_MM / _get_spacing_zyx(volume)), 1).astype(int)
    voxels = volume.voxels_zyx
    return np.argwhere(mask_zyx & (voxels == ndimage.maximum_filter(voxels, 2 * radii + 1)))


def get_padded_box(volume: Volume, mask_zyx: Mask, margin_mm: float) -> Box:
    """Return the bounding box of `mask_zyx`, padded by `margin_mm` at the spacing of `volume`."""
    z, y, x = np.ceil(margin_mm / _get_spacing_zyx(volume)).astype(int).tolist()
    return compute_bounding_box(mask_zyx, (z, y, x))


def _get_spacing_zyx(volume: Volume) -> NDArray[np.float64]:
    return np.array(volume.geometry.spacing_mm[::-1])


def _smooth_voxels(volume: Volume, sigma_mm: float) -> NDArray[np.float32]:
    voxels = np.asarray(volume.voxels_zyx, np.float32)
    return ndimage.gaussian_filter(voxels, sigma_mm / _get_spacing_zyx(volume))


def _build_octahedron(volume: Volume, radius_mm: float) -> Mask:
    """Return the structuring element of the voxels within `radius_mm` in the L1 norm."""
    z, y, x = (
        np.abs(np.arange(-(radius_mm // step), radius_mm // step + 1)) * step
        for step in _get_spacing_zyx(volume)
    )
    return z[:, None, None] + y[:, None] + x <= radius_mm
