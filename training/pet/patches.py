"""Random patches of PET pairs, flipped on three axes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inference.denoising.bladder import mask_bladder
from training.pet.nodules import add_nodules
from training.pet.pairs import TrainingPairs
from training.pet.recipes import PetRecipe

CENTRE_COUNT = 512
LESION_DENSITY = 2.0
SMALL_LESION_ML = 2.0
SMALL_LESION_WEIGHT, LARGE_LESION_WEIGHT = 1.0, 0.1


class PetPatchSampler:
    """Draws (input, target, lesion weight) batches, each (batch, 1, z, y, x).

    For the balanced loss, the inputs are followed by their copies with nodules, and a fourth array
    has the weights of `add_nodules`.
    """

    def __init__(self, scans: Sequence[TrainingPairs], recipe: PetRecipe) -> None:
        self._recipe = recipe
        self._scans = [_PatchSource(pairs, recipe) for pairs in scans]

    def __call__(self, rng: np.random.Generator) -> list[NDArray[np.float32]]:
        recipe = self._recipe
        batch = np.zeros((3, recipe.batch_size, 1, *recipe.patch_zyx), np.float32)
        copies = []
        for patch in batch[:, :, 0].swapaxes(0, 1):
            scan = self._scans[rng.integers(len(self._scans))]
            scan.fill_patch(patch, rng)
            if recipe.suv_scale_spread:
                patch[:2] *= rng.lognormal(0, recipe.suv_scale_spread)
            if recipe.balanced_loss:
                density = recipe.nodules_per_litre
                copies.append(add_nodules(patch[0], patch[1], scan.spacing_zyx_mm, density, rng))
        if not copies:
            return list(batch)
        with_nodules, weights = (np.stack(arrays)[:, None] for arrays in zip(*copies, strict=True))
        return [np.concatenate([batch[0], with_nodules]), batch[1], batch[2], weights]


class _PatchSource:
    def __init__(self, pairs: TrainingPairs, recipe: PetRecipe) -> None:
        self.target = pairs.target.voxels_zyx
        self.spacing_zyx_mm = np.array(pairs.target.geometry.spacing_mm[::-1])
        self.inputs = [volume.voxels_zyx for volume in pairs.inputs.values()]
        if recipe.bladder_rule:
            self.inputs = [mask_bladder(voxels)[0] for voxels in self.inputs]
        self.labels, self.weights = _compute_lesion_weights(pairs)
        self.centres: NDArray[np.intp] | None = None
        if recipe.patches_follow_uptake:
            self.centres = _choose_centres(self.target, self.labels)

    def fill_patch(self, patch: NDArray[np.float32], rng: np.random.Generator) -> None:
        """Fill `patch` from a random box. Where the scan is smaller than the patch, it stays 0."""
        size = np.array(patch.shape[1:])
        max_corner = np.maximum(np.array(self.target.shape) - size, 0)
        if self.centres is None:
            corner = rng.integers(max_corner + 1)
        else:
            corner = np.clip(
                rng.choice(self.centres) - rng.integers(size // 4, size - size // 4), 0, max_corner
            )
        box = tuple(map(slice, corner, corner + size))
        noisy = self.inputs[rng.integers(len(self.inputs))]
        flips = tuple(np.flatnonzero(rng.random(3) < 0.5).tolist())
        for plane, part in zip(
            patch, (noisy[box], self.target[box], self.weights[self.labels[box]]), strict=True
        ):
            plane[tuple(map(slice, part.shape))] = np.flip(part, flips)


def _compute_lesion_weights(pairs: TrainingPairs) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Return the lesion labels, dilated by one voxel, and the loss weight of each label."""
    labels = pairs.lesion_labels_zyx
    if labels is None:
        return np.broadcast_to(np.uint8(0), pairs.target.voxels_zyx.shape), np.zeros(1, np.float32)
    volumes_ml = np.bincount(labels.ravel()) * pairs.target.geometry.voxel_ml
    weights = np.where(volumes_ml < SMALL_LESION_ML, SMALL_LESION_WEIGHT, LARGE_LESION_WEIGHT)
    weights[0] = 0
    return ndimage.maximum_filter(labels, 3), weights.astype(np.float32)


def _choose_centres(suv: NDArray[np.floating], labels: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Return voxels in proportion to uptake, capped to limit the bladder, and more in lesions."""
    density = np.clip(suv[::2, ::2, ::2].astype(np.float32), 0, 4)
    cumulative = np.cumsum(density + LESION_DENSITY * (labels[::2, ::2, ::2] > 0), dtype=float)
    indices = np.searchsorted(cumulative, np.linspace(0, cumulative[-1], CENTRE_COUNT + 2)[1:-1])
    return 2 * np.column_stack(np.unravel_index(indices, suv[::2, ::2, ::2].shape))
