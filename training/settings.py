"""How a network is optimised: the part of a recipe that PET and render denoisers share."""

from enum import StrEnum

from pydantic import BaseModel, Field


class Optimiser(StrEnum):
    ADAM = "adam"
    MUON = "muon"


class OptimisationSettings(BaseModel, frozen=True, extra="forbid"):
    epochs: int = Field(gt=0)
    steps_per_epoch: int = Field(100, gt=0)
    optimiser: Optimiser = Optimiser.ADAM
    learning_rate: float = Field(1e-4, gt=0)
    decay_per_epoch: float = Field(1.0, gt=0)
    """The learning rate is multiplied by this after each epoch. Above 1, it is a range test."""
    warm_up_steps: int = Field(0, ge=0)
    cool_down_share: float = Field(0.0, ge=0, le=1)
    """The learning rate falls linearly to zero over this final fraction of the steps."""
    weight_decay: float = Field(0.0, ge=0)
    patience: int | None = Field(None, gt=0)
    """Stop after this many epochs without a lower validation loss, and keep the best weights."""
    mixed_precision: bool = True
    seed: int = Field(0, ge=0)

    def get_learning_rate(self, step: int) -> float:
        """Return the learning rate at `step`, from 0, after decay, warm-up and cool-down."""
        rate = self.learning_rate * self.decay_per_epoch ** (step // self.steps_per_epoch)
        remaining_share = 1 - step / (self.epochs * self.steps_per_epoch)
        cool_down_factor = remaining_share / self.cool_down_share if self.cool_down_share else 1.0
        return rate * min(1.0, (step + 1) / (self.warm_up_steps + 1), cool_down_factor)
