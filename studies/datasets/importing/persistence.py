"""Stores a de-identified image in its case."""

from collections.abc import Callable
from typing import Any

import numpy as np

from inference.errors import InputError
from inference.modalities import CT
from inference.volumes.dicom.read import LoadedScan
from inference.volumes.orientation import compute_corner_indices, is_same_grid
from inference.volumes.suv.factors import apply_suv_correction
from inference.volumes.suv.facts import SuvCorrection, SuvUnavailableError
from inference.volumes.volume import Units, Volume
from studies.datasets.arrays import make_empty_volume
from studies.datasets.importing.match import (
    BY_PATIENT,
    CaseMatch,
    CaseMatcher,
    CaseSlot,
    ImageOrigin,
)
from studies.datasets.importing.options import ImportOutcome, ImportStatus
from studies.datasets.models import Arm, Case, Stimulus, Subject
from studies.datasets.regions import get_case_grid
from studies.datasets.store import get_or_create_arm, store_ct, store_volume

IMPORT_PROVENANCE = {"source": "import"}
_SEX_MISMATCH_NOTE = (
    "Its Patient ID is that of a patient of the other sex, and the two count as one subject. "
    "Patients of different hospitals need different IDs."
)


def store_image(
    matcher: CaseMatcher,
    match: CaseMatch,
    arm_name: str,
    store: Callable[[Case, Arm], Stimulus],
) -> ImportOutcome:
    """Call `store` with the matched case and arm, creating them if needed.

    If `store` raises `InputError`, the case and arm that were created here are deleted.
    """
    is_new, existing_arms = match.slot.case is None, list(matcher.dataset.arms.all())
    if is_new and any(arm.origin == Arm.Origin.SIMULATED for arm in existing_arms):
        raise InputError(
            "It matches no case, and this dataset holds simulated patients. Import it into "
            "another dataset, or name its case in a manifest."
        )
    arm = get_or_create_arm(
        matcher.dataset, arm_name, Arm.Origin.IMPORTED, assign_roles=matcher.has_single_arm
    )
    case = matcher.get_or_create_case(match.slot)
    existing = case.stimuli.filter(arm=arm).first()
    try:
        stimulus = store(case, arm)
    except InputError:
        if is_new:
            case.delete()
            match.slot.case = None
            Subject.objects.filter(pk=case.subject_id, cases=None).delete()
        if arm not in existing_arms:
            arm.delete()
        raise
    remarks = [f"Arm {arm}.", stimulus.suv_problem, *stimulus.provenance.get("notes", ())]
    status = ImportStatus.PRESENT if stimulus == existing else ImportStatus.ADDED
    return make_outcome(case, status, " ".join(filter(None, remarks)))


def make_outcome(case: Case, status: ImportStatus, detail: str) -> ImportOutcome:
    """Return an untitled outcome that links to `case`."""
    return ImportOutcome(status, "", detail, str(case.pk), case.label)


def store_scan(
    matcher: CaseMatcher, match: CaseMatch, origin: ImageOrigin, arm: str, scan: LoadedScan
) -> ImportOutcome:
    """Store `scan` in the matched case. A match by patient alone requires the same grid."""
    case = match.slot.case
    if (
        case
        and match.criterion == BY_PATIENT
        and not is_same_grid(scan.volume, get_case_grid(case))
    ):
        raise InputError(
            f"It is of the patient of case {case}, but of another study and on another grid. "
            "If it belongs to that case, say so in a manifest."
        )
    match.slot.origin.modality = match.slot.origin.modality or scan.modality
    return store_image(
        matcher, match, arm, lambda case, arm: _store_scan_volume(case, arm, origin, scan)
    )


def _store_scan_volume(case: Case, arm: Arm, origin: ImageOrigin, scan: LoadedScan) -> Stimulus:
    volume, fields = scan.volume, dict[str, Any](suv_problem=scan.suv_problem)
    if scan.pet:
        fields["pet"] = {
            "facts": scan.pet.model_dump(),
            "correction": {},
            "age_years": scan.age_years,
        }
        if case.correction:
            try:
                volume = apply_suv_correction(
                    volume, scan.pet, SuvCorrection(), SuvCorrection(**case.correction)
                )
                fields["pet"]["correction"], fields["suv_problem"] = case.correction, ""
            except SuvUnavailableError:
                fields["stale"] = volume.units == Units.SUV
    subject, notes = case.subject, scan.notes
    if {subject.sex, scan.sex} == {"F", "M"}:
        notes = [*notes, _SEX_MISMATCH_NOTE]
    provenance = IMPORT_PROVENANCE | {"vendor": scan.vendor, "notes": notes}
    stimulus = store_volume(case, arm, volume, provenance, source_token=origin.source, **fields)
    for field_name in ("sex", "age_years", "weight_kg", "height_m"):
        setattr(subject, field_name, getattr(subject, field_name) or getattr(scan, field_name))
    subject.save()
    if scan.pet and case.dose_bq is None:
        case.dose_bq = scan.pet.dose_bq
        case.save(update_fields=["dose_bq"])
    return stimulus


def attach_ct(slots: list[CaseSlot], origin: ImageOrigin, ct: Volume) -> ImportOutcome:
    """Store `ct` in each case of `slots`, unless the case's CT covers as much of its volume."""
    cases = [slot.case for slot in slots if slot.case and slot.case.modality != CT.dicom_code]
    if not cases:
        raise InputError("The PET that it goes with is not in the dataset.")
    if ct.units != Units.HU:
        raise InputError("It is not in Hounsfield units, so it cannot go with the PET.")
    outcome = None
    for case in cases:
        grid = get_case_grid(case)
        overlap = _compute_overlap(ct, grid)
        stored_overlap = (
            _compute_overlap(make_empty_volume(case.ct_geometry), grid) if case.ct_geometry else 0.0
        )
        if case.ct_token == origin.source:
            outcome = make_outcome(case, ImportStatus.PRESENT, "The case's CT.")
        elif overlap > 1.05 * stored_overlap:
            store_ct(case, ct, origin.source)
            outcome = make_outcome(case, ImportStatus.ADDED, "The case's CT.")
        elif overlap and outcome is None:
            outcome = make_outcome(
                case, ImportStatus.IGNORED, "The case has a CT that covers as much."
            )
    if outcome is None:
        raise InputError(f"It does not overlap case {cases[0]}.")
    return outcome


def _compute_overlap(ct: Volume, scan: Volume) -> float:
    """Return the overlap of the two bounding boxes, in voxels of `scan`."""
    indices = compute_corner_indices(scan, ct) + 0.5
    return float(np.ptp(np.clip(indices, 0, scan.voxels_zyx.shape[::-1]), axis=0).prod())
