"""Starts and runs the job that trains render denoisers on a project's volumes."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.db import transaction

from inference.errors import InputError
from studies.core.models import Project, User
from studies.datasets.models import Stimulus
from studies.datasets.store import load_volume
from studies.experiments.denoisers import add_model, require_unused_name
from studies.experiments.models import Denoiser
from studies.scenes.denoisers.experiments import (
    get_volumes,
    open_work_directory,
    set_volumes,
    start_experiment,
)
from studies.scenes.models import Training
from training.config import validate_config
from training.render.config import ModelPlan
from training.render.plans import TESTED_SPP, VIEWS_PER_TURN, ProgressCallback, TrainingSetPlan
from training.render.recipes import PAPER_NETWORKS, RECIPES

RECIPE_CHOICES = {
    "readroom": "Readroom: linear radiance with buffers, for any number of samples",
    "readroom-fast": "Readroom fast: a smaller network, on fewer buffers",
    "readroom-picture": "Readroom picture: for plain pictures, without buffers",
    **{
        network: f"The paper's {label}: 8-bit pictures, one model at 1 SPP and one at 10"
        for network, label in PAPER_NETWORKS.items()
    },
}
SPARSE_MAX_BLACK_SHARE = 0.92
"""The `readroom` recipes keep mostly black tiles, to learn thin vessels on a background."""


@transaction.atomic
def start_training(
    project: Project,
    user: User | None,
    *,
    name: str,
    volumes: Sequence[Stimulus],
    recipes: Sequence[str],
    views: int = VIEWS_PER_TURN,
    side: int = 512,
    converged: bool = False,
    epochs: int | None = None,
    range_test: bool = False,
) -> Training:
    """Validate the options, store the training with one trainee per model, and start its job."""
    plan: dict[str, Any] = {"views": views, "size": (side, side), "tile": min(side, 256)}
    if converged:
        plan["target_spp"] = "converged"
    if not set(recipes) & set(PAPER_NETWORKS):
        plan["max_black_share"] = SPARSE_MAX_BLACK_SHARE
    training = Training(
        project=project, name=name, plan=validate_config(TrainingSetPlan, plan).model_dump()
    )
    set_volumes(training, volumes)
    if len(training.subjects) < 2:
        raise InputError("Choose volumes of at least two subjects, since one is held out.")
    models = [
        validate_config(ModelPlan, {"name": title, "recipe": recipe, "range_test": range_test})
        for title, recipe in _build_recipes(name, recipes, plan["tile"], epochs).items()
    ]
    for model in models:
        require_unused_name(project, model.name)
    start_experiment(training, "scenes.train_denoisers", "Train", user)
    for model in models:
        training.trainees.create(name=model.name, plan=model.model_dump(mode="json"))
    return training


def _build_recipes(
    name: str, recipe_keys: Sequence[str], tile: int, epochs: int | None
) -> dict[str, Any]:
    recipes: dict[str, Any] = {}
    for key in recipe_keys:
        preset = "paper" if key in PAPER_NETWORKS else key
        recipe = {
            "preset": preset,
            "patch": min(RECIPES[preset].patch, tile // 16 * 16),
            "settings": {"epochs": epochs} if epochs else {},
        }
        if preset == "paper":
            for spp in TESTED_SPP:
                title = f"{name} {PAPER_NETWORKS[key]} ({spp})"
                recipes[title] = recipe | {"network": {"name": key}, "spp": spp}
        else:
            recipes[name + key.removeprefix("readroom").replace("-", " ")] = recipe
    return recipes


def run_render_training(pk: str, report_progress: ProgressCallback) -> None:
    """Train each model of the training `pk` that has no denoiser yet, and add it to the project."""
    from studies.training_runs.render import TrainingVolume, train_render_denoisers

    training = Training.objects.get(pk=pk)
    volumes = [
        TrainingVolume(
            stimulus.case.subject_id,
            partial(load_volume, stimulus),
            stimulus.case.dataset.simulated,
        )
        for stimulus in get_volumes(training)
    ]
    trainees = list(training.trainees.filter(denoiser=None))
    stage_indices, stage_count = itertools.count(), len(volumes) + len(trainees)

    @contextmanager
    def open_stage(title: str) -> Iterator[ProgressCallback]:
        offset = 100 * next(stage_indices)
        yield lambda done, total: report_progress(offset + 100 * done // total, 100 * stage_count)

    def save_history(index: int, history: list[dict[str, Any]]) -> None:
        trainees[index].history = history
        trainees[index].save(update_fields=["history"])

    with open_work_directory(training) as work_directory:
        results = train_render_denoisers(
            [ModelPlan(**trainee.plan) for trainee in trainees],
            TrainingSetPlan(**training.plan),
            volumes,
            set_directory=work_directory,
            checkpoint_directory=work_directory,
            open_stage=open_stage,
            on_epoch=save_history,
        )
        for trainee, result in zip(trainees, results, strict=True):
            trainee.range_test = result.range_test_history
            with transaction.atomic():
                trainee.denoiser = add_model(
                    training.project, trainee.name, Denoiser.Source.TRAINED, result.model
                )
                trainee.save()
