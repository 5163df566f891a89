"""Gaussian filters: the baselines for PET and for rendered frames."""

from collections.abc import Mapping
from typing import Any

from scipy import ndimage

from inference.denoising.base import DenoisedImage, PetDenoiser, Picture, RenderDenoiser
from inference.denoising.pet import apply_gaussian_filter, check_fwhm
from inference.denoising.registry import GAUSSIAN
from inference.denoising.tiling import ProgressCallback
from inference.rendering.frame import RenderedFrame
from inference.rendering.tone import apply_tone_map, to_8bit
from inference.volumes.volume import Volume


class PetGaussianDenoiser(PetDenoiser):
    def __init__(self, fwhm_mm: float) -> None:
        check_fwhm(fwhm_mm)
        self.fwhm_mm = fwhm_mm
        self.label, self.provenance = f"Gaussian {fwhm_mm:g} mm", {"fwhm_mm": fwhm_mm}

    def denoise(
        self, volume: Volume, report_progress: ProgressCallback | None = None
    ) -> DenoisedImage[Volume]:
        return DenoisedImage(apply_gaussian_filter(volume, self.fwhm_mm))

    def get_summary(self) -> Mapping[str, Any]:
        return {"model": f"a Gaussian of {self.fwhm_mm:g} mm"}


class RenderGaussianDenoiser(RenderDenoiser):
    def __init__(self) -> None:
        self.label, self.provenance = "Gaussian", {"model": GAUSSIAN}

    def denoise(
        self, frame: RenderedFrame, report_progress: ProgressCallback | None = None
    ) -> DenoisedImage[Picture]:
        return DenoisedImage(blur_frame(frame))


def blur_frame(frame: RenderedFrame) -> Picture:
    """Return the picture of `frame` with its linear radiance blurred by σ = 1.3 / SPP^¼ pixels."""
    sigma_px = 1.3 * frame.spp**-0.25
    radiance = ndimage.gaussian_filter(frame.colour, sigma_px, axes=(0, 1), truncate=3)
    return to_8bit(apply_tone_map(radiance))
