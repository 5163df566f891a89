"""Trains one render denoiser on a training set, and exports it."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import distributed

from inference.denoising.model import ModelCard, OnnxModel
from inference.denoising.render import PICTURE
from inference.errors import InputError
from inference.modalities import Modality
from inference.networks.base import Network
from inference.rendering.frame import PLANES
from inference.volumes.volume import Units
from training.export import export_model
from training.loop import Epoch, Loss, is_first_process, train_network
from training.render.batches import RenderPatchSampler, compute_picture_loss, compute_radiance_loss
from training.render.config import ModelPlan
from training.render.plans import ProgressCallback, TrainingSetPlan
from training.render.recipes import RenderRecipe, build_range_test_settings
from training.render.training_set import save_array_atomically

HELD_OUT_SHARE = 0.15
VALIDATION_BATCHES = 8


class TrainingSet(NamedTuple):
    plan: TrainingSetPlan
    subjects: Sequence[Sequence[Path]]
    """The files of each subject, whose views are never on both sides of the split."""
    simulated: int = 0
    """The number of simulated subjects."""
    credit: str = ""

    def split_files(self) -> tuple[list[Path], list[Path]]:
        """Return the training files, and the validation files of the last 15% of the subjects."""
        if len(self.subjects) < 2:
            raise InputError("Training needs volumes of two subjects or more: one is held out.")
        held_out_count = max(round(HELD_OUT_SHARE * len(self.subjects)), 1)
        first, last = self.subjects[:-held_out_count], self.subjects[-held_out_count:]
        return [f for files in first for f in files], [f for files in last for f in files]


class TrainedModel(NamedTuple):
    model: OnnxModel
    history: list[Epoch]
    range_test: list[Epoch]


def train_render_model(
    plan: ModelPlan,
    data: TrainingSet,
    checkpoint_directory: Path,
    report: ProgressCallback,
    on_epoch: Callable[[list[Epoch]], None] | None = None,
) -> TrainedModel:
    """Train and export the model of `plan`, resuming from `checkpoint_directory`."""
    recipe, (files, held_out) = plan.recipe, data.split_files()
    recipe.check_training_set(data.plan)
    recipe.check_network()
    sampler = RenderPatchSampler(files, data.plan, recipe)
    validation_sampler = RenderPatchSampler(
        held_out, data.plan, recipe.model_copy(update={"augment": False})
    )
    rng = np.random.default_rng(recipe.settings.seed)
    validation = [validation_sampler(rng) for _ in range(VALIDATION_BATCHES)]
    loss = compute_radiance_loss if recipe.guided else compute_picture_loss
    names = "".join(file.name for file in files) + recipe.model_dump_json(exclude={"settings"})

    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    range_test_history: list[Epoch] = []
    if plan.range_test:
        # Cached: another device might select another rate, which the checkpoint would refuse.
        key = _hash_text(names + build_range_test_settings(recipe.settings).model_dump_json())
        if (cache_path := checkpoint_directory / f"rates-{key[:12]}.npy").exists():
            range_test_history = [
                Epoch(int(n), error, None, rate) for n, error, rate in np.load(cache_path).tolist()
            ]
        else:
            range_test_history = _run_range_test(recipe, sampler, loss, report)
            if is_first_process():
                save_array_atomically(
                    cache_path,
                    np.array([(e.number, e.loss, e.learning_rate) for e in range_test_history]),
                )
        # The rate of the lowest loss is on the edge of divergence: a tenth of it is safe.
        best = min(range_test_history, key=lambda epoch: epoch.loss).learning_rate
        rate = float(f"{best / 10:.1g}")
        settings = recipe.settings.model_copy(update={"learning_rate": rate})
        recipe = recipe.model_copy(update={"settings": settings})

    def report_epoch(_: Network, history: list[Epoch]) -> None:
        if on_epoch:
            on_epoch(history)
        report(len(history), recipe.settings.epochs)

    network, history = train_network(
        recipe.network,
        recipe.settings,
        sampler,
        loss,
        validation=validation,
        checkpoint=checkpoint_directory / f"{plan.name}.checkpoint",
        data_key=_hash_text(names),
        after_epoch=report_epoch,
    )
    planes = tuple(name for name, plane in PLANES.items() if plane.stop <= network.in_channels)
    card = ModelCard(
        name=plan.name,
        modality=Modality.RENDER,
        origin="Trained with Readroom",
        training_data=_describe_training_data(data, len(sampler)),
        simulated=data.simulated > 0,
        channels=planes if recipe.guided else PICTURE,
        units=Units.ARBITRARY,
        network=recipe.network,
        training={
            "recipe": recipe.model_dump(mode="json"),
            "set": data.plan.model_dump(mode="json"),
            "steps": len(history) * recipe.settings.steps_per_epoch,
        },
    )
    return TrainedModel(export_model(network, card), history, range_test_history)


def _run_range_test(
    recipe: RenderRecipe, sampler: RenderPatchSampler, loss: Loss, report: ProgressCallback
) -> list[Epoch]:
    range_test_history: list[list[Epoch]] = [[]]

    def record_epoch(_: Network, history: list[Epoch]) -> None:
        range_test_history[0] = history
        report(0, recipe.settings.epochs)

    with suppress(InputError):  # the highest rates are meant to diverge
        train_network(
            recipe.network,
            build_range_test_settings(recipe.settings),
            sampler,
            loss,
            after_epoch=record_epoch,
        )
    if distributed.is_initialized():  # only the first process receives `after_epoch` calls
        distributed.broadcast_object_list(range_test_history, src=0)
    return range_test_history[0]


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _describe_training_data(data: TrainingSet, tile_count: int) -> str:
    simulated = f" ({data.simulated} simulated)" if data.simulated else ""
    subjects = f"{len(data.subjects)} subjects{simulated}, the last 15% of them held out"
    return f"{tile_count} path-traced tiles from {subjects}. {data.credit}".strip()
