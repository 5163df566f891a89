"""Non-local means for PET (Buades, Coll and Morel, 2005), scaled to each scan's own noise.

Patches are compared on the square root of the activity, where count noise has about the same
variance everywhere. The activity itself is averaged, since a mean of square roots is biased low.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inference.denoising.base import DenoisedImage, PetDenoiser
from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.modalities import CT
from inference.volumes.body import compute_body_mask
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Volume

METHOD = "non_local_means"
SAMPLE_SPACING_MM = 4.0
"""Patches and search windows are sampled at about this spacing, so that finer voxels change
neither their size in mm nor the cost per voxel."""
PATCH_RADIUS, SEARCH_RADIUS = 1, 2  # in samples
STRENGTH = 1.0
"""The filtering parameter h, as a multiple of the noise's standard deviation."""
BLOCK_SIZE = 64
MAX_NOISE_SAMPLES = 2_000_000
SIGMA_PER_MAD = 1.4826
Voxels = NDArray[np.float32]


class NonLocalMeansDenoiser(PetDenoiser):
    def __init__(self) -> None:
        self.label, self.provenance = "Non-local means", {"method": METHOD}

    def denoise(
        self, volume: Volume, report_progress: ProgressCallback | None = None
    ) -> DenoisedImage[Volume]:
        return DenoisedImage(*filter_non_local_means(volume, report_progress))


def filter_non_local_means(
    volume: Volume, report_progress: ProgressCallback | None = None
) -> tuple[Volume, dict[str, Any]]:
    """Return the filtered `volume` and the parameters used. Air around the body is unchanged."""
    if volume.units == CT.units:
        raise InputError("This scan is CT, not PET.")
    voxels = np.asarray(volume.voxels_zyx, np.float32)
    if not np.isfinite([voxels.min(), voxels.max()]).all():
        raise InputError("This scan has voxels that are not finite numbers.")
    spacing_zyx_mm = np.array(volume.geometry.spacing_mm[::-1])
    strides = np.clip(np.rint(SAMPLE_SPACING_MM / spacing_zyx_mm), 1, 8).astype(int)
    noise_sigma = _estimate_noise(voxels, compute_body_mask(volume), strides)
    parameters = {
        "method": METHOD,
        "patch_size": 2 * PATCH_RADIUS + 1,
        "search_size": 2 * SEARCH_RADIUS + 1,
        "strides_zyx": strides.tolist(),
        "strength": STRENGTH,
        "noise_sigma": noise_sigma,
    }
    output = voxels.copy()
    if noise_sigma == 0:
        return volume.with_voxels(output), parameters
    mask, halo = compute_body_mask(volume, dilated=True), (PATCH_RADIUS + SEARCH_RADIUS) * strides
    blocks = _split_blocks(mask)
    for block_count, block in enumerate(blocks, 1):
        indices = [
            np.arange(span.start - width, span.stop + width).clip(0, size - 1)
            for span, width, size in zip(block, halo, voxels.shape, strict=True)
        ]
        filtered = _filter_block(voxels[np.ix_(*indices)], strides, noise_sigma)
        np.copyto(output[block], filtered, where=mask[block])
        if report_progress:
            report_progress(block_count, len(blocks))
    return volume.with_voxels(output), parameters


def _transform_to_stable_variance(voxels: Voxels) -> Voxels:
    return np.copysign(np.sqrt(np.abs(voxels)), voxels)


def _estimate_noise(voxels: Voxels, body: NDArray[np.bool_], strides: NDArray[Any]) -> float:
    """Return the standard deviation of the noise in the square root of `voxels`, inside `body`.

    It comes from the median difference of voxels two samples apart in a row. Adjacent voxels
    share their noise after reconstruction, and the median ignores edges.
    """
    lag, step = 2 * strides[2], np.count_nonzero(body) // MAX_NOISE_SAMPLES + 1
    slices, inside = voxels[::step], body[::step]
    pairs = inside[..., lag:] & inside[..., :-lag]
    if not pairs.any():
        return 0.0
    left, right = map(
        _transform_to_stable_variance, (slices[..., :-lag][pairs], slices[..., lag:][pairs])
    )
    return float(SIGMA_PER_MAD * np.median(np.abs(left - right)) / np.sqrt(2))


def _split_blocks(mask: NDArray[np.bool_]) -> list[tuple[slice, ...]]:
    """Return the blocks of at most `BLOCK_SIZE` voxels per axis that contain part of `mask`."""
    spans = [
        [
            slice(start, min(start + BLOCK_SIZE, span.stop))
            for start in range(span.start, span.stop, BLOCK_SIZE)
        ]
        for span in compute_bounding_box(mask)
    ]
    return [block for block in product(*spans) if mask[block].any()]


def _crop_shifted(array: Voxels, margins: NDArray[Any], offset: NDArray[Any]) -> Voxels:
    """Return the view of `array` without `margins` on each side, displaced by `offset`."""
    return array[tuple(map(slice, margins + offset, array.shape - margins + offset))]


def _filter_block(padded: Voxels, strides: NDArray[Any], noise_sigma: float) -> Voxels:
    """Return the filtered interior of `padded`, which has a halo of both radii."""
    search, halo = SEARCH_RADIUS * strides, (SEARCH_RADIUS + PATCH_RADIUS) * strides
    patch_size = 2 * PATCH_RADIUS + 1
    guide = _transform_to_stable_variance(padded) / np.float32(noise_sigma * patch_size**1.5)
    centre = _crop_shifted(guide, search, 0 * strides)
    weighted_sum, weight_sum = np.zeros((2, *(padded.shape - 2 * halo)), np.float32)
    for shift in product(range(-SEARCH_RADIUS, SEARCH_RADIUS + 1), repeat=3):
        offset = strides * shift
        distance = np.square(centre - _crop_shifted(guide, search, offset))
        for axis_step in np.diag(strides):  # a separable sum over the patch
            first, *others = (
                _crop_shifted(distance, PATCH_RADIUS * axis_step, index * axis_step)
                for index in range(-PATCH_RADIUS, PATCH_RADIUS + 1)
            )
            distance = sum(others, first)
        # `distance` is in units of the noise variance: 2 is expected between equal patches.
        weight = np.exp(np.clip((2 - distance) / STRENGTH**2, -30, 0))
        weight_sum += weight
        weighted_sum += weight * _crop_shifted(padded, halo, offset)
    return weighted_sum / weight_sum
