"""The interface that every denoiser implements, for PET volumes and rendered frames alike."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from inference.denoising.tiling import ProgressCallback
from inference.rendering.frame import RenderedFrame
from inference.volumes.volume import Units, Volume

Picture = NDArray[np.uint8]
"""8-bit sRGB, height × width × 3."""

InputT_contra = TypeVar("InputT_contra", contravariant=True)
OutputT_co = TypeVar("OutputT_co", covariant=True)


class DenoisedImage(NamedTuple, Generic[OutputT_co]):
    image: OutputT_co
    parameters: Mapping[str, Any] = MappingProxyType({})
    """The settings that were derived from this input. A PET stimulus stores them."""


class ImageDenoiser(Protocol[InputT_contra, OutputT_co]):
    """Subclass `PetDenoiser` or `RenderDenoiser`, and list the class in the registry."""

    label: str
    provenance: Mapping[str, Any]
    """The keys that are stored with every output. A render denoiser's include "model"."""
    input_units: Units = Units.SUV
    """PET only: the units in which a command reads a volume file, which states none."""
    needs_shading: bool = False
    """Render only: whether the tracer must fill the two ray-marched buffers."""

    def denoise(
        self, image: InputT_contra, /, report_progress: ProgressCallback | None = None
    ) -> DenoisedImage[OutputT_co]:
        """Return the denoised `image`, or raise `InputError` if it is not a valid input."""

    def get_summary(self) -> Mapping[str, Any]:
        """Return what `readroom denoise --json` prints. It always has the key "model"."""
        return {"model": self.label, **self.provenance}


PetDenoiser = ImageDenoiser[Volume, Volume]
RenderDenoiser = ImageDenoiser[RenderedFrame, Picture]
