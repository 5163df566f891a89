"""Our PET network: a residual 3D U-Net whose convolutions all run at half resolution or less."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.networks.base import Network

SUV_FLOOR = 0.02
MIN_NOISE, TYPICAL_NOISE = 1e-3, 0.05
"""Mean size of the fine detail, over √SUV."""
NOISE_RADIUS = 2
"""The noise level is a mean over cells of 4×4×4 voxels, this many each way."""
OUTLIER_DETAIL, OUTLIER_RAMP = 8.0, 3.0
"""Fine detail of 8 times its local mean size is about 6 standard deviations of Gaussian noise."""
OUTLIER_MIN_SUV = 2.8


class _GatedBlock(nn.Module):
    """Gated, so that the noise level can scale a filter. With ReLU, most units died in training."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.Conv3d(width, width, 3, padding=1)
        self.values = nn.Conv3d(width, width, 3, padding=1)
        self.mix = nn.Conv3d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(self.gates(features).tanh_() * self.values(features)).add_(features)


def _build_blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(_GatedBlock(width) for _ in range(count)))


def _smooth_binomial(image: Tensor) -> Tensor:
    """The 3×3×3 binomial mean, by shifts: engines are slow at convolutions of one channel."""
    image = functional.pad(image, (1,) * 6, mode="replicate")
    for _ in range(2):
        image = image[:, :, 1:] + image[:, :, :-1]
        image = image[:, :, :, 1:] + image[:, :, :, :-1]
        image = image[..., 1:] + image[..., :-1]
    return image / 64


