"""Functions that render trainings and comparisons share."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from django.conf import settings

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_job_for_row
from studies.core.models import User
from studies.datasets.models import Stimulus
from studies.scenes.models import Comparison, Experiment, Training


def set_volumes(experiment: Experiment, volumes: Sequence[Stimulus]) -> None:
    """Set the volumes and subjects of `experiment`. They must belong to its project."""
    if any(volume.case.dataset.project_id != experiment.project_id for volume in volumes):
        raise InputError("The volumes must all be of one project.")
    experiment.volumes = list(dict.fromkeys(str(volume.pk) for volume in volumes))
    experiment.subjects = sorted({str(volume.case.subject_id) for volume in volumes})
    experiment.simulated = any(volume.case.dataset.simulated for volume in volumes)


def get_volumes(experiment: Experiment) -> list[Stimulus]:
    """Return the volumes of `experiment`, in order. Raise `InputError` if one was deleted."""
    volumes_by_id = Stimulus.objects.select_related("case__dataset").in_bulk(experiment.volumes)
    if len(volumes_by_id) < len(experiment.volumes):
        raise InputError("One of its volumes was deleted in the meantime.")
    return [volumes_by_id[UUID(pk)] for pk in experiment.volumes]


def start_experiment(
    experiment: Training | Comparison, job_name: str, verb: str, user: User | None
) -> None:
    """Save `experiment`, and start the job `job_name` with a title that begins with `verb`."""
    experiment.job = start_job_for_row(experiment, job_name, user, f"{verb} {experiment}")
    experiment.save()
    log_audit_event(user, f"started render {experiment._meta.model_name}", experiment)


@contextmanager
def open_work_directory(experiment: Experiment) -> Iterator[Path]:
    """Yield a directory on the worker. It is removed only on success, so a job can resume."""
    work_directory = settings.HOME / "checkpoints" / str(experiment.pk)
    work_directory.mkdir(parents=True, exist_ok=True)
    yield work_directory
    shutil.rmtree(work_directory)
