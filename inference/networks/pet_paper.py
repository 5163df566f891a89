"""A plain 3D U-Net (Çiçek et al., 2016), as a substitute for the virtual-high-count paper's."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.networks.base import Network


def _build_double_convolution(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(in_channels, out_channels, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv3d(out_channels, out_channels, 3, padding=1),
        nn.ReLU(inplace=True),
    )


class PaperUNet(Network):
    dimensions = 3

    def __init__(self, widths: Sequence[int] = (32, 64, 128, 256)) -> None:
        super().__init__()
        self.multiple = 2 ** (len(widths) - 1)
        self.border = 7 * self.multiple - 5
        self.encoders = nn.ModuleList(
            _build_double_convolution(*pair) for pair in pairwise([1, *widths])
        )
        decoder_widths = list(pairwise(widths[::-1]))
        self.ups = nn.ModuleList(
            nn.ConvTranspose3d(wide, narrow, 2, 2) for wide, narrow in decoder_widths
        )
        self.decoders = nn.ModuleList(
            _build_double_convolution(2 * narrow, narrow) for _, narrow in decoder_widths
        )
        self.head = nn.Conv3d(widths[0], 1, 1)

    def forward(self, suv: Tensor) -> Tensor:
        features, skips = suv, list[Tensor]()
        for encoder in self.encoders:
            features = encoder(functional.max_pool3d(features, 2) if skips else features)
            skips.append(features)
        for up, decoder, skip in zip(self.ups, self.decoders, skips[-2::-1], strict=True):
            features = decoder(torch.cat([skip, up(features)], dim=1))
        return self.head(features).float()
