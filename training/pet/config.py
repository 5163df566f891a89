"""The TOML file that describes a PET training run."""

from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    PositiveFloat,
    field_validator,
    model_validator,
)

from training.config import ConfigPath, resolve_preset
from training.pet.frames import FLUORINE_18_HALF_LIFE_S
from training.pet.pairs import CountShare
from training.pet.recipes import RECIPES, PetRecipe
from training.pet.simulated import SimulationConfig


class ScanFiles(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    subject: str
    lesions: ConfigPath | None = None
    """A mask, with one label for each lesion."""
    liver_centre_mm: tuple[float, float, float] | None = None


class PairFiles(ScanFiles, frozen=True):
    inputs: dict[str, ConfigPath]
    target: ConfigPath


class FrameFiles(ScanFiles, frozen=True):
    files: list[ConfigPath] = []
    series: ConfigPath | None = None
    """A dynamic DICOM series, instead of one file or directory for each frame."""
    durations_s: list[PositiveFloat] = Field(min_length=2)
    starts_s: list[float] | None = None
    """Given only for frames that are not yet corrected for decay."""
    half_life_s: PositiveFloat = FLUORINE_18_HALF_LIFE_S
    count_shares: tuple[CountShare, ...] = (0.2, 0.3, 0.4)

    @model_validator(mode="after")
    def _validate_frame_counts(self) -> Self:
        if bool(self.files) == bool(self.series):
            raise ValueError("give either files or series")
        lengths = {len(value) for value in (self.files, self.durations_s, self.starts_s) if value}
        if len(lengths) > 1:
            raise ValueError("files, durations_s and starts_s must each have one entry per frame")
        return self


class ClinicalFile(ScanFiles, frozen=True):
    scan: ConfigPath


class PetTrainingConfig(BaseModel, frozen=True, extra="forbid"):
    kind: Literal["pet"] = "pet"
    name: str = Field(min_length=1, max_length=100)
    recipe: PetRecipe = RECIPES["readroom"]
    start_from: ConfigPath | None = None
    """A model of the recipe's network, whose weights every stage starts from."""
    folds: int = Field(3, ge=0)
    """0 trains the final model alone."""
    simulation: SimulationConfig | None = None
    pairs: list[PairFiles] = []
    frames: list[FrameFiles] = []
    clinical: list[ClinicalFile] = []
    """Scans without a high-count version, for matching count levels and testing the final model."""

    @field_validator("recipe", mode="before")
    @classmethod
    def _resolve_preset(cls, value: Any) -> Any:
        return resolve_preset(value, RECIPES)

    @model_validator(mode="after")
    def _validate_cross_validation(self) -> Self:
        if self.folds == 1:
            raise ValueError("folds must be 0, or at least 2")
        if self.recipe.settings.patience:
            raise ValueError(
                "patience is not offered for PET, since it would tune on the test fold"
            )
        return self
