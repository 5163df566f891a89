"""The base class of networks, with the attributes that tiling, export and inference read."""

from typing import Self

import torch
from torch import nn


class Network(nn.Module):
    """Maps (batch, channels, *space) to an image of the same extent, in the input's own units."""

    dimensions: int
    in_channels: int = 1
    multiple: int
    """Each side of an input is a multiple of this."""
    border: int
    """How far outside a tile, whose edges lie on `multiple`, the input can still change it."""

    def to_channels_last(self) -> Self:
        """Convert the weights to the channels-last memory format, and return the network."""
        layout = torch.channels_last_3d if self.dimensions == 3 else torch.channels_last
        return self.to(memory_format=layout)  # type: ignore[call-overload]
