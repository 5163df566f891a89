"""Proposes a liver region for each case of a dataset that has none."""

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.volumes.regions import make_ellipsoid_mask
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_job
from studies.core.models import Job, User
from studies.datasets.models import Case, Dataset, Region
from studies.datasets.regions import PROPOSED, add_region
from studies.datasets.store import load_volume
from studies.experiments.measurements import get_pet_volumes, measure_case


def get_cases_without_liver(dataset: Dataset) -> QuerySet[Case]:
    """Return the cases of `dataset` that have a PET volume but no liver region."""
    cases = dataset.cases.filter(pk__in=get_pet_volumes(dataset).values("case"))
    return cases.exclude(regions__kind=Region.Kind.LIVER)


@transaction.atomic
def start_liver_proposal(dataset: Dataset, user: User) -> Job:
    """Start the job that proposes liver regions, or raise `InputError` if no case needs one."""
    if not get_cases_without_liver(dataset).exists():
        raise InputError("Every PET case of this dataset has a liver region already.")
    log_audit_event(user, "asked for liver regions", dataset)
    return start_job(
        "experiments.propose_livers",
        project=dataset.project,
        user=user,
        title=f"Propose liver regions in {dataset}",
        arguments={"dataset_id": dataset.pk},
        link=reverse("experiments:evaluation", args=[dataset.pk]),
    )


def propose_missing_livers(
    dataset_id: str, report_progress: ProgressCallback
) -> dict[str, list[str]]:
    """Add and measure the missing liver regions. Return the labels of the cases without one."""
    dataset = Dataset.objects.filter(pk=dataset_id).first()
    cases, not_found = list(get_cases_without_liver(dataset)) if dataset else [], []
    for done_count, case in enumerate(cases, 1):
        if add_proposed_liver(case):
            measure_case(case)
        else:
            not_found.append(case.label)
        report_progress(done_count, len(cases))
    return {"not_found": not_found}


def add_proposed_liver(case: Case) -> bool:
    """Add a liver region to `case`, found in its baseline PET. Return whether one was found."""
    from inference.metrics.liver import propose_liver

    pets = get_pet_volumes(case.dataset).filter(case=case).order_by("arm__created_at")
    pet = pets.filter(arm__baseline_of__isnull=False).first() or pets.first()
    if not (pet and (centre_mm := propose_liver(volume := load_volume(pet)))):
        return False
    add_region(case, "Liver", Region.Kind.LIVER, make_ellipsoid_mask(volume, centre_mm), PROPOSED)
    return True
