"""Reads each planned series or file, and stores it as a stimulus, a CT or a held series."""

from functools import partial
from typing import Any

from django.db.models import Q

from inference.denoising.suv_validation import require_plausible_suv
from inference.errors import InputError
from inference.modalities import infer_dicom_code
from inference.volumes.archives import SourceFile
from inference.volumes.dicom.frames import NotAVolumeError
from inference.volumes.dicom.index import DicomSeries
from inference.volumes.dicom.read import LoadedScan, read_scan
from inference.volumes.files import read_volume
from inference.volumes.volume import Units, Volume
from studies.datasets.importing import names
from studies.datasets.importing.conflicts import require_new_acquisition
from studies.datasets.importing.items import ImportItem, ImportRole, infer_units
from studies.datasets.importing.match import BY_SERIES, CaseMatch, CaseSlot
from studies.datasets.importing.options import ImportOptions, ImportOutcome, ImportStatus
from studies.datasets.importing.persistence import (
    IMPORT_PROVENANCE,
    attach_ct,
    make_outcome,
    store_image,
    store_scan,
)
from studies.datasets.importing.plan import ImportPlan
from studies.datasets.importing.quarantine import hold_series
from studies.datasets.media_files import read_still
from studies.datasets.models import Case
from studies.datasets.store import STANDARD_ARM, store_still, store_video


class ImageImporter:
    def __init__(self, plan: ImportPlan, options: ImportOptions) -> None:
        self.plan, self.matcher, self.options = plan, plan.matcher, options

    def import_item(self, item: ImportItem) -> ImportOutcome:
        """Store `item` and return the outcome, or raise `InputError` if it is unusable."""
        source, match = item.source, item.match
        if isinstance(source, DicomSeries):
            if match and match.criterion == BY_SERIES and match.slot.case:
                return self._verify_repeated_series(item, source, match.slot.case)
            if source.hold_reason:
                return self._hold_series(item, source)
            scan = read_scan(source, self.options.time_frame)
            if self.plan.has_default_arm and match and not match.criterion:
                require_new_acquisition(self.matcher, item, scan)
        elif item.role in (ImportRole.STILL, ImportRole.VIDEO):
            return self._import_media_file(item, source)
        else:
            scan = _read_volume_file(
                source, Units.HU if item.role == ImportRole.CT else self.options.file_units
            )
        if item.role == ImportRole.CT:
            return attach_ct(self._find_ct_slots(item), item.origin, scan.volume)
        return store_scan(self.matcher, self._get_match(item), item.origin, item.arm, scan)

    def _get_match(self, item: ImportItem) -> CaseMatch:
        return item.match or self.matcher.claim_slot(item.origin, item.arm)

    def _import_media_file(self, item: ImportItem, file: SourceFile) -> ImportOutcome:
        fields: dict[str, Any] = {
            "provenance": IMPORT_PROVENANCE,
            "source_token": item.origin.source,
        }
        if item.role == ImportRole.VIDEO:
            store = partial(store_video, source=file.path, **fields)
        else:
            store = partial(store_still, pixels=read_still(file.path), **fields)
        return store_image(self.matcher, self._get_match(item), item.arm, store)

    def _verify_repeated_series(
        self, item: ImportItem, series: DicomSeries, case: Case
    ) -> ImportOutcome:
        """Raise `InputError` if an already stored series now has another shape."""
        stored = case.stimuli.filter(arm__name=item.arm).first()
        shape = read_scan(series, self.options.time_frame).volume.voxels_zyx.shape
        if stored and stored.geometry["shape_zyx"] != list(shape):
            raise InputError(
                f"Case {case} has this series with another number of slices. Delete the case to "
                "import this one."
            )
        return make_outcome(case, ImportStatus.PRESENT, f"Arm {item.arm}.")

    def _hold_series(self, item: ImportItem, series: DicomSeries) -> ImportOutcome:
        dataset, token = self.matcher.dataset, item.origin.source
        if dataset.held.filter(source_token=token).exists():
            return ImportOutcome(ImportStatus.HELD, "", series.hold_reason)
        if dataset.cases.filter(Q(ct_token=token) | Q(stimuli__source_token=token)).exists():
            return ImportOutcome(ImportStatus.PRESENT, "")
        try:
            scan = read_scan(series, self.options.time_frame)
        except NotAVolumeError:
            return hold_series(dataset, series, item.origin, item.arm or STANDARD_ARM, None)
        return hold_series(dataset, series, item.origin, item.arm, scan)

    def _find_ct_slots(self, item: ImportItem) -> list[CaseSlot]:
        matcher, origin = self.matcher, item.origin
        if self.options.case:
            slot = matcher.get_slot(self.options.case)
            if origin.frame and slot.origin.frame not in ("", origin.frame):
                raise InputError(f"It is not in the frame of reference of case {slot.label}.")
            if origin.is_series:
                matcher.require_same_patient(origin, slot)
            return [slot]
        if isinstance(item.source, DicomSeries):
            return matcher.find_in_frame(origin.subject, origin.frame)
        if candidates := names.get_image_case_names(item.path, ""):
            joined = (
                " ".join(reversed(candidates[:depth])) for depth in range(len(candidates), 0, -1)
            )
            slots = matcher.find_by_name(map(matcher.hash_name, joined))
        else:  # `CT.nii` beside `PET.nii`
            unnamed = (
                other
                for other in self.plan.items
                if not names.get_image_case_names(other.path, other.arm)
            )
            slots = [other.match.slot for other in unnamed if other.match]
        return slots if len(slots) == 1 else []


def _read_volume_file(file: SourceFile, units: Units | None) -> LoadedScan:
    volume, notes = read_volume(file.path), []
    voxels = volume.voxels_zyx
    if ((voxels == 0) | (voxels == voxels.max())).all():
        raise InputError(
            "It is blank, or a mask. A mask needs “mask”, “lesion” or “liver” in its name."
        )
    if units == Units.SUV:
        require_plausible_suv(volume)
    elif units is None:
        units = infer_units(volume, file.name.name)
        units_label = "no known units" if units == Units.ARBITRARY else units
        notes = [f"The file records no units; by its values it is taken to be in {units_label}."]
    return LoadedScan(Volume(voxels, volume.geometry, units), infer_dicom_code(units), notes=notes)
