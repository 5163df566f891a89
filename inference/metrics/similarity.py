"""Full-reference metrics of volumes and of sRGB images."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from skimage.metrics import structural_similarity

from inference.errors import InputError
from inference.volumes.body import compute_body_mask
from inference.volumes.orientation import is_same_grid
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Volume

SSIM_WINDOW = 7
SSIM_SLAB_VOXELS = 8_000_000
"""scikit-image holds about 15 arrays of its input's size, so it gets one slab at a time."""


@dataclass(frozen=True, eq=False)
class ImagePair:
    """A test image and its reference, of one shape: the argument of a full-reference metric."""

    test: NDArray[np.float32]
    reference: NDArray[np.float32]
    mask_zyx: NDArray[np.bool_] | None = None
    """The voxels of a volume that are compared. It is None for sRGB images."""

    @classmethod
    def from_volumes(cls, test: Volume, reference: Volume) -> Self:
        """Return the volumes cropped and masked to the body of `reference`."""
        if not is_same_grid(test, reference):
            raise InputError(
                "The two volumes are not on the same grid, so they cannot be compared."
            )
        if test.units != reference.units:
            raise InputError(
                f"One volume is in {test.units} units and one in {reference.units} units."
            )
        body_zyx = compute_body_mask(reference)
        box = compute_bounding_box(body_zyx, SSIM_WINDOW)
        test_zyx, reference_zyx = (
            np.asarray(volume.voxels_zyx[box], np.float32) for volume in (test, reference)
        )
        return cls(test_zyx, reference_zyx, body_zyx[box])

    @classmethod
    def from_stills(cls, test: NDArray[np.floating], reference: NDArray[np.floating]) -> Self:
        """Return a pair of sRGB images of shape (height, width, 3), with values from 0 to 1."""
        if test.shape != reference.shape:
            raise InputError("The two images differ in size, so they cannot be compared.")
        return cls(
            np.ascontiguousarray(test, np.float32), np.ascontiguousarray(reference, np.float32)
        )

    @cached_property
    def reference_values(self) -> NDArray[np.float32]:
        return self.reference if self.mask_zyx is None else self.reference[self.mask_zyx]

    @cached_property
    def peak(self) -> float:
        """The reference's maximum in the mask, or 1 for sRGB images."""
        return 1.0 if self.mask_zyx is None else float(self.reference_values.max())

    @cached_property
    def rmse(self) -> float:
        """The root mean square error in the mask."""
        test_values = self.test if self.mask_zyx is None else self.test[self.mask_zyx]
        errors = test_values - self.reference_values
        return _require_finite(math.sqrt(np.square(errors).mean(dtype=float)))


def compute_nrmse(pair: ImagePair) -> float | None:
    """Return the RMSE over the reference's mean, or None unless that mean is positive."""
    rmse, mean = pair.rmse, float(pair.reference_values.mean(dtype=float))
    return rmse / mean if mean > 0 else None


def compute_psnr(pair: ImagePair) -> float | None:
    """Return the PSNR in dB, or None if the images are equal or the peak is not positive."""
    return 20 * math.log10(pair.peak / pair.rmse) if pair.rmse and pair.peak > 0 else None


def compute_ssim(pair: ImagePair) -> float:
    """Return the mean SSIM. The data range of a volume includes 0 and its reference's values."""
    if pair.mask_zyx is None:
        window_size = _get_window_size(pair.test.shape[:2])
        ssim = structural_similarity(
            pair.test, pair.reference, win_size=window_size, data_range=1, channel_axis=-1
        )
    else:
        data_range = pair.peak - min(float(pair.reference_values.min()), 0)
        ssim = _compute_masked_ssim(pair.test, pair.reference, data_range, pair.mask_zyx)
    return _require_finite(float(ssim))


def compute_flip(pair: ImagePair) -> float:
    """Return the mean LDR-FLIP error (Andersson et al., 2020) of sRGB images."""
    import flip_evaluator

    return float(flip_evaluator.evaluate(pair.reference, pair.test, "LDR", applyMagma=False)[1])


@dataclass(frozen=True)
class Similarity:
    """The built-in full-reference metrics, for a caller that needs them by name."""

    nrmse: float | None
    psnr_db: float | None
    ssim: float
    flip: float | None = None


def compare_volumes(test: Volume, reference: Volume) -> Similarity:
    """Return the similarity of `test` to `reference` inside the body of `reference`."""
    pair = ImagePair.from_volumes(test, reference)
    return Similarity(compute_nrmse(pair), compute_psnr(pair), compute_ssim(pair))


def compare_images(test: NDArray[np.floating], reference: NDArray[np.floating]) -> Similarity:
    """Return the similarity of two sRGB images of shape (height, width, 3), from 0 to 1."""
    pair = ImagePair.from_stills(test, reference)
    return Similarity(
        compute_nrmse(pair), compute_psnr(pair), compute_ssim(pair), compute_flip(pair)
    )


def _require_finite(value: float) -> float:
    if not math.isfinite(value):
        raise InputError("The images have values that are not finite numbers.")
    return value


def _compute_masked_ssim(
    test: NDArray, reference: NDArray, data_range: float, mask_zyx: NDArray[np.bool_]
) -> float:
    window, total = _get_window_size(test.shape), 0.0
    step = max(SSIM_SLAB_VOXELS // test[0].size, window)
    for start in range(0, len(test), step):
        first = max(min(start - window // 2, len(test) - window), 0)
        slab = slice(first, start + step + window // 2)
        _, local = structural_similarity(
            test[slab], reference[slab], win_size=window, data_range=data_range or 1.0, full=True
        )
        total += local[start - first :][:step][mask_zyx[start : start + step]].sum(dtype=float)
    return float(total / np.count_nonzero(mask_zyx))


def _get_window_size(shape: tuple[int, ...]) -> int:
    if min(shape) < 3:
        raise InputError(f"SSIM needs at least three pixels along each side; the shape is {shape}.")
    return min(SSIM_WINDOW, (min(shape) - 1) | 1)
