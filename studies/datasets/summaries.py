"""Computes the summaries that the dataset and case pages show."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from django.db.models import Q, QuerySet

from inference.volumes.suv.factors import get_injection_parameters
from inference.volumes.suv.facts import SuvCorrection
from studies.core.models import Job
from studies.datasets.corrections import get_pet_facts
from studies.datasets.models import Dataset, Region, Stimulus
from studies.datasets.regions import get_region_mask
from studies.datasets.store import load_volume


class RegionValues(NamedTuple):
    region: Region
    mean: float
    maximum: float
    middle_mm: str
    """The region voxel nearest to its centroid, as "x,y,z" for the viewer's `at` parameter."""


def get_active_jobs(dataset: Dataset) -> list[Job]:
    """Return the queued and running jobs of `dataset`."""
    return list(_get_jobs(dataset).filter(state__in=Job.ACTIVE))


def get_stopped_job(dataset: Dataset) -> Job | None:
    """Return the latest job of `dataset` if it failed or was cancelled, else None."""
    job = _get_jobs(dataset).order_by("created_at").last()
    return job if job and job.state in (Job.State.FAILED, Job.State.CANCELLED) else None


def _get_jobs(dataset: Dataset) -> QuerySet[Job]:
    is_related = Q(link__contains=str(dataset.pk)) | Q(pk__in=dataset.imports.values("job"))
    return dataset.project.jobs.filter(is_related, batch=None)


def measure_regions(stimulus: Stimulus) -> Iterator[RegionValues]:
    """Yield the mean and maximum of `stimulus` in each region of its case."""
    regions = stimulus.case.regions.all()
    if not regions:
        return
    volume = load_volume(stimulus)
    for region in regions:
        mask = get_region_mask(region, volume)
        if mask.any():
            values, voxels = volume.voxels_zyx[mask], np.argwhere(mask)
            middle = voxels[np.abs(voxels - voxels.mean(axis=0)).sum(axis=1).argmin()]
            position = ",".join(f"{mm:.2f}" for mm in volume.geometry.to_patient_mm(middle[::-1]))
            yield RegionValues(region, float(values.mean()), float(values.max()), position)


def get_recorded_values(source: Stimulus) -> dict[str, float | None]:
    """Return the recorded SUV inputs, with the field names and units of `SuvCorrection`."""
    facts, _ = get_pet_facts(source)
    injection_values = get_injection_parameters(facts, SuvCorrection())
    return {
        "weight_kg": facts.weight_kg,
        "height_m": facts.height_m,
        "dose_mbq": injection_values["dose_bq"] and injection_values["dose_bq"] / 1e6,
        "uptake_min": injection_values["uptake_s"] and injection_values["uptake_s"] / 60,
        "half_life_s": injection_values["half_life_s"],
    }
