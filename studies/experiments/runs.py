"""Starts and runs the job that trains a PET denoiser on a dataset's arms or on simulations."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from django.db import transaction

from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_job_for_row
from studies.core.models import Project, User
from studies.datasets.models import Arm
from studies.experiments.denoisers import add_model, require_unused_name
from studies.experiments.models import Denoiser, TrainingRun
from studies.experiments.training_data import (
    check_training_arms,
    iter_complete_cases,
    iter_training_pairs,
)

if TYPE_CHECKING:
    from studies.reports.document import Section
    from training.pet.trainer import EpochProgress

Source = TrainingRun.Source
PAPER_SHARES = (0.2, 0.3, 0.4)


@transaction.atomic
def start_training(
    project: Project,
    user: User | None,
    *,
    name: str,
    source: str,
    recipe: str = "readroom",
    epochs: int | None = None,
    folds: int = 3,
    patients: int = 27,
    count_shares: Sequence[float] = PAPER_SHARES,
    inputs: Sequence[Arm] = (),
    target: Arm | None = None,
    durations_s: Sequence[float] = (),
) -> TrainingRun:
    """Validate the options, store the run, and start its job.

    `inputs` are the low-count arms, or the passes in scan order, which last `durations_s`.
    """
    from training.config import validate_config
    from training.pet.config import PetTrainingConfig

    config: dict[str, Any] = {"name": name, "folds": folds, "recipe": {"preset": recipe}}
    if epochs is not None:
        config["recipe"]["settings"] = {"epochs": epochs}
    run = TrainingRun(project=project, name=name, source=source)
    if source == Source.SIMULATION:
        config["simulation"] = {"patients": patients, "count_shares": count_shares}
        subject_count = patients
    else:
        arms = [*inputs, target] if source == Source.PAIRS and target else list(inputs)
        check_training_arms(
            project, source, arms, target, durations_s or [1] * len(inputs), count_shares
        )
        run.dataset = arms[0].dataset
        run.arms = {
            "ids": [str(arm.pk) for arm in arms],
            "durations_s": list(durations_s or [1] * len(inputs)),
            "count_shares": list(count_shares),
        }
        subject_count = len({case.subject_id for case, _ in iter_complete_cases(run)})
    run.config = validate_config(PetTrainingConfig, config).model_dump(mode="json")
    if subject_count < max(folds, 1):
        raise InputError(
            f"This needs at least {max(folds, 1)} subjects with PET in SUV in the chosen arms, "
            f"and there are {subject_count}."
        )
    require_unused_name(project, name)
    run.job = start_job_for_row(run, "experiments.train_denoiser", user, f"Train {name}")
    run.save()
    log_audit_event(user, "started training", run)
    return run


def execute_training_run(pk: str, report_progress: ProgressCallback) -> None:
    """Train the run `pk`, store its progress and measurements, and add its denoiser.

    Checkpoints stay on the worker's disk until success, so a repeated job there resumes from them.
    """
    from inference.denoising.engines import require_pytorch
    from training.config import validate_config
    from training.pet.config import PetTrainingConfig

    require_pytorch("Training")
    from studies.training_runs.pet import train_pet_denoiser

    run = TrainingRun.objects.get(pk=pk)
    if run.denoiser:
        return
    config = validate_config(PetTrainingConfig, run.config)
    TrainingRun.objects.filter(pk=pk).update(data_erased=False)  # it reads only what exists now
    scans = []
    for scan in iter_training_pairs(run, config):
        scans.append(scan)
        report_progress(0, 1)  # raises if the job was cancelled
    result = train_pet_denoiser(
        config,
        scans,
        run.checkpoint_directory,
        on_epoch=partial(_save_epoch, run),
        report_progress=report_progress,
        simulated=bool(run.dataset and run.dataset.simulated),
    )
    assert result
    with transaction.atomic():
        report_progress(1, 1)
        validation = result.cross_validation
        run.measurements = validation.rows
        run.example = validation.example.model_dump_json() if validation.example else ""
        run.denoiser = add_model(run.project, run.name, Denoiser.Source.TRAINED, result.model)
        run.save(update_fields=["measurements", "example", "denoiser"])
    shutil.rmtree(run.checkpoint_directory)


def build_run_sections(run: TrainingRun) -> list["Section"]:
    """Return the report sections for what `run` has stored so far."""
    from studies.reports.pet.slices import SliceComparison
    from studies.reports.pet.validation import ValidationReport
    from studies.training_runs import pet_report

    example = SliceComparison.model_validate_json(run.example) if run.example else None
    validation = ValidationReport(run.measurements, example)
    return pet_report.build_run_sections(dict(run.histories), validation, run.sample)


def _save_epoch(run: TrainingRun, progress: "EpochProgress") -> None:
    histories = dict(run.histories) | {progress.stage: list(map(asdict, progress.history))}
    run.histories = list(histories.items())
    sample = progress.sample.astype(float).round(3).tolist()
    unerased = TrainingRun.objects.filter(pk=run.pk, data_erased=False)
    if not unerased.update(histories=run.histories, sample=sample):
        # A cancelled job can finish its epoch after the deletion.
        shutil.rmtree(run.checkpoint_directory, ignore_errors=True)
        raise InputError("Images that this run read were deleted in the meantime.")
