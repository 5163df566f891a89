"""Computes and stores the metrics of a dataset's volumes, in regions and against a reference.

A measurement is deleted with its stimulus, region or reference, all of which are immutable. A
stored measurement is therefore current, and only the missing ones need to be computed.
"""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.urls import reverse

from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.modalities import PET
from inference.volumes.volume import Units, Volume
from studies.core.jobs.start import start_job
from studies.core.models import Job, User
from studies.datasets.arms import get_reference_arm
from studies.datasets.models import Case, Dataset, Region, Stimulus
from studies.datasets.regions import get_region_mask
from studies.datasets.store import VERSION, load_volume
from studies.experiments.models import Evaluation, Measurement


class PendingMeasurement(NamedTuple):
    case_id: UUID
    stimulus_id: UUID
    region_id: UUID | None
    reference_id: UUID | None


def get_pet_volumes(dataset: Dataset) -> QuerySet[Stimulus]:
    """Return the volumes that are PET or of unknown modality, and are not stale."""
    volumes = Stimulus.objects.filter(case__dataset=dataset, kind=Stimulus.Kind.VOLUME, stale=False)
    return volumes.filter(
        Q(units=PET.units) | Q(units=Units.ARBITRARY, case__modality__in=[PET.dicom_code, ""])
    )


def list_missing_measurements(
    dataset: Dataset, case: Case | None = None
) -> list[PendingMeasurement]:
    """Return the measurements of `dataset`, or of `case`, that are not stored, by stimulus id."""
    stimuli = get_pet_volumes(dataset).filter(**{"case": case} if case else {}).order_by()
    existing = Measurement.objects.filter(stimulus=OuterRef("pk"))
    in_regions = (
        stimuli.filter(case__regions__kind__in=[Region.Kind.LESION, Region.Kind.LIVER])
        .annotate(other=F("case__regions"))
        .exclude(Exists(existing.filter(region=OuterRef("other"))))
    )
    references = stimuli.filter(arm=get_reference_arm(dataset), case=OuterRef("case"))
    compared = (
        stimuli.annotate(other=Subquery(references.values("pk")))
        .filter(Q(other__isnull=False) & ~Q(other=F("pk")))
        .exclude(Exists(existing.filter(reference=OuterRef("other"))))
    )
    keys = "case", "pk", "other"
    pending = [
        PendingMeasurement(case, pk, other, None)
        for case, pk, other in in_regions.values_list(*keys)
    ]
    pending += [
        PendingMeasurement(case, pk, None, other) for case, pk, other in compared.values_list(*keys)
    ]
    return sorted(pending, key=lambda measurement: measurement.stimulus_id)


def measure_case(case: Case) -> None:
    """Compute and store the missing measurements of `case`, or why each cannot be computed."""
    load_cached_volume = lru_cache(maxsize=2)(load_volume)
    for pending in list_missing_measurements(case.dataset, case):
        _, stimulus_id, region_id, reference_id = pending
        row = Measurement(stimulus_id=stimulus_id, region_id=region_id, reference_id=reference_id)
        try:
            reference = load_cached_volume(row.reference) if row.reference else None
            row.values = compute_measurement_values(
                load_cached_volume(row.stimulus), row.region, reference
            )
        except InputError as error:
            row.problem = str(error)
        except (ObjectDoesNotExist, FileNotFoundError):
            if pending in list_missing_measurements(case.dataset, case):
                raise
            continue
        row.version = VERSION
        # Another worker may have stored it, or its stimulus may have been deleted.
        with suppress(IntegrityError), transaction.atomic():
            row.save()


def ensure_dataset_measured(dataset: Dataset, user: User | None) -> Job | None:
    """Return the job that computes the missing measurements, or None if none is missing.

    A new job is started unless there is an unfinished one. A failed or cancelled job is returned
    unchanged, so that the user can retry it.
    """
    if not list_missing_measurements(dataset):
        return None
    with transaction.atomic():
        evaluation = Evaluation.objects.select_for_update().get_or_create(dataset=dataset)[0]
        if not evaluation.job or evaluation.job.state == Job.State.DONE:
            evaluation.job = start_job(
                "experiments.measure_dataset",
                project=dataset.project,
                user=user,
                title=f"Measure {dataset}",
                arguments={"dataset_id": dataset.pk},
                link=reverse("experiments:evaluation", args=[dataset.pk]),
            )
            evaluation.save(update_fields=["job"])
    return evaluation.job


def measure_missing(dataset_id: str, report_progress: ProgressCallback) -> None:
    """Compute the missing measurements of the dataset `dataset_id`, if it still exists."""
    dataset = Dataset.objects.filter(pk=dataset_id).first()
    if dataset is None:
        return
    case_ids = {pending.case_id for pending in list_missing_measurements(dataset)}
    cases = [case for case in dataset.cases.all() if case.pk in case_ids]
    for done_count, case in enumerate(cases, 1):
        measure_case(case)
        report_progress(done_count, len(cases))


def compute_measurement_values(
    volume: Volume, region: Region | None, reference: Volume | None
) -> dict[str, float]:
    """Return the metrics of `volume` by key: in `region`, or else against `reference`."""
    from inference.metrics.scan import measure_scan

    if region is None:
        results = measure_scan(volume, reference=reference)
    elif region.kind == Region.Kind.LIVER:
        results = measure_scan(volume, liver_zyx=get_region_mask(region, volume))
    else:
        results = measure_scan(volume, lesions=[(region.name, get_region_mask(region, volume))])
    return {result.metric_key: result.value for result in results}
