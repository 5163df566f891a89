"""Selects the scans into which lesions can be inserted."""

from collections.abc import Sequence

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from inference.errors import InputError
from inference.volumes.volume import Units, Volume
from studies.datasets.models import Arm, Case, Dataset, Region, Stimulus
from studies.datasets.regions import get_region_mask
from studies.experiments.denoising import get_default_source_arm
from studies.experiments.measurements import get_pet_volumes

INSERTED_ORIGIN_PREFIX = "Synthetic"
"""The prefix of `Region.origin` for an inserted lesion."""


def get_suv_volumes(dataset: Dataset) -> QuerySet[Stimulus]:
    """Return the current volumes of `dataset` that are in SUV, ordered by case label."""
    return get_pet_volumes(dataset).filter(units=Units.SUV).order_by("case__label")


def get_suv_arms(dataset: Dataset) -> QuerySet[Arm]:
    """Return the arms of `dataset` that have a volume in SUV."""
    return dataset.arms.filter(pk__in=get_suv_volumes(dataset).values("arm"))


def select_scans(dataset: Dataset, arm: Arm | None) -> QuerySet[Stimulus]:
    """Return the SUV volumes of `arm`, which defaults to the baseline arm of `dataset`."""
    arm = arm or get_default_source_arm(dataset)
    if arm is None and get_suv_volumes(dataset).exists():
        raise InputError(f"The dataset {dataset} has no baseline arm. Choose the arm to use.")
    scans = get_suv_volumes(dataset).filter(arm=arm)
    if not scans.exists():
        raise InputError("Lesions need PET in SUV, and there is none in this arm or dataset.")
    return scans


def load_lesion_mask(case: Case, volume: Volume) -> NDArray[np.bool_]:
    """Return the union of the lesion regions of `case`, on the grid of `volume`."""
    mask = np.zeros(volume.voxels_zyx.shape, dtype=bool)
    for region in case.regions.filter(kind=Region.Kind.LESION):
        mask |= get_region_mask(region, volume)
    return mask


def lock_cases(cases: Sequence[Case]) -> None:
    """Block the deletion of `cases` until commit, or raise `InputError` if one was deleted."""
    rows = Case.objects.select_for_update(no_key=True).filter(pk__in=[case.pk for case in cases])
    if len(rows.order_by("pk")) < len(cases):
        raise InputError("A scan was deleted while the job was running.")
