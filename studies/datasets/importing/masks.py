"""Finds the case of a mask, SEG or RTSTRUCT, and adds its regions."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import PurePosixPath

import numpy as np

from inference.errors import InputError
from inference.volumes.dicom.index import DICOM_MODALITY_LABELS, DicomSeries
from inference.volumes.dicom.regions import Mask, Rasterizer, RegionSet, read_region_set
from inference.volumes.files import read_volume
from inference.volumes.masks import resample_mask, split_labels
from inference.volumes.orientation import is_same_grid
from inference.volumes.privacy import filter_region_name
from inference.volumes.volume import Volume
from studies.datasets.arrays import make_empty_volume
from studies.datasets.importing import names
from studies.datasets.importing.items import ImportItem, ImportRole
from studies.datasets.importing.match import CaseSlot
from studies.datasets.importing.options import ImportOptions, ImportOutcome, ImportStatus
from studies.datasets.importing.persistence import make_outcome
from studies.datasets.importing.plan import ImportPlan
from studies.datasets.models import Case, Region
from studies.datasets.regions import (
    add_region,
    find_placed_liver,
    get_case_grid,
    get_region_mask,
    infer_region_kind,
)

NO_MATCHING_CASE_MESSAGE = (
    "No case matches it. Import its scan first, or add it on the case's own page."
)


class MaskImporter:
    def __init__(self, plan: ImportPlan, options: ImportOptions) -> None:
        self.plan, self.matcher, self.options = plan, plan.matcher, options

    def import_item(self, item: ImportItem) -> Iterator[ImportOutcome]:
        """Add the regions of `item` to their cases, and yield one outcome for each."""
        if isinstance(item.source, DicomSeries):
            if self.options.case:
                self.matcher.require_same_patient(
                    item.origin, self.matcher.get_slot(self.options.case)
                )
            yield from self._import_dicom_regions(item.source)
            return
        labels = read_volume(item.source.path)
        parts = list(split_labels(labels))
        allowed_name = filter_region_name(names.get_stem(item.path)) or filter_region_name(
            item.path.parent.name
        )
        name = allowed_name if allowed_name.lower() not in ("", "pet", "ct") else ""
        kind = self.options.region_kind or (infer_region_kind(name) if name else Region.Kind.LESION)
        if len(parts) > 1 and kind == Region.Kind.LIVER:
            kind = Region.Kind.OTHER  # it is unknown which label is the liver
        name = name.capitalize() if name.islower() else name or kind.capitalize()
        for case in self._find_cases_for_file(item, labels):
            for label, mask in parts:
                numbered = f"{name} {label}" if len(parts) > 1 else name
                yield _import_region(
                    case, numbered, kind, partial(resample_mask, mask), "Mask file"
                )

    def is_drawn_on_other_series(self, item: ImportItem) -> bool:
        """Return whether `item` refers to a series that is not a stimulus, such as a CT."""
        if not isinstance(item.source, DicomSeries):
            return False
        try:
            return not self._find_referenced_cases(
                item.source, read_region_set(item.source.files[0])
            )
        except InputError:
            return False

    def _find_referenced_cases(self, series: DicomSeries, region_set: RegionSet) -> list[Case]:
        source = self.matcher.hash_series(series.identity.patient, region_set.referenced_series_uid)
        return _get_cases([*self.matcher.by_source[source].values()])

    def _import_dicom_regions(self, series: DicomSeries) -> Iterator[ImportOutcome]:
        patient = self.matcher.hash_name(series.identity.patient)
        for file in series.files:
            region_set = read_region_set(file)
            frame = self.matcher.hash_uid(region_set.frame_of_reference)
            cases = self._find_referenced_cases(series, region_set) or _get_cases(
                self.matcher.find_in_frame(patient, frame)
            )
            for case in self._selected_cases:
                if case not in cases and frame and case.frame_token not in ("", frame):
                    raise InputError(f"It was drawn on another scan than case {case}.")
            if not (cases := self._selected_cases or cases):
                raise InputError(NO_MATCHING_CASE_MESSAGE)
            for case in cases:
                for number, (text, rasterize) in enumerate(region_set.regions, 1):
                    name = filter_region_name(text) or f"Region {number}"
                    kind = self.options.region_kind or infer_region_kind(name)
                    yield _import_region(
                        case, name, kind, rasterize, DICOM_MODALITY_LABELS[series.modality]
                    )

    @cached_property
    def _selected_cases(self) -> list[Case]:
        return _get_cases([self.matcher.get_slot(self.options.case)]) if self.options.case else []

    @cached_property
    def _scans_by_directory(self) -> dict[PurePosixPath, dict[CaseSlot, ImportItem]]:
        """The scans of this import, whether stored or refused, by their case directory."""
        scans: dict[PurePosixPath, dict[CaseSlot, ImportItem]] = defaultdict(dict)
        for item in self.plan.items:
            if item.match and item.role == ImportRole.VOLUME:
                directory = names.get_case_directory(item.path)
                scans[directory][item.match.slot] = item
                if isinstance(item.source, DicomSeries):  # masks are in the parent directory
                    scans[names.get_case_directory(directory)][item.match.slot] = item
        return scans

    def _find_cases_for_file(self, item: ImportItem, labels: Volume) -> list[Case]:
        if self._selected_cases:
            return self._selected_cases
        if item.case_name:  # a manifest gives it
            cases = _get_cases(self.matcher.find_by_name([self.matcher.hash_name(item.case_name)]))
            if len(cases) != 1:
                raise InputError(f"The manifest gives it a name that {len(cases)} cases have.")
            return cases
        named = self.matcher.find_by_name(
            map(self.matcher.hash_name, names.get_mask_case_names(item.path))
        )
        sibling_scans = self._scans_by_directory[names.get_case_directory(item.path)]
        if len(sibling_scans) == 1:
            # The directory has one scan: match by grid, unless the names contradict that.
            (scan,) = sibling_scans.values()
            unnamed = isinstance(scan.source, DicomSeries) or names.is_named_by_directory(
                scan.path, scan.arm
            )
            sibling_cases = _filter_same_grid(_get_cases([*sibling_scans]), labels)
            if sibling_cases and (not names.has_case_name(item.path) or (unnamed and not named)):
                return sibling_cases
        cases = _get_cases([slot for slot in named if slot in sibling_scans] or named)
        if len(cases) > 1:
            cases = _filter_same_grid(cases, labels)
        if len(cases) != 1:
            raise InputError(NO_MATCHING_CASE_MESSAGE)
        return cases


def _get_cases(slots: list[CaseSlot]) -> list[Case]:
    return list(dict.fromkeys(slot.case for slot in slots if slot.case))


def _filter_same_grid(cases: list[Case], labels: Volume) -> list[Case]:
    return [
        case
        for case in cases
        if is_same_grid(labels, get_case_grid(case))
        or (case.ct_geometry and is_same_grid(labels, make_empty_volume(case.ct_geometry)))
    ]


def _import_region(
    case: Case, name: str, kind: str, rasterize: Rasterizer, origin: str
) -> ImportOutcome:
    existing, grid, remark = list(case.regions.all()), get_case_grid(case), ""
    try:
        mask = rasterize(grid)
        if kind == Region.Kind.LESION and (
            duplicate := _find_duplicate_lesion(existing, mask, grid)
        ):
            kind = Region.Kind.OTHER
            remark = f" It outlines {duplicate.name} again, so it is no lesion of its own."
        elif kind == Region.Kind.LIVER and (liver := find_placed_liver(case)):
            kind = Region.Kind.OTHER
            remark = f" The case's liver region is {liver.name}, so this one has the kind “other”."
        region = add_region(case, name, kind, mask, origin)
    except InputError as error:
        return make_outcome(case, ImportStatus.UNUSABLE, f"{name}: {error}")
    if region in existing:
        return make_outcome(case, ImportStatus.PRESENT, f"{region.name}.")
    return make_outcome(
        case, ImportStatus.ADDED, f"{region.name}, {region.volume_ml:.1f} ml.{remark}"
    )


def _find_duplicate_lesion(regions: list[Region], mask: Mask, grid: Volume) -> Region | None:
    """Return a lesion with a Dice overlap of at least 0.5, such as one drawn on PET and CT."""
    count = np.count_nonzero(mask)
    for region in regions:
        if region.kind == Region.Kind.LESION and count / 3 <= region.voxel_count <= 3 * count:
            overlap_count = np.count_nonzero(mask & get_region_mask(region, grid))
            if 4 * overlap_count >= count + region.voxel_count:
                return region
    return None