def _estimate_noise_level(detail: Tensor, cells_suv: Tensor) -> Tensor:
    """The local size of `detail` in tissue: a geometric mean, which edges move little."""
    size = _downsample_2x(detail) + MIN_NOISE
    tissue = _downsample_2x(cells_suv).clamp(max=0.5).square() + 1e-4
    sums = torch.cat([tissue * size.log(), tissue], dim=1)
    for axis in range(3):
        window = [2 * NOISE_RADIUS + 1 if n == axis else 1 for n in range(3)]
        padding = [side // 2 for side in window[::-1] for _ in range(2)]
        sums = functional.avg_pool3d(functional.pad(sums, padding), window, stride=1)
    return _upsample_2x(torch.exp(sums[:, :1] / sums[:, 1:]))


def _upsample_2x(cells: Tensor) -> Tensor:
    """Repeat each cell over its 2×2×2 voxels. ONNX Runtime's Resize is several times slower."""
    batch, channels, depth, height, width = cells.shape
    rows = torch.stack([cells, cells], -1).reshape(batch, channels, depth, 1, height, 1, 2 * width)
    voxels = rows.expand(batch, channels, depth, 2, height, 2, 2 * width)
    return voxels.reshape(batch, channels, 2 * depth, 2 * height, 2 * width)


def _downsample_2x(image: Tensor) -> Tensor:
    image = image[:, :, ::2] + image[:, :, 1::2]
    image = image[:, :, :, ::2] + image[:, :, :, 1::2]
    return (image[..., ::2] + image[..., 1::2]) / 8


def _compress_range(ratio: Tensor) -> Tensor:
    """Leaves noise as it is, and keeps the rim of a bladder from swamping its neighbours."""
    return ratio / torch.sqrt(1 + ratio.abs() / 4)


def _shuffle_voxels(cells: Tensor) -> Tensor:
    """Spread each eight channels over the 2×2×2 voxels of their cell."""
    batch, _, depth, height, width = cells.shape
    parts = cells.reshape(batch, -1, 2, 2, 2, depth, height, width)
    voxels = parts.permute(0, 1, 5, 2, 6, 3, 7, 4)
    return voxels.reshape(batch, -1, 2 * depth, 2 * height, 2 * width)


class ResidualUNet(Network):
    """Predicts the noise of each voxel as a share of its fine detail, plus a smooth remainder.

    The network looks at √SUV, where counting noise is about even, but the noise is subtracted
    from the SUV itself, in single precision. So means are kept, a hot spot survives wherever the
    prediction is zero, and reduced precision rounds only the noise.

    It also predicts a ceiling on the noise in each cell, as a multiple of the local noise level.
    What stands out by more than that stays in the image, as with a soft threshold.

    A hot voxel that is an outlier of the input keeps at least `outlier_share_kept` of its value,
    whatever the weights predict. It is an isolated peak already, so no new one appears.
    """

    dimensions = 3

    def __init__(
        self,
        widths: Sequence[int] = (32, 64),
        encoder_blocks: Sequence[int] = (0, 2),
        decoder_blocks: Sequence[int] = (1,),
        outlier_share_kept: float = 0.0,
    ) -> None:
        super().__init__()
        self.outlier_share_kept = outlier_share_kept
        self.multiple = 2 ** len(widths)
        convolutions = [
            sum(pair) for pair in zip(encoder_blocks, [*decoder_blocks, 0], strict=True)
        ]
        self.border = (
            6
            + 4 * NOISE_RADIUS
            + self.multiple
            + sum(n * 2 ** (k + 1) for k, n in enumerate(convolutions))
        )
        self.stem = nn.Conv3d(1, widths[0], 4, 2, padding=1)
        self.context = nn.Conv3d(4, widths[0], 3, padding=1)
        self.encoders = nn.ModuleList(map(_build_blocks, widths, encoder_blocks))
        self.downs = nn.ModuleList(nn.Conv3d(*pair, 2, 2) for pair in pairwise(widths))
        self.ups = nn.ModuleList(
            nn.Conv3d(wide, 8 * narrow, 1) for narrow, wide in pairwise(widths)
        )
        self.decoders = nn.ModuleList(map(_build_blocks, widths, decoder_blocks))
        self.head = nn.Conv3d(widths[0], 16, 3, padding=1)
        self.ceiling = nn.Conv3d(widths[0], 1, 1)
        for weights in (*self.head.parameters(), *self.ceiling.parameters()):
            nn.init.zeros_(weights)

    def forward(self, suv: Tensor) -> Tensor:
        counts = functional.relu(suv)
        detail = counts - _smooth_binomial(counts)
        cells = _downsample_2x(counts)
        smooth = _smooth_binomial(cells)
        root = torch.sqrt(smooth + SUV_FLOOR)
        level = _estimate_noise_level(_downsample_2x(detail.abs()) / root, cells)
        unit = root * level
        coarse_detail = 2 * (smooth - _smooth_binomial(smooth))
        bands = torch.cat([cells - smooth, coarse_detail], dim=1) / (2 * unit)
        context = torch.cat(
            [_compress_range(bands), root.log(), torch.log(level / TYPICAL_NOISE)], dim=1
        )
        fine = _upsample_2x(unit)
        features = self.stem(_compress_range(detail / fine)).add_(self.context(context))
        features = self._run_level(features, 0)
        share, remainder = _shuffle_voxels(self.head(features)).float().split([1, 1], 1)
        noise = share * detail / 4 + remainder * fine
        ceiling = 4 * unit * self.ceiling(features).float().exp()
        limit = _upsample_2x(ceiling)
        if self.outlier_share_kept:
            margin = OUTLIER_RAMP * (OUTLIER_DETAIL * fine - detail)
            slack = torch.maximum(margin, OUTLIER_MIN_SUV - counts).relu()
            limit = torch.minimum(limit, (1 - self.outlier_share_kept) * counts + slack)
        result = suv - torch.minimum(noise, limit)
        return result if self.training else functional.relu(result)

    def _run_level(self, features: Tensor, level: int) -> Tensor:
        features = self.encoders[level](features)
        if level == len(self.downs):
            return features
        coarse = self._run_level(self.downs[level](features), level + 1)
        return self.decoders[level](features + _shuffle_voxels(self.ups[level](coarse)))
