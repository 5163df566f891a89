"""Stores a check's worst cases as a dataset of crops, so that the viewer can open each."""

from collections.abc import Mapping, Sequence

from inference.lesions.results import WorstCase
from inference.lesions.worst_cases import CroppedWorstCase, compute_window
from inference.modalities import PET
from inference.volumes.volume import Volume
from studies.datasets import services, store
from studies.datasets.models import Arm, Case, Dataset
from studies.fidelity.models import CaseCopy, FidelityCheck


def format_case_label(index: int, scan_name: str) -> str:
    """Return the label of the gallery's case at `index`, truncated to fit `Case.label`."""
    return f"Worst {index + 1} in {scan_name}"[:100]


def store_gallery(
    check: FidelityCheck, items: Sequence[CroppedWorstCase], source_cases: Mapping[str, Case]
) -> Dataset | None:
    """Return a new dataset of `items`, if any. `source_cases` maps each scan's name to its case."""
    if not items:
        return None
    name = f"Worst cases of {check.denoiser_name} ({check.pk.hex[:6]})"
    dataset = services.create_dataset(
        check.dataset.project, None, name, simulated=check.dataset.simulated
    )
    for index, (worst_case, crops) in enumerate(items):
        source = source_cases[worst_case.scan]
        case = store.get_or_create_case(
            dataset, format_case_label(index, worst_case.scan), source.subject
        )
        case.modality = PET.dicom_code
        case.save()
        CaseCopy.objects.create(source=source, case=case)
        for arm_name, crop in crops.items():
            arm = store.get_or_create_arm(dataset, arm_name[:100].strip(), Arm.Origin.INSERTED)
            store.store_volume(case, arm, crop, {"finding": worst_case.text})
    return dataset


def list_worst_cases(check: FidelityCheck) -> list[tuple[WorstCase, Case]]:
    """Return the worst cases of `check` whose crops still exist, each with a display window."""
    cases = {case.label: case for case in check.gallery.cases.all()} if check.gallery else {}
    stored = map(WorstCase.model_validate, (check.assessment or {}).get("gallery", []))
    pairs = [
        (worst_case, case)
        for index, worst_case in enumerate(stored)
        if (case := cases.get(format_case_label(index, worst_case.scan))) and case.stimuli.exists()
    ]
    for worst_case, case in pairs:
        if worst_case.window_suv is None:
            worst_case.window_suv = compute_window(load_crops(case).values(), worst_case.centre_mm)
    return pairs


def load_crops(case: Case) -> dict[str, Volume]:
    """Return the volumes of a gallery's `case`, by arm name in display order."""
    stimuli = case.stimuli.select_related("arm").order_by("arm__created_at")
    return {stimulus.arm.name: store.load_volume(stimulus) for stimulus in stimuli}
