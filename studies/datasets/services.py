"""Creates, renames and deletes datasets and their contents."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

from django.db import IntegrityError, transaction
from django.db.models import ProtectedError

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import Job, Project, User
from studies.datasets.importing.uploads import remove_upload
from studies.datasets.models import Arm, Case, Dataset, HeldSeries, Region, Subject
from studies.datasets.store import translate_protected_error


def get_unused_dataset_name(project: Project) -> str:
    """Return the first name "Dataset N" that `project` does not use."""
    used_names = set(project.datasets.values_list("name", flat=True))
    return next(name for number in count(1) if (name := f"Dataset {number}") not in used_names)


def create_dataset(
    project: Project, user: User | None, name: str = "", *, simulated: bool = False
) -> Dataset:
    """Create and log a dataset. An empty `name` becomes "Dataset N"."""
    dataset = Dataset(project=project, simulated=simulated)
    _save_with_name(dataset, name or get_unused_dataset_name(project))
    log_audit_event(user, "created dataset", dataset)
    return dataset


@transaction.atomic
def rename_dataset(dataset: Dataset, user: User, name: str) -> None:
    """Rename `dataset` and log it, or raise `InputError` if `name` is invalid or in use."""
    old_name = dataset.name
    _save_with_name(dataset, name)
    log_audit_event(user, "renamed dataset", dataset, before=old_name)


def _save_with_name(dataset: Dataset, name: str) -> None:
    dataset.name = " ".join(name.split())
    if not (0 < len(dataset.name) <= 150 and dataset.name.isprintable()):
        raise InputError("A dataset needs a name of up to 150 characters.")
    try:
        with transaction.atomic():
            dataset.save(update_fields=None if dataset._state.adding else ["name"])
    except IntegrityError:
        raise InputError("The project already has a dataset of that name.") from None


@transaction.atomic
def delete_object(target: Dataset | Case | Arm | Region | HeldSeries, user: User) -> None:
    """Delete `target`, its files, and any subject that is left without a case."""
    kind, subjects = target._meta.verbose_name, []
    if isinstance(target, Dataset):
        if target.imports.filter(job__state__in=Job.ACTIVE).exists():
            raise InputError("An import into this dataset is running. Cancel it first.")
        subjects = list(target.cases.values_list("subject", flat=True))
        for file_import in target.imports.all():
            transaction.on_commit(partial(remove_upload, file_import))
    elif isinstance(target, Case):
        subjects = [target.subject_id]
    log_audit_event(user, f"deleted {kind}", target)
    with translate_protected_error(f"The {kind} {target}"):
        target.delete()
    for subject in Subject.objects.filter(pk__in=subjects, cases=None):
        with suppress(ProtectedError):
            subject.delete()


@contextmanager
def open_dataset(project: Project, name: str) -> Iterator[Dataset]:
    """Yield the dataset `name`. One that is created here is deleted if it stays empty."""
    existing = project.datasets.filter(name=" ".join(name.split())).first()
    dataset = existing or create_dataset(project, None, name)
    try:
        yield dataset
    finally:
        if not (existing or dataset.cases.exists() or dataset.held.exists()):
            Dataset.objects.filter(pk=dataset.pk).delete()
