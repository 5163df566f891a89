"""Refuses a DICOM series whose identifiers contradict its assigned case or arm."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from inference.errors import InputError
from inference.modalities import PET
from inference.volumes.dicom.index import DicomSeries
from inference.volumes.dicom.read import LoadedScan, read_scan
from inference.volumes.orientation import is_same_grid
from inference.volumes.volume import Units
from studies.datasets.importing.items import ImportItem
from studies.datasets.importing.match import CaseMatcher, CaseSlot
from studies.datasets.regions import get_case_grid


def reject_swapped_patient_ids(items: Sequence[ImportItem]) -> None:
    """Mark each series whose manifest case is the Patient ID of another series in `items`."""
    series = [item for item in items if item.origin.is_series]
    patients = {item.origin.subject for item in series}
    for item in series:
        if (set(item.origin.names) - {item.origin.subject}) & patients and not item.problem:
            item.problem = (
                "The manifest gives it a case that is the Patient ID of another patient's series "
                "in this import. Check the manifest for swapped rows."
            )


def reject_second_versions(matcher: CaseMatcher, items: Sequence[ImportItem]) -> None:
    """With no arm named, mark each new series that may be another version of a case's scan.

    A version has the same patient and modality, and the same frame of reference or study. CT and
    MR series that arrive together are exempt, since their phases and sequences share a frame.
    """
    series = [item for item in items if item.needs_case and item.origin.is_series]
    reimported = {
        slot for item in series for slot in matcher.by_source[item.origin.source].values()
    }
    pets, has_suv = defaultdict(list), cache(_has_suv)
    for item in series:
        if item.origin.modality == PET.dicom_code and not _is_held(item):
            pets[item.origin.subject].append(item)
    for item in series:
        origin = item.origin
        if matcher.by_source[origin.source].get(item.arm.casefold()):
            continue
        stored = [
            slot
            for slot in matcher.find_same_scan(origin)
            if item.arm.casefold() in slot.arms
            and (origin.modality == PET.dicom_code or slot not in reimported)
        ]
        if stored:
            item.problem = _format_second_version(stored[0], item.arm)
        elif item in pets[origin.subject] and any(
            other is not item
            and origin.is_same_scan(other.origin)
            and has_suv(item)
            and has_suv(other)
            for other in pets[origin.subject]
        ):
            item.problem = (
                "Another PET series in this import has the same patient and frame of reference or "
                "study. Give each version an arm, by folder or in a manifest, or name the arm "
                f"“{item.arm}” to make each series a case of its own."
            )


def require_new_acquisition(matcher: CaseMatcher, item: ImportItem, scan: LoadedScan) -> None:
    """Refuse a PET with new UIDs but the grid, weight, dose and times of an earlier import's."""
    if scan.pet is None:
        return
    compared = {"weight", "dose", "injected_s", "injected_clock_s", "series_s"}
    acquisition = scan.pet.model_dump(include=compared)
    for slot in matcher.by_subject[item.origin.subject]:
        if slot.case and str(slot.case.pk) in matcher.slots:
            stored = slot.case.stimuli.filter(arm__name=item.arm, pet__isnull=False)
            if any(
                pet and acquisition.items() <= pet["facts"].items()
                for pet in stored.values_list("pet", flat=True)
            ) and is_same_grid(scan.volume, get_case_grid(slot.case)):
                raise InputError(_format_second_version(slot, item.arm))


def _has_suv(item: ImportItem) -> bool:
    """Return whether the series can be read and converted to SUV."""
    try:
        return (
            isinstance(item.source, DicomSeries)
            and read_scan(item.source).volume.units == Units.SUV
        )
    except InputError:
        return False


def _is_held(item: ImportItem) -> bool:
    return isinstance(item.source, DicomSeries) and bool(item.source.hold_reason)


def _format_second_version(slot: CaseSlot, arm: str) -> str:
    return (
        f"It appears to be another version of the scan of case {slot.label}, whose arm {arm} is "
        f"filled. Import it again and name its arm: a new one to add it to that case, or “{arm}” "
        "to make it a case of its own."
    )
