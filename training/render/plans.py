"""What to render for training and for testing. This is plain data, which pages can import."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from inference.rendering.frame import CHANNELS, MAX_SIDE, MAX_SPP, RenderedFrame
from inference.rendering.interaction import MOVING_SPP, RELEASED_SPP
from inference.rendering.tone import Pixels, apply_tone_map

ProgressCallback = Callable[[int, int], None]
Side = Annotated[int, Field(ge=32, le=MAX_SIDE)]
Spp = Annotated[int, Field(gt=0, le=MAX_SPP)]

VIEWS_PER_TURN = 36
TESTED_SPP = (MOVING_SPP, RELEASED_SPP)


class TrainingSetPlan(BaseModel, frozen=True, extra="forbid"):
    views: int = Field(VIEWS_PER_TURN, gt=0, le=3600)
    """The number of views of each volume."""
    size: tuple[Side, Side] = (256, 256)
    tile: Side = 256
    noisy_spp: tuple[Spp, ...] = Field(TESTED_SPP, min_length=1, max_length=8)
    target_spp: Spp | Literal["converged"] = 32
    """The samples per pixel of the independent target render, or run it until it converges."""
    max_black_share: float = Field(0.5, ge=0, le=1)
    """A tile with a greater share of black pixels is dropped."""
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _validate_tile_size(self) -> Self:
        if self.tile > min(self.size):
            raise ValueError(f"tiles of {self.tile} pixels do not fit in the views")
        return self


class TrialPlan(BaseModel, frozen=True, extra="forbid"):
    views: int = Field(6, gt=0, le=360)
    """The number of views of each volume."""
    side: Side = 256
    clip_frames: int = Field(16, ge=2, le=240)
    clip_side: Side = 128
    reference_spp: Spp = 1000
    seed: int = Field(0, ge=0)
    timed_size: tuple[Side, Side] = (1920, 1080)


class ViewGroup(StrEnum):
    KNOWN = "Known settings"
    UNSEEN_LIGHT = "Unseen light"
    UNSEEN_TRANSFER = "Unseen transfer function"


class Trial(NamedTuple):
    """A view that was rendered for testing."""

    volume: str
    number: int
    group: ViewGroup | None
    """None for a frame of the clip."""
    file: Path

    def load_frames(self) -> tuple[list[RenderedFrame], Pixels]:
        """Return the noisy frames, and the reference as sRGB in 0..1."""
        stored = np.load(self.file)
        noisy = [
            RenderedFrame(stored[n * CHANNELS :][:CHANNELS], spp)
            for n, spp in enumerate(TESTED_SPP)
        ]
        return noisy, apply_tone_map(stored[-3:].transpose(1, 2, 0))
