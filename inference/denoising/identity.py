"""The render denoiser "none", which only applies the tone map."""

from inference.denoising.base import DenoisedImage, Picture, RenderDenoiser
from inference.denoising.registry import NONE
from inference.denoising.tiling import ProgressCallback
from inference.rendering.frame import RenderedFrame


class IdentityDenoiser(RenderDenoiser):
    def __init__(self) -> None:
        self.label, self.provenance = "None", {"model": NONE}

    def denoise(
        self, frame: RenderedFrame, report_progress: ProgressCallback | None = None
    ) -> DenoisedImage[Picture]:
        return DenoisedImage(frame.to_picture())
