"""Matching the liver noise of one arm, by thinning the counts of another."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inference.errors import InputError
from inference.metrics.registry import NSTD
from studies.core.models import Job, User
from studies.datasets.models import Arm, Dataset
from studies.experiments.liver_proposals import get_cases_without_liver
from studies.experiments.measurement_tables import iter_measurement_rows
from studies.experiments.measurements import ensure_dataset_measured

if TYPE_CHECKING:
    from studies.training_runs.pet_report import CountLevelReport


@dataclass(frozen=True)
class ArmMatchResult:
    match: "CountLevelReport | None"
    jobs: list[Job]
    cases_without_liver: dict[Dataset, int]


def match_arms(clinical: Arm, full_count: Arm, user: User) -> ArmMatchResult:
    """Match count levels from the stored measurements, and start jobs for the missing ones."""
    from studies.training_runs.pet_report import CountLevelReport

    if clinical.dataset.project_id != full_count.dataset.project_id:
        raise InputError("The two arms must be of one project.")
    if denoised_arm := next(
        (arm for arm in (clinical, full_count) if arm.origin == Arm.Origin.DENOISED), None
    ):
        raise InputError(
            f"A denoiser made the arm {denoised_arm}, so its noise tells no count level."
        )
    datasets = dict.fromkeys([clinical.dataset, full_count.dataset])
    jobs = [job for dataset in datasets if (job := ensure_dataset_measured(dataset, user))]
    missing_liver_counts = {
        dataset: count
        for dataset in datasets
        if (count := get_cases_without_liver(dataset).count())
    }
    noise = {dataset: _get_liver_noise(dataset) for dataset in datasets}
    clinical_nstd, training = noise[clinical.dataset].get(clinical.name), noise[full_count.dataset]
    if not clinical_nstd or full_count.name not in training:
        return ArmMatchResult(None, jobs, missing_liver_counts)
    return ArmMatchResult(
        CountLevelReport.from_noise(clinical_nstd, training, full_count.name),
        jobs,
        missing_liver_counts,
    )


def _get_liver_noise(dataset: Dataset) -> dict[str, list[float]]:
    """Return the liver NSTD values of each arm that is not denoised, keyed by arm name."""
    denoised = set(dataset.arms.filter(origin=Arm.Origin.DENOISED).values_list("name", flat=True))
    noise = defaultdict(list)
    for *_, arm, _, measure, value in iter_measurement_rows(dataset):
        if measure == NSTD.key and arm not in denoised:
            noise[arm].append(value)
    return noise
