"""The options of a rendered dataset."""

from typing import Self

from pydantic import Field, model_validator

from inference.denoising.registry import BUNDLED_RENDER_MODEL, GAUSSIAN
from inference.rendering.frame import MAX_SIDE, MAX_SPP, Size
from inference.rendering.scene import FrozenModel


class RenderingOptions(FrozenModel):
    width: int = Field(512, ge=16, le=MAX_SIDE)
    height: int = Field(512, ge=16, le=MAX_SIDE)
    stills: bool = True
    videos: bool = True
    max_spp: int = Field(2000, ge=1, le=MAX_SPP)
    """The converged still stops here, if the stopping rule has not held before."""
    seed: int = Field(0, ge=0, le=2**31)
    filters: tuple[str, ...] = Field((GAUSSIAN, BUNDLED_RENDER_MODEL), max_length=20)
    """Each makes another arm from each take."""

    @model_validator(mode="after")
    def _check_outputs(self) -> Self:
        if not (self.stills or self.videos):
            raise ValueError("choose stills, videos or both")
        return self

    @property
    def size(self) -> Size:
        return self.width, self.height
