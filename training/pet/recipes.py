"""Named ways to train a PET denoiser."""

from pydantic import BaseModel, Field, PositiveInt

from inference.networks.registry import NetworkSpec
from training.settings import OptimisationSettings, Optimiser


class PetRecipe(BaseModel, frozen=True, extra="forbid"):
    network: NetworkSpec
    settings: OptimisationSettings
    patch_zyx: tuple[PositiveInt, PositiveInt, PositiveInt]
    batch_size: PositiveInt
    bladder_rule: bool = False
    patches_follow_uptake: bool = False
    suv_scale_spread: float = Field(0.0, ge=0)
    """Each patch's SUVs are multiplied by a log-normal factor of this deviation."""
    nodules_per_litre: float = Field(0.0, ge=0, le=100)
    balanced_loss: bool = False
    """See `training.pet.losses.compute_balanced_loss`. Otherwise the loss is L2."""
    lesion_weight: float = Field(0.0, ge=0)
    peak_weight: float = Field(0.0, ge=0)
    mean_weight: float = Field(0.0, ge=0)
    hot_weight: float = Field(0.0, ge=0)
    nodule_weight: float = Field(3.0, ge=0)
    spike_weight: float = Field(160.0, ge=0)
    noise_kept: float = Field(0.475, gt=0, le=1)
    """The share of the input's noise to aim at. Four times the counts would have 0.5."""
    lesion_noise_kept: float = Field(0.75, ge=0, le=1)
    """The same within lesions, whose SUVmax depends on it."""


RECIPES = {
    "readroom": PetRecipe(
        network=NetworkSpec(name="pet-residual", options={"outlier_share_kept": 0.78}),
        settings=OptimisationSettings(
            epochs=100,
            optimiser=Optimiser.MUON,
            learning_rate=1.5e-3,
            warm_up_steps=50,
            cool_down_share=0.6,
            weight_decay=0.05,
        ),
        patch_zyx=(32, 40, 40),
        batch_size=6,
        patches_follow_uptake=True,
        suv_scale_spread=0.3,
        nodules_per_litre=3.0,
        balanced_loss=True,
        lesion_weight=4.0,
        peak_weight=0.5,
        mean_weight=3.0,
        hot_weight=5000.0,
    ),
    # The paper gives no number of epochs. After 600, its learning rate is a tenth of the first.
    "paper": PetRecipe(
        network=NetworkSpec(name="pet-paper"),
        settings=OptimisationSettings(epochs=600, learning_rate=1e-4, decay_per_epoch=0.996),
        patch_zyx=(64, 64, 64),
        batch_size=16,
        bladder_rule=True,
    ),
}
