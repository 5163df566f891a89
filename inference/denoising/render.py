"""Denoising path-traced frames and plain pictures with an ONNX model."""

import numpy as np

from inference.denoising.base import DenoisedImage, Picture, RenderDenoiser
from inference.denoising.engines import Engine
from inference.denoising.model import ModelCard
from inference.denoising.registry import BUNDLED_PICTURE_MODEL
from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.rendering.frame import PLANES, RenderedFrame
from inference.rendering.tone import apply_tone_map, from_8bit, to_8bit

PICTURE = ("sRGB",)
"""The `channels` of a model from sRGB to sRGB, in 0..1. Any other render model takes the leading
planes of a frame, and returns linear radiance."""
TRAINED_UP_TO_SPP, HALF_FADED_SPP = 10, 200


class RenderModelDenoiser(RenderDenoiser):
    def __init__(self, engine: Engine) -> None:
        card = engine.model.card
        self.engine, self._channel_count = engine, count_input_channels(card)
        self.label, self.provenance = card.name, engine.provenance
        self.needs_shading = bool({"shading", "unlit"} & set(card.channels))

    def denoise(
        self, frame: RenderedFrame, report_progress: ProgressCallback | None = None
    ) -> DenoisedImage[Picture]:
        """Above `TRAINED_UP_TO_SPP`, the output is blended with `frame`, so that it converges."""
        extra_spp = max(frame.spp - TRAINED_UP_TO_SPP, 0)
        frame_weight = extra_spp / (extra_spp + HALF_FADED_SPP)
        if self.engine.model.card.channels == PICTURE:
            noisy = frame.to_picture()
            clean = self.denoise_picture(noisy)
            if frame_weight:
                clean = np.rint(clean * (1 - frame_weight) + noisy * frame_weight).astype(np.uint8)
            return DenoisedImage(clean)
        buffers = frame.buffers[: self._channel_count]
        radiance = self.engine.denoise(buffers, report_progress).transpose(1, 2, 0)
        if frame_weight:
            radiance = radiance + frame_weight * (frame.colour - radiance)
        return DenoisedImage(to_8bit(apply_tone_map(radiance)))

    def denoise_picture(self, picture: Picture) -> Picture:
        """Return the denoised `picture`. Raise `InputError` if the model needs buffers."""
        card = self.engine.model.card
        if card.channels != PICTURE:
            raise InputError(
                f"The model {card.name} needs {', '.join(card.channels)}, which a plain picture "
                f"lacks. Use {BUNDLED_PICTURE_MODEL}, or a frame from "
                "`readroom render VOLUME OUT.npz`."
            )
        output = self.engine.denoise(from_8bit(picture.transpose(2, 0, 1)))
        return to_8bit(output.transpose(1, 2, 0))


def count_input_channels(card: ModelCard) -> int:
    """Return a render model's number of input channels. Raise `InputError` for any other model."""
    if card.channels == PICTURE:
        return 3
    if card.channels != tuple(PLANES)[: max(len(card.channels), 1)]:
        raise InputError(f"The model {card.name} takes {', '.join(card.channels)}, not a render.")
    return PLANES[card.channels[-1]].stop
