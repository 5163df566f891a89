"""Our render networks: a small U-Net whose convolutions all run at half resolution or less."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.networks.base import Network
from inference.rendering.frame import CHANNELS, PLANES

NEGATIVE_SLOPE = 0.1
"""With plain ReLU, whole levels become inactive in training. Muon then follows their last gradient,
however small, until their activations overflow a GPU's half precision."""


class _ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(functional.leaky_relu_(self.first(features), NEGATIVE_SLOPE)).add_(
            features
        )


class _HalfUNet(Network):
    """Works on blocks of 2×2 pixels, and predicts `outputs` channels for each pixel."""

    dimensions = 2

    def __init__(self, outputs: int, widths: Sequence[int], stem: int) -> None:
        super().__init__()
        self.multiple = 2 ** len(widths)
        self.border = 6 * self.multiple
        self.stem = nn.Conv2d(self.in_channels, widths[0], stem, 2, padding=stem // 2 - 1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.blocks = nn.ModuleList(_ResidualBlock(width) for width in widths[1:])
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.joins = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 4 * outputs, 1)
        self.bypass = nn.Conv2d(widths[0], 4 * outputs, 1, bias=False)
        for weights in (*self.head.parameters(), self.bypass.weight):
            nn.init.zeros_(weights)

    def predict_channels(self, image: Tensor) -> Tensor:
        """Return the U-Net's raw output, at the resolution of `image`."""
        skips = [self.stem(image).relu_()]
        for down, block in zip(self.downs, self.blocks, strict=True):
            skips.append(block(down(skips[-1])))
        features = skips.pop()
        for up, join in zip(self.ups[::-1], self.joins[::-1], strict=True):
            skip = skips.pop()
            merged = functional.interpolate(up(features), scale_factor=2.0).add_(skip)
            features = functional.leaky_relu_(join(merged), NEGATIVE_SLOPE)
        return functional.pixel_shuffle(self.head(features).add_(self.bypass(skip)), 2)


class GuidedUNet(_HalfUNet):
    """From a frame's buffers to linear radiance.

    The shading buffer has the detail without the noise, and the colour has the shadows and the
    bounced light. The network predicts a weight for the square root of each, and an offset.
    """

    in_channels = CHANNELS

    def __init__(self, widths: Sequence[int] = (32, 48, 64, 64), stem: int = 4) -> None:
        super().__init__(5, widths, stem)

    def forward(self, buffers: Tensor) -> Tensor:
        radiances = PLANES["shading"].stop
        roots = buffers[:, :radiances].clamp(min=0).sqrt_()
        predicted = self.predict_channels(
            torch.cat([roots, buffers[:, radiances : self.in_channels]], 1)
        ).float()
        shading_weight, colour_weight, offset = predicted.split([1, 1, 3], 1)
        root = torch.addcmul(offset, roots[:, PLANES["shading"]], shading_weight + 0.75)
        root.addcmul_(roots[:, PLANES["colour"]], colour_weight + 0.25)
        return root * root.abs()


class FastUNet(GuidedUNet):
    """A `GuidedUNet` with a third of the operations, on the planes up to "shadow"."""

    in_channels = PLANES["shadow"].stop

    def __init__(self) -> None:
        super().__init__(widths=(16, 32, 64))


class PictureUNet(_HalfUNet):
    """From sRGB to sRGB in 0..1, for pictures that come without buffers."""

    in_channels = 3

    def __init__(self, widths: Sequence[int] = (32, 48, 64, 64), stem: int = 4) -> None:
        super().__init__(3, widths, stem)

    def forward(self, picture: Tensor) -> Tensor:
        return picture + self.predict_channels(picture)
