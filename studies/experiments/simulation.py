"""Filling a dataset with simulated patients."""

from dataclasses import asdict

from django.db import transaction

from inference.errors import InputError
from inference.modalities import PET
from studies.core.jobs.start import start_batch
from studies.core.models import Job, Project, User
from studies.datasets.arms import set_arm_role
from studies.datasets.models import Arm, Case, Dataset, Region
from studies.datasets.regions import add_ellipsoid, add_region
from studies.datasets.services import create_dataset
from studies.datasets.store import (
    STANDARD_ARM,
    get_or_create_arm,
    get_or_create_case,
    store_ct,
    store_volume,
)

HIGH_COUNT_ARM = "High count"
COUNT_SHARE = 0.3
DEFAULT_LESION_COUNT, MAX_LESIONS, MAX_CASES = 3, 20, 500


def add_simulated_case(dataset: Dataset, seed: int, lesions: int = DEFAULT_LESION_COUNT) -> Case:
    """Add a patient with a standard and a high-count scan, a CT, lesions and a liver region."""
    from training.simulation.patient import simulate_patient

    if not dataset.simulated:
        raise InputError("Simulated patients go only into a dataset that is marked as simulated.")
    patient = simulate_patient(seed, count_share=COUNT_SHARE, lesions=lesions)
    case = get_or_create_case(dataset, _format_case_label(seed), **asdict(patient.habitus))
    case.modality, case.dose_bq = PET.dicom_code, patient.dose_bq
    case.save(update_fields=["modality", "dose_bq"])
    standard, high_count = _get_simulated_arms(dataset)
    scans = {standard: (patient.standard, COUNT_SHARE), high_count: (patient.high_count, 1)}
    for arm, (volume, share) in scans.items():
        provenance = {"simulated": True, "seed": seed, "count_share": share}
        store_volume(case, arm, volume, provenance)
    store_ct(case, patient.ct)
    for number, mask in enumerate(patient.lesion_masks, 1):
        add_region(case, f"Lesion {number}", Region.Kind.LESION, mask, "Simulated")
    add_ellipsoid(case, "Liver", Region.Kind.LIVER, patient.liver_centre_mm)
    return case


@transaction.atomic
def start_simulation(
    project: Project,
    user: User | None,
    name: str,
    cases: int,
    seed: int = 1,
    lesions: int = DEFAULT_LESION_COUNT,
) -> Job:
    """Add a dataset of the patients with seeds from `seed` on, one job for each."""
    if not 1 <= cases <= MAX_CASES:
        raise InputError(f"A simulated dataset has from 1 to {MAX_CASES} patients, not {cases}.")
    dataset = create_dataset(project, user, name, simulated=True)
    _get_simulated_arms(dataset)
    return start_batch(
        "experiments.simulate_case",
        project=project,
        user=user,
        title=f"Simulate {dataset}",
        parts={
            _format_case_label(n): {"dataset_id": dataset.pk, "seed": n, "lesions": lesions}
            for n in range(seed, seed + cases)
        },
        link=dataset.get_absolute_url(),
    )


def simulate_case(dataset_id: str, seed: int, lesions: int) -> None:
    """Add the patient with `seed` to the dataset, or raise `InputError` if it was deleted."""
    dataset = Dataset.objects.filter(pk=dataset_id).first()
    if dataset is None:
        raise InputError("The dataset was deleted in the meantime.")
    add_simulated_case(dataset, seed, lesions)


@transaction.atomic
def _get_simulated_arms(dataset: Dataset) -> tuple[Arm, Arm]:
    """Return the standard and high-count arms, which start as the baseline and the reference."""
    is_new = not dataset.arms.exists()
    standard, high_count = (
        get_or_create_arm(dataset, name, Arm.Origin.SIMULATED)
        for name in (STANDARD_ARM, HIGH_COUNT_ARM)
    )
    if is_new:
        set_arm_role(dataset, "reference", high_count, None)
    return standard, high_count


def _format_case_label(seed: int) -> str:
    return f"Phantom {seed:03}"
