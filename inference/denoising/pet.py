"""Denoising a PET volume with an ONNX model, or with the Gaussian filter that clinics use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inference.denoising.base import DenoisedImage, PetDenoiser
from inference.denoising.bladder import mask_bladder
from inference.denoising.engines import Engine
from inference.denoising.model import ModelCard
from inference.denoising.registry import DEFAULT_GAUSSIAN_FWHM_MM
from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.modalities import CT, Modality
from inference.volumes.body import compute_body_mask
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Volume

FWHM_PER_SIGMA = 2.3548
SPACING_TOLERANCE = 0.05
MAX_RESAMPLED_VOXELS = 500_000_000
Voxels = NDArray[np.float32]


class PetModelDenoiser(PetDenoiser):
    def __init__(self, engine: Engine) -> None:
        card = engine.model.card
        self.engine, self.label, self.input_units = engine, card.name, card.units
        self.provenance = {**engine.provenance, "trained_on_simulation": card.simulated}

    def denoise(
        self, volume: Volume, report_progress: ProgressCallback | None = None
    ) -> DenoisedImage[Volume]:
        return DenoisedImage(denoise_pet(volume, self.engine, report_progress))

    def get_summary(self) -> Mapping[str, Any]:
        return self.engine.provenance


def denoise_pet(
    volume: Volume, engine: Engine, report_progress: ProgressCallback | None = None
) -> Volume:
    """Return `volume` denoised by `engine`, on the same grid. Air around the body is unchanged."""
    card = engine.model.card
    if card.modality != Modality.PET:
        raise InputError(f"The model {card.name} denoises renderings, not PET.")
    if volume.units != card.units:
        raise InputError(
            f"The model {card.name} takes PET in {card.units.value} units, "
            f"but this scan is in {volume.units.value} units."
        )
    voxels = _get_finite_voxels(volume)
    output_mask = compute_body_mask(volume, dilated=True)
    box = compute_bounding_box(output_mask)
    input_voxels, output_mask = voxels[box], output_mask[box].copy()
    if card.bladder_rule:
        input_voxels, bladder = mask_bladder(input_voxels)
        output_mask &= ~bladder
    shape = _compute_model_shape(card, input_voxels.shape, volume.geometry.spacing_mm[::-1])
    if shape == input_voxels.shape:
        output = engine.denoise(input_voxels[None], report_progress, output_mask=output_mask)[0]
    else:
        # Only the change is resampled, so that interpolation cannot blur a lesion.
        resampled = _resample_cubic(np.asarray(input_voxels, np.float32), shape)
        change = engine.denoise(resampled[None], report_progress)[0] - resampled
        output = np.maximum(
            input_voxels + _resample_cubic(change, input_voxels.shape), np.minimum(input_voxels, 0)
        )
    voxels = voxels.copy()
    np.copyto(voxels[box], output, where=output_mask)
    return volume.with_voxels(voxels)


def apply_gaussian_filter(volume: Volume, fwhm_mm: float = DEFAULT_GAUSSIAN_FWHM_MM) -> Volume:
    """Return `volume` blurred by an isotropic Gaussian of width `fwhm_mm`."""
    check_fwhm(fwhm_mm)
    if volume.units == CT.units:
        raise InputError("This scan is CT, not PET.")
    sigma = fwhm_mm / FWHM_PER_SIGMA / np.array(volume.geometry.spacing_mm[::-1])
    return volume.with_voxels(
        ndimage.gaussian_filter(_get_finite_voxels(volume), sigma, mode="nearest")
    )


def check_fwhm(fwhm_mm: float) -> None:
    """Raise `InputError` unless `fwhm_mm` is above 0 and at most 50."""
    if not 0 < fwhm_mm <= 50:
        raise InputError(
            f"The width of a Gaussian filter must be above 0 and at most 50 mm, not {fwhm_mm:g}."
        )


def _get_finite_voxels(volume: Volume) -> Voxels:
    voxels = np.asarray(volume.voxels_zyx, np.float32)
    if not np.isfinite([voxels.min(), voxels.max()]).all():
        raise InputError("This scan has voxels that are not finite numbers.")
    return voxels


def _compute_model_shape(
    card: ModelCard, shape: tuple[int, ...], spacing_zyx_mm: tuple[float, ...]
) -> tuple[int, ...]:
    """Return the shape nearest to `shape` whose spacing is within `card.spacing_range_mm`."""
    if not card.spacing_range_mm:
        return shape
    min_spacing_mm, max_spacing_mm = np.array(card.spacing_range_mm)[:, ::-1]
    zoom = spacing_zyx_mm / np.clip(spacing_zyx_mm, min_spacing_mm, max_spacing_mm)
    zoom[np.abs(zoom - 1) <= SPACING_TOLERANCE] = 1
    sizes = np.maximum(np.rint(zoom * shape), 1)
    if sizes.prod() > MAX_RESAMPLED_VOXELS:
        raise InputError(
            f"This scan's voxels are far larger than those of the model {card.name}. "
            "Check the voxel size of both."
        )
    return tuple(int(size) for size in sizes)


def _resample_cubic(voxels: Voxels, shape: tuple[int, ...]) -> Voxels:
    """Resample `voxels` to `shape` by cubic splines. A matrix per axis is faster than 3D zoom."""
    for axis, size in enumerate(shape):
        if (input_size := voxels.shape[axis]) != size:
            zoom = (size / input_size, 1)
            matrix = ndimage.zoom(
                np.eye(input_size, dtype=np.float32), zoom, mode="reflect", grid_mode=True
            )
            voxels = np.moveaxis(np.tensordot(matrix, voxels, (1, axis)), 0, axis)
    return voxels
