"""Batches of patches from a training set's files, and the losses on them."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from inference.errors import InputError
from inference.rendering.frame import CHANNELS, PLANES
from inference.rendering.tone import Pixels, apply_tone_map, from_8bit, to_8bit
from training.render.plans import TrainingSetPlan
from training.render.recipes import RenderRecipe

MAX_PATCH_ATTEMPTS = 4
MAX_OPEN_FILES = 400
_NORMAL_X, _NORMAL_Y = PLANES["normal"].start, PLANES["normal"].start + 1


class RenderPatchSampler:
    """Draws (noisy, target) batches of random patches from the tiles in `files`."""

    def __init__(self, files: Sequence[Path], plan: TrainingSetPlan, recipe: RenderRecipe) -> None:
        self._plan, self._recipe = plan, recipe
        self._levels = [n for n, spp in enumerate(plan.noisy_spp) if recipe.spp in (None, spp)]
        self._open = lru_cache(MAX_OPEN_FILES)(
            lambda file: np.asarray(np.load(file, mmap_mode="r"))
        )
        self._tiles = [(file, n) for file in files for n in range(len(self._open(file)))]
        if not self._tiles:
            raise InputError(
                "Every tile is mostly black. Render larger views, or raise max_black_share."
            )

    def __len__(self) -> int:
        return len(self._tiles)

    def __call__(self, rng: np.random.Generator) -> list[Pixels]:
        patches = [self._draw_patch(rng) for _ in range(self._recipe.batch_size)]
        noisy, target = (np.stack(arrays) for arrays in zip(*patches, strict=True))
        if self._recipe.guided:
            return [noisy, target]
        return [from_8bit(to_8bit(apply_tone_map(radiance[:, :3]))) for radiance in (noisy, target)]

    def _draw_patch(self, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        file, tile_index = self._tiles[rng.integers(len(self._tiles))]
        tile, side = self._open(file)[tile_index], self._recipe.patch
        for _ in range(MAX_PATCH_ATTEMPTS):
            top, left = rng.integers(0, self._plan.tile - side + 1, 2)
            patch = tile[:, top : top + side, left : left + side]
            if np.count_nonzero(patch[-3, ::4, ::4]) > rng.random() * (side / 4) ** 2:
                break
        level = rng.choice(self._levels)
        first_channel = level * CHANNELS
        noisy = _convert_to_float32(
            patch[first_channel : first_channel + (CHANNELS if self._recipe.guided else 3)]
        )
        target = _convert_to_float32(patch[-3:])
        if isinstance(count := self._plan.target_spp, int):  # the other frames improve the target
            for other, spp in enumerate(self._plan.noisy_spp):
                if other != level:
                    count += spp
                    target += (_convert_to_float32(patch[other * CHANNELS :][:3]) - target) * (
                        spp / count
                    )
        return _apply_augmentation(noisy, target, rng) if self._recipe.augment else (noisy, target)


def _convert_to_float32(half: np.ndarray) -> Pixels:
    """Return a float32 copy, made by PyTorch, which converts float16 much faster than NumPy."""
    return torch.from_numpy(np.array(half)).float().numpy()


def _apply_augmentation(
    noisy: Pixels, target: Pixels, rng: np.random.Generator
) -> tuple[Pixels, Pixels]:
    guided = len(noisy) == CHANNELS
    order = rng.permutation(3) if rng.random() < 0.3 else np.arange(3)
    exposure = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.06, (3, 1, 1))).astype(np.float32)
    for radiance in [target, noisy[:3], *[noisy[PLANES["shading"]]] * guided]:
        radiance[:] = radiance[order] * exposure
    if guided:
        noisy[PLANES["albedo"]] = noisy[PLANES["albedo"]][order]
    for axis, component in ((2, _NORMAL_X), (1, _NORMAL_Y)):
        if rng.random() < 0.5:
            noisy, target = np.flip(noisy, axis), np.flip(target, axis)
            noisy[component : component + 1] *= -1  # no such channel in a picture
    return noisy, target


def compute_radiance_loss(output: Tensor, _noisy: Tensor, target: Tensor) -> Tensor:
    """Return the squared error after tone mapping, to first order.

    The weight follows the tone map's slope at the output, and is held constant. So the error stays
    linear in the target, whose noise then adds no bias (Lehtinen et al., 2018).
    """
    level = output.detach().clamp(0, 1.5)
    return ((output - target) / (0.18 + level * (2.7 + 2 * level))).square().mean()


def compute_picture_loss(output: Tensor, _noisy: Tensor, target: Tensor) -> Tensor:
    """Return the mean squared error."""
    return (output - target).square().mean()
