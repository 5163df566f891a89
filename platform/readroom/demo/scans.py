"""The demo's images: simulated PET, or the PET and CT in a directory that the user gives."""

import math
from pathlib import Path

import typer
from django.db import transaction

from inference.errors import InputError
from inference.volumes.volume import Units
from readroom.terminal import show_progress_bar
from studies.core.models import Project, User
from studies.datasets import services
from studies.datasets.importing.execution import import_path
from studies.datasets.models import Dataset, Stimulus
from studies.datasets.store import (
    STANDARD_ARM,
    get_or_create_arm,
    get_or_create_case,
    load_volume,
    store_volume,
)
from studies.experiments.simulation import add_simulated_case

PET_CASE_COUNT = 12
CT_CASE_COUNT = 3
IMPORTED_CT_NAME = "Your CT"


def prepare_pet_dataset(project: Project, user: User, source_directory: Path | None) -> Dataset:
    """Return a dataset of the PET in `source_directory`, or else of simulated patients."""
    imported = source_directory and _import_scans(project, user, source_directory)
    return imported or _simulate_scans(project, user)


def _get_or_create_dataset(
    project: Project, user: User, name: str, *, simulated: bool = False
) -> Dataset:
    existing = project.datasets.filter(name=name).first()
    return existing or services.create_dataset(project, user, name, simulated=simulated)


def _simulate_scans(project: Project, user: User) -> Dataset:
    dataset = _get_or_create_dataset(project, user, "Simulated PET", simulated=True)
    with show_progress_bar("Simulating PET scans") as report:
        for number in range(PET_CASE_COUNT):
            report(number, PET_CASE_COUNT)
            add_simulated_case(dataset, seed=number + 1)
    return dataset


def _import_scans(project: Project, user: User, source_directory: Path) -> Dataset | None:
    """Import the PET that is in SUV, and copy the largest CT volumes to a second dataset."""
    dataset = _get_or_create_dataset(project, user, "Your PET")
    with show_progress_bar("Importing") as report:
        import_path(dataset, source_directory, user, report_progress=report)
    volumes = Stimulus.objects.filter(case__dataset=dataset, kind=Stimulus.Kind.VOLUME)
    by_size = sorted(
        volumes.filter(units=Units.HU), key=lambda volume: -math.prod(volume.geometry["shape_zyx"])
    )
    cts, pets = by_size[:CT_CASE_COUNT], volumes.filter(units=Units.SUV)
    with transaction.atomic():
        if cts and not project.datasets.filter(name=IMPORTED_CT_NAME).exists():
            _copy_volumes(cts, _get_or_create_dataset(project, user, IMPORTED_CT_NAME))
        for case in dataset.cases.exclude(pk__in=pets.values("case")):
            services.delete_object(case, user)
    if not (pet_count := dataset.cases.count()):
        services.delete_object(dataset, user)
        if not cts:
            raise InputError(
                "The demo found neither PET in SUV nor CT there. `readroom inspect` says why."
            )
    typer.echo(
        f"Of your scans, the demo takes {pet_count} PET and {len(cts)} CT. "
        "`readroom inspect` lists them all."
    )
    return dataset if pet_count else None


def _copy_volumes(volumes: list[Stimulus], target: Dataset) -> None:
    for source in volumes:
        case = get_or_create_case(target, source.case.label, source.case.subject)
        case.modality = source.case.modality
        case.save(update_fields=["modality"])
        store_volume(
            case, get_or_create_arm(target, STANDARD_ARM), load_volume(source), source.provenance
        )
