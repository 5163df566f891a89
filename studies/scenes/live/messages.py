"""The messages of the live view, and the address of the render process."""

from pathlib import Path
from uuid import UUID

from django.conf import settings
from pydantic import Field

from inference.rendering.scene import FrozenModel, Scene

SALT = "readroom.live"
MAX_SIDE = 1200


class FrameRequest(FrozenModel):
    viewer: str = Field(max_length=64)
    """Chosen by the browser tab."""
    number: int = Field(ge=0, le=2**53)
    scene: Scene
    width: int = Field(ge=1, le=MAX_SIDE)
    height: int = Field(ge=1, le=MAX_SIDE)
    moving: bool
    filter: str = Field(max_length=150)


class RenderMessage(FrozenModel):
    """What the web process signs. Without `request`, it asks for the histogram and presets."""

    user_id: str
    volume_id: UUID
    request: FrameRequest | None = None


def get_address_path() -> Path:
    """Return the file in which a render process on this machine writes its address."""
    return settings.HOME / "live-address"
