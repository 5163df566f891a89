"""The render training service, which `readroom train` and the training job both call."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from inference.denoising.engines import require_pytorch
from inference.denoising.model import OnnxModel
from inference.volumes.volume import Volume
from studies.training_runs.progress import StageOpener
from training.render.config import ModelPlan
from training.render.plans import TrainingSetPlan
from training.render.training_set import render_views

if TYPE_CHECKING:
    from training.loop import Epoch

EpochRecords = list[dict[str, Any]]
"""One dictionary for each epoch, with the fields of `training.loop.Epoch`."""


class TrainingVolume(NamedTuple):
    subject: Hashable
    """Volumes with equal subjects are never split between training and validation."""
    load: Callable[[], Volume]
    simulated: bool


class RenderTrainingResult(NamedTuple):
    model: OnnxModel
    history: EpochRecords
    range_test_history: EpochRecords


def train_render_denoisers(
    model_plans: Sequence[ModelPlan],
    set_plan: TrainingSetPlan,
    volumes: Sequence[TrainingVolume],
    *,
    set_directory: Path,
    checkpoint_directory: Path,
    open_stage: StageOpener,
    on_epoch: Callable[[int, EpochRecords], None] = lambda index, history: None,
    credit: str = "",
    distributed: bool = False,
) -> Iterator[RenderTrainingResult]:
    """Render a training set from `volumes`, and yield each of `model_plans` once it is trained.

    Each volume, then each model, is one stage. Both resume from what their directory holds.
    `on_epoch` receives the model's index and its history. With `distributed`, training joins the
    process group of `torchrun`, if there is one, and only its first process yields.
    """
    require_pytorch("Training")
    from training.loop import is_first_process, join_process_group
    from training.render.trainer import TrainingSet, train_render_model

    def report_epoch(index: int, history: list["Epoch"]) -> None:
        on_epoch(index, _to_records(history))

    for plan in model_plans:  # before rendering, which can take hours
        plan.recipe.check_network()
    files_by_subject: dict[Hashable, list[Path]] = defaultdict(list)
    for number, volume in enumerate(volumes, 1):
        with open_stage(f"Rendering volume {number}") as report_progress:
            files = render_views(volume.load(), set_plan, set_directory, report_progress)
        files_by_subject[volume.subject] += files
    simulated_count = len({volume.subject for volume in volumes if volume.simulated})
    data = TrainingSet(set_plan, list(files_by_subject.values()), simulated_count, credit)
    with join_process_group() if distributed else nullcontext():
        for index, plan in enumerate(model_plans):
            with open_stage(f"Training {plan.name}") as report_progress:
                model, history, range_test = train_render_model(
                    plan, data, checkpoint_directory, report_progress, partial(report_epoch, index)
                )
            if is_first_process():
                yield RenderTrainingResult(model, _to_records(history), _to_records(range_test))


def _to_records(history: Sequence["Epoch"]) -> EpochRecords:
    return [asdict(epoch) for epoch in history]
