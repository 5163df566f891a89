"""Named ways to train a render denoiser."""

from pydantic import BaseModel, PositiveInt

from inference.errors import InputError
from inference.networks.registry import NetworkSpec
from training.render.plans import TrainingSetPlan
from training.settings import OptimisationSettings, Optimiser

GUIDED_NETWORKS = ("render-guided", "render-fast")
PAPER_NETWORKS = {
    "ae-lite": "AE Lite",
    "ae-full": "AE Full",
    "samsung": "Samsung",
    "tyan": "Tyan",
    "oidn-unet": "OIDN U-Net",
}


class RenderRecipe(BaseModel, frozen=True, extra="forbid"):
    network: NetworkSpec
    settings: OptimisationSettings
    patch: PositiveInt
    batch_size: PositiveInt
    spp: PositiveInt | None = None
    """Train on the noisy frames of this sample count alone; by default, on all."""
    augment: bool = False
    """Mirror the patches, shuffle their colours and vary their exposure."""

    @property
    def guided(self) -> bool:
        """Whether the input is linear radiance with buffers, rather than an 8-bit picture."""
        return self.network.name in GUIDED_NETWORKS

    def check_network(self) -> None:
        """Raise `InputError` unless the network is 2D and fits `patch`. This loads PyTorch."""
        network = self.network.build()
        if network.dimensions != 2:
            raise InputError(f"The network {self.network.name} is for PET, not for renders.")
        if self.patch % network.multiple:
            raise InputError(
                f"{self.network.name} needs patches whose side is a multiple of {network.multiple}."
            )

    def check_training_set(self, plan: TrainingSetPlan) -> None:
        """Raise `InputError` unless `plan` has frames of `spp` and tiles that fit `patch`."""
        if self.spp not in (None, *plan.noisy_spp):
            raise InputError(f"The training set has no frames of {self.spp} SPP.")
        if self.patch > plan.tile:
            raise InputError(f"Patches of {self.patch} pixels do not fit tiles of {plan.tile}.")


_READROOM_RECIPE = RenderRecipe(
    network=NetworkSpec(name="render-guided"),
    settings=OptimisationSettings(
        epochs=100,
        optimiser=Optimiser.MUON,
        learning_rate=1.5e-3,
        warm_up_steps=50,
        cool_down_share=0.7,
        weight_decay=0.05,
    ),
    patch=64,
    batch_size=16,
    augment=True,
)
RECIPES = {
    "readroom": _READROOM_RECIPE,
    "readroom-fast": _READROOM_RECIPE.model_copy(
        update={"network": NetworkSpec(name="render-fast")}
    ),
    "readroom-picture": _READROOM_RECIPE.model_copy(
        update={"network": NetworkSpec(name="render-picture")}
    ),
    # The paper trains one model for 1 SPP and another for 10.
    "paper": RenderRecipe(
        network=NetworkSpec(name="oidn-unet"),
        settings=OptimisationSettings(epochs=500, learning_rate=1e-3, patience=5),
        patch=256,
        batch_size=2,
        spp=10,
    ),
}


def build_range_test_settings(
    settings: OptimisationSettings, epochs: int = 50
) -> OptimisationSettings:
    """Return the settings of the paper's range test: a learning rate from 1e-6 up to 0.1."""
    return OptimisationSettings(
        epochs=epochs,
        steps_per_epoch=max(settings.steps_per_epoch // 10, 1),
        optimiser=settings.optimiser,
        learning_rate=1e-6,
        decay_per_epoch=1e5 ** (1 / (epochs - 1)),
        seed=settings.seed,
    )
