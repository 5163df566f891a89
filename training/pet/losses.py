"""The losses of the PET recipes. Tensors are (batch, 1, z, y, x)."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from training.loop import Loss
from training.pet.recipes import PetRecipe

CELL = 4
BACKGROUND_SUV, NOISE_POWER = 0.1, 0.6
"""The noise of OSEM grows about as (SUV + `BACKGROUND_SUV`) ** `NOISE_POWER`."""
MIN_NOISE_SD = 0.01
FULL_WEIGHT_SUV, AIR_WEIGHT = 1.5, 0.02
SPIKE_THRESHOLD_SD = 3.5
EDGE_SPIKE_WEIGHT = 0.15
"""Of the weight in uniform tissue, where a spike is most easily taken for a lesion."""
OUTLIER_SD = (5.0, 6.0)
"""Over this range, a voxel of the input comes to stand out as an isolated peak by itself."""
HOT_SUV, HOT_SHARE_KEPT = 2.8, 0.82
NOISE_LEVEL_WEIGHT = 30.0


def get_loss(recipe: PetRecipe) -> Loss:
    """Return the loss function that `recipe` asks for."""
    if not recipe.balanced_loss:
        return lambda output, noisy, target, lesions: functional.mse_loss(output, target)
    return partial(compute_balanced_loss, recipe=recipe)


def compute_balanced_loss(
    outputs: Tensor,
    inputs: Tensor,
    target: Tensor,
    lesions: Tensor,
    nodule_weights: Tensor,
    *,
    recipe: PetRecipe,
) -> Tensor:
    """Return the loss that aims at a scan with more counts, with its lesions and without spikes.

    The first half of `inputs` is the patches, and the second half their copies with nodules. Errors
    are in standard deviations of the input's local noise. A hot voxel is protected only in a
    lesion, or where it is an isolated peak of the input already. Protecting every hot voxel would
    keep the strongest noise spikes, which look like lesions on a smoother background.
    """
    (output, output_with_nodules), (noisy, with_nodules) = outputs.chunk(2), inputs.chunk(2)
    smooth = _smooth_image(target).clamp_min(0)
    noise_sd = _estimate_noise_sd(noisy - target, smooth)
    noise, residual = (noisy - target) / noise_sd, (output - target) / noise_sd
    tissue = (smooth / FULL_WEIGHT_SUV).clamp(AIR_WEIGHT, 1)
    tissue = tissue / tissue.mean()
    healthy = tissue * (lesions == 0)

    expected = noise * torch.where(lesions > 0, recipe.lesion_noise_kept, recipe.noise_kept)
    texture_error = (tissue + recipe.lesion_weight * lesions) * (residual - expected).square()

    output_maxima, expected_maxima, lesion_cells = (
        functional.max_pool3d(image, CELL)
        for image in (output, target + expected * noise_sd, lesions)
    )
    cell_sd = functional.avg_pool3d(noise_sd, CELL)
    maximum_error = lesion_cells * ((output_maxima - expected_maxima) / cell_sd).square()

    mean_error = functional.avg_pool3d(output - noisy, 2 * CELL) / functional.avg_pool3d(cell_sd, 2)

    outlier = ((noise - OUTLIER_SD[0]) / (OUTLIER_SD[1] - OUTLIER_SD[0])).clamp(0, 1)
    protected = torch.maximum((lesions > 0).float(), outlier * (noisy > HOT_SUV))
    floor = HOT_SHARE_KEPT * noisy - functional.relu(HOT_SUV - noisy)
    shortfall = protected * (functional.relu(floor - output) / noisy.clamp_min(1)).square()
    overshoot = functional.relu(residual / recipe.noise_kept - SPIKE_THRESHOLD_SD)
    spikes = (1 - protected) * functional.huber_loss(overshoot, 0 * overshoot, "none")

    structure = _smooth_image((smooth - _smooth_image(smooth)).abs()) / noise_sd
    uniform = healthy / (1 + (10 * structure).square()).square()

    nodules = with_nodules - noisy
    response_error = (output_with_nodules - output - nodules).square()
    nodule_error = (nodule_weights * response_error).sum()
    nodule_count = (nodule_weights * nodules.square()).sum().clamp_min(1)

    return (
        texture_error.mean()
        + (tissue * response_error / noise_sd.square()).mean()
        + recipe.peak_weight * recipe.lesion_weight * maximum_error.mean()
        + recipe.mean_weight * mean_error.square().mean()
        + recipe.hot_weight * shortfall.mean()
        + recipe.spike_weight * ((EDGE_SPIKE_WEIGHT * tissue + uniform) * spikes).mean()
        + NOISE_LEVEL_WEIGHT * _compute_noise_error(residual, noise, uniform, recipe.noise_kept)
        + recipe.nodule_weight * nodule_error / nodule_count
    )


def _compute_noise_error(residual: Tensor, noise: Tensor, weights: Tensor, share: float) -> Tensor:
    """Return the mean square difference between `share` and the noise that each octant keeps."""
    output_power, input_power = (
        functional.adaptive_avg_pool3d(functional.avg_pool3d(weights * image.square(), CELL), 2)
        for image in (residual, noise)
    )
    ratio = torch.sqrt((output_power + 1e-8) / (input_power + 1e-6))
    return (input_power * (ratio - share).square()).sum() / (input_power.sum() + 1e-6)


def _estimate_noise_sd(noise: Tensor, smooth_suv: Tensor) -> Tensor:
    """Return the standard deviation of `noise` within about three cells, at each voxel's uptake."""
    trend = (smooth_suv + BACKGROUND_SUV) ** NOISE_POWER
    # Weighted by uptake, so that the air outside the body does not lower the estimate in the skin.
    power, weight = (
        _smooth_image(functional.avg_pool3d(image, CELL))
        for image in (noise.square(), trend.square())
    )
    level = functional.interpolate(torch.sqrt(power / weight), scale_factor=CELL, mode="trilinear")
    return level * trend + MIN_NOISE_SD


def _smooth_image(image: Tensor) -> Tensor:
    """Return the mean of each 3×3×3 neighbourhood."""
    return functional.avg_pool3d(functional.pad(image, (1,) * 6, mode="replicate"), 3, stride=1)
