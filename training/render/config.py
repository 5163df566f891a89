"""The TOML file that describes a render study: training set, models and evaluation."""

from functools import partial
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationInfo, field_validator, model_validator

from training.config import ConfigPath, resolve_preset
from training.render.plans import TrainingSetPlan, TrialPlan
from training.render.recipes import RECIPES, RenderRecipe

FORBIDDEN_NAME_CHARACTERS = '/\\:*?"<>|'


class ModelPlan(BaseModel, frozen=True, extra="forbid"):
    name: str = Field(min_length=1, max_length=80)
    recipe: RenderRecipe = RECIPES["readroom"]
    range_test: bool = False
    """Whether to choose the learning rate by a range test before training."""

    @field_validator("name")
    @classmethod
    def _validate_file_name(cls, name: str) -> str:
        name = " ".join(name.split())
        if (
            not name.isprintable()
            or not name.strip(".")
            or set(name) & set(FORBIDDEN_NAME_CHARACTERS)
        ):
            raise ValueError(
                f"as a file name, it needs letters and none of {FORBIDDEN_NAME_CHARACTERS}"
            )
        return name

    @field_validator("recipe", mode="before")
    @classmethod
    def _resolve_preset(cls, value: Any) -> Any:
        return resolve_preset(value, RECIPES)


class EvaluationPlan(BaseModel, frozen=True, extra="forbid"):
    volumes: list[ConfigPath] = Field(min_length=1)
    beside: list[str] = ["none", "gaussian"]
    """Baselines, bundled models and ONNX files, to compare the trained models with."""
    trials: TrialPlan = TrialPlan()

    @field_validator("beside")
    @classmethod
    def _resolve_model_paths(cls, names: list[str], info: ValidationInfo) -> list[str]:
        resolve_path = partial(TypeAdapter(ConfigPath).validate_python, context=info.context)
        return [
            str(resolve_path(name)) if name.lower().endswith(".onnx") else name for name in names
        ]


class RenderTrainingConfig(BaseModel, frozen=True, extra="forbid"):
    kind: Literal["render"]
    volumes: list[ConfigPath] = []
    phantoms: int = Field(0, ge=0, le=1000)
    """The number of simulated volumes, which follow `volumes`."""
    credit: str = ""
    """Where the volumes come from, for the models' cards."""
    set: TrainingSetPlan = TrainingSetPlan()
    models: list[ModelPlan] = []
    evaluation: EvaluationPlan | None = None

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if not self.models and not self.evaluation:
            raise ValueError("give models to train, an evaluation, or both")
        if self.models and len(self.volumes) + self.phantoms < 2:
            raise ValueError("training needs two volumes or more, since one is held out")
        if len({model.name.casefold() for model in self.models}) < len(self.models):
            raise ValueError("each model needs a unique name")
        tested = {path.resolve() for path in self.evaluation.volumes} if self.evaluation else ()
        if self.models and any(path.resolve() in tested for path in self.volumes):
            raise ValueError("a volume that is trained on cannot be in the evaluation")
        for model in self.models:
            model.recipe.check_training_set(self.set)
        return self
