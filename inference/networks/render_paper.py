"""The five networks that Denisova et al. trained on 8-bit renders.

Their Table A1 gives each one's kinds of layer and its number of parameters, and no more. These are
built from those layers, to within 1% of that number.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.networks.base import Network


class _PictureNetwork(Network):
    """From sRGB to sRGB, in 0..1."""

    dimensions = 2
    in_channels = 3


def _build_convolution(inputs: int, outputs: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation)


def _build_layers(*widths: int, normalised: bool = False) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers.append(_build_convolution(inputs, outputs))
        if normalised:
            layers.append(norm := nn.BatchNorm2d(outputs))
            norm.num_batches_tracked = None  # unused, and so absent from the exported weights
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


def _upsample_2x(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class _Autoencoder(_PictureNetwork):
    multiple = 4

    def __init__(self, *stages: Sequence[int]) -> None:
        """Four stages: each of the first two is pooled, and each of the others upsampled."""
        super().__init__()
        self.border = (
            self.multiple + 1 + sum(len(s) * n for s, n in zip(stages, (1, 2, 4, 2), strict=True))
        )
        layers: list[nn.Module] = []
        width = self.in_channels
        for index, stage in enumerate(stages):
            resize = nn.MaxPool2d(2) if index < 2 else nn.Upsample(scale_factor=2.0)
            layers += [_build_layers(width, *stage, normalised=True), resize]
            width = stage[-1]
        self.layers = nn.Sequential(*layers, _build_convolution(width, 3), nn.Sigmoid())

    def forward(self, picture: Tensor) -> Tensor:
        return self.layers(picture)


class AeLite(_Autoencoder):
    def __init__(self) -> None:
        super().__init__([32], [64], [40], [24])


class AeFull(_Autoencoder):
    def __init__(self) -> None:
        super().__init__([32, 32], [64, 64], [64, 64], [56, 32])


class _PyramidBlock(nn.Module):
    """A residual block around atrous spatial pyramid pooling."""

    def __init__(self) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            _build_convolution(64, 32, dilation) for dilation in (1, 2, 4)
        )
        self.merge = nn.Sequential(
            nn.ReLU(), nn.Conv2d(96, 64, 1), nn.ReLU(), _build_convolution(64, 64)
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.merge(torch.cat([branch(features) for branch in self.branches], 1))


class Samsung(_PictureNetwork):
    multiple, border = 1, 34

    def __init__(self) -> None:
        super().__init__()
        self.stem = _build_layers(3, 64)
        self.blocks = nn.ModuleList(_PyramidBlock() for _ in range(6))
        self.fusion = nn.Sequential(
            nn.Conv2d(6 * 64, 64, 1), _build_layers(64, 64, 48), _build_convolution(48, 3)
        )

    def forward(self, picture: Tensor) -> Tensor:
        features = [self.stem(picture)]
        for block in self.blocks:
            features.append(block(features[-1]))
        return picture + self.fusion(torch.cat(features[1:], 1))


class Tyan(_PictureNetwork):
    multiple, border = 8, 84

    def __init__(self) -> None:
        super().__init__()
        widths = (64, 128, 256, 512)
        self.encoders = nn.ModuleList(_build_layers(a, b, b) for a, b in pairwise((3, *widths)))
        self.dilated = nn.ModuleList(_build_convolution(width, width, 2) for width in widths)
        self.decoders = nn.ModuleList(_build_layers(a + b, b, b) for a, b in pairwise(widths[::-1]))
        self.head = _build_convolution(64, 3)

    def forward(self, picture: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for encoder, dilated in zip(self.encoders, self.dilated, strict=True):
            features = encoder(functional.max_pool2d(skips[-1], 2) if skips else picture)
            skips.append(features + functional.relu(dilated(features)))
        features = skips.pop()
        for decoder in self.decoders:
            features = decoder(torch.cat([_upsample_2x(features), skips.pop()], 1))
        return picture + self.head(features)


class OidnUNet(_PictureNetwork):
    """The layout of Intel Open Image Denoise's U-Net, with weights of our own training."""

    multiple, border = 16, 96

    def __init__(self) -> None:
        super().__init__()
        encoders = [(3, 32, 32), (32, 48), (48, 64), (64, 80)]
        decoders = [(96 + 64, 112, 112), (112 + 48, 96, 96), (96 + 32, 64, 64), (64 + 3, 64, 32)]
        self.encoders = nn.ModuleList(_build_layers(*widths) for widths in encoders)
        self.bottom = _build_layers(80, 96, 96)
        self.decoders = nn.ModuleList(_build_layers(*widths) for widths in decoders)
        self.head = _build_convolution(32, 3)

    def forward(self, picture: Tensor) -> Tensor:
        skips = [picture]
        for encoder in self.encoders:
            skips.append(functional.max_pool2d(encoder(skips[-1]), 2))
        features = self.bottom(skips.pop())
        for decoder in self.decoders:
            features = decoder(torch.cat([_upsample_2x(features), skips.pop()], 1))
        return self.head(features)
