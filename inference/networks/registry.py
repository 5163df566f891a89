"""The architectures by name. Listing them imports no PyTorch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, field_validator

from inference.errors import InputError

if TYPE_CHECKING:
    from inference.networks.base import Network

NETWORKS = {
    "pet-residual": "inference.networks.pet_residual:ResidualUNet",
    "pet-paper": "inference.networks.pet_paper:PaperUNet",
    "render-guided": "inference.networks.render_guided:GuidedUNet",
    "render-fast": "inference.networks.render_guided:FastUNet",
    "render-picture": "inference.networks.render_guided:PictureUNet",
    "ae-lite": "inference.networks.render_paper:AeLite",
    "ae-full": "inference.networks.render_paper:AeFull",
    "samsung": "inference.networks.render_paper:Samsung",
    "tyan": "inference.networks.render_paper:Tyan",
    "oidn-unet": "inference.networks.render_paper:OidnUNet",
}


class NetworkSpec(BaseModel, frozen=True, extra="forbid"):
    name: str
    options: dict[str, Any] = {}

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if name not in NETWORKS:
            raise ValueError(f"choose one of {', '.join(NETWORKS)}")
        return name

    def build(self) -> "Network":
        """Return a new network. Raise `InputError` if `options` do not fit its constructor."""
        try:
            return resolve_name(NETWORKS[self.name])(**self.options)
        except TypeError as error:
            raise InputError(f"The options of the network {self.name} are wrong: {error}") from None
