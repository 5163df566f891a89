"""Removes what training runs hold of a case or arm that is being deleted."""

import shutil
from functools import partial
from typing import Any

from django.db import transaction

from inference.errors import InputError
from studies.datasets.models import Arm, Case
from studies.experiments.models import TrainingRun


def erase_training_data(instance: Arm | Case, **_: Any) -> None:
    """Erase the slices, measurements and checkpoints of each run that read `instance`.

    A `pre_delete` receiver, so deleting a dataset reaches it too. Slices do not record their
    case, so all of them go. The trained denoiser and the loss curves stay.
    """
    runs = TrainingRun.objects.filter(dataset=instance.dataset_id)
    for run in runs.select_for_update(no_key=True):
        if not instance.stimuli.filter(arm__in=run.arms["ids"]).exists():
            continue
        if run.job and run.job.is_active:
            raise InputError(f"The training run {run} is reading these images. Cancel it first.")
        run.measurements = [
            row
            for row in run.measurements
            if isinstance(instance, Case) and not _is_row_of_case(row, instance)
        ]
        run.sample, run.example, run.data_erased = [], "", True
        run.save(update_fields=["measurements", "sample", "example", "data_erased"])
        transaction.on_commit(partial(shutil.rmtree, run.checkpoint_directory, ignore_errors=True))


def _is_row_of_case(row: list[Any], case: Case) -> bool:
    """Return whether `row`, whose case column is "label, count level", measures `case`."""
    return f"{row[1]}, ".startswith(f"{case.label}, ")
