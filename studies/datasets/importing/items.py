"""Classifies the contents of a source by role: volume, still, video, CT or mask."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePosixPath
from posixpath import commonpath

import numpy as np

from inference.denoising.suv_validation import require_plausible_suv
from inference.errors import InputError
from inference.volumes.archives import SourceFile
from inference.volumes.dicom.index import DicomSeries
from inference.volumes.files import read_volume
from inference.volumes.masks import is_label_map, is_mask_name
from inference.volumes.sources import SourceContents
from inference.volumes.volume import Units, Volume
from studies.datasets.importing.match import CaseMatch, ImageOrigin
from studies.datasets.importing.names import CT_NAME, MR_NAME, get_image_case_names
from studies.datasets.media_files import STILL_SUFFIXES, VIDEO_SUFFIXES


class ImportRole(StrEnum):
    """The roles in storage order. CTs and masks attach to images, so they come last."""

    VOLUME = "volume"
    STILL = "still"
    VIDEO = "video"
    CT = "CT"
    MASK = "mask"


@dataclass(eq=False)
class ImportItem:
    """One series or file of an import, with the arm and case that the plan gives it."""

    source: DicomSeries | SourceFile
    role: ImportRole
    path: PurePosixPath
    name_path: PurePosixPath | None = None
    """The part of `path` below its arm's directory."""
    arm: str = ""
    case_name: str = ""
    subject_name: str = ""
    origin: ImageOrigin = field(init=False)
    match: CaseMatch | None = None
    problem: str = ""

    @property
    def is_image(self) -> bool:
        return self.role not in (ImportRole.CT, ImportRole.MASK)

    @property
    def needs_case(self) -> bool:
        """Whether it needs a case. A localiser or capture must not occupy its scan's arm."""
        is_single_slice = (
            isinstance(self.source, DicomSeries) and self.source.positioned_slice_count < 2
        )
        return self.is_image and not self.problem and not is_single_slice

    @property
    def title(self) -> str:
        if isinstance(self.source, DicomSeries):
            return self.source.title
        return f"{self.role[0].upper()}{self.role[1:]} file"


def classify_items(
    contents: SourceContents, *, for_case: bool
) -> tuple[list[ImportItem], list[SourceFile]]:
    """Return the importable items and the ignored files.

    Stills and videos are ignored if there are scans, as on a patient's CD. With `for_case`, volume
    files are tested as masks and CT regardless of their names.
    """
    items = [
        ImportItem(
            series,
            ImportRole.MASK if series.is_region_set else ImportRole.VOLUME,
            _get_series_path(series),
        )
        for series in contents.series
    ]
    items += _classify_volume_files(contents.volumes, for_case)
    has_scans, ignored_files = bool(items), []
    for file in contents.other_files:
        suffix = file.name.suffix.lower()
        if has_scans or suffix not in STILL_SUFFIXES + VIDEO_SUFFIXES:
            ignored_files.append(file)
        else:
            items.append(
                ImportItem(
                    file,
                    ImportRole.STILL if suffix in STILL_SUFFIXES else ImportRole.VIDEO,
                    file.name,
                )
            )
    return items, ignored_files


def infer_units(volume: Volume, name: str) -> Units:
    """Return HU if `volume` contains air near -1000, SUV if plausible, else arbitrary units."""
    voxels = volume.voxels_zyx
    low, high = float(voxels.min()), float(voxels.max())
    if -3100 <= low <= -500 and high < 35_000 and np.mean(voxels[::2, ::4, ::4] < -50) > 0.02:
        return Units.HU
    sample = voxels[::2, ::2, ::2]
    if MR_NAME.search(name) or high <= 1 or (sample == np.rint(sample)).all():
        return Units.ARBITRARY
    try:
        require_plausible_suv(volume)
    except InputError:
        return Units.ARBITRARY
    return Units.SUV


def _get_series_path(series: DicomSeries) -> PurePosixPath:
    if len(series.files) == 1:
        return series.files[0].name
    return get_common_directory([file.name for file in series.files]) / "*"


def get_common_directory(paths: Sequence[PurePosixPath]) -> PurePosixPath:
    """Return the deepest directory that contains all `paths`."""
    return PurePosixPath(commonpath([str(path.parent) for path in paths] or ["."]))


def _classify_volume_files(files: list[SourceFile], for_case: bool) -> Iterator[ImportItem]:
    def get_group_key(file: SourceFile) -> tuple[object, ...]:
        return file.name.parent, *get_image_case_names(file.name, "")[:1]

    group_sizes = Counter(get_group_key(file) for file in files if not is_mask_name(file.name))
    for file in files:
        item = ImportItem(file, ImportRole.VOLUME, file.name)
        has_ct_name = CT_NAME.search("/".join(file.name.parts[-2:]))
        may_be_ct = for_case or has_ct_name or group_sizes[get_group_key(file)] > 1
        may_be_mask = for_case or is_mask_name(file.name)
        if may_be_mask or may_be_ct:
            with suppress(InputError):  # it is reported when the file is stored
                volume = read_volume(file.path)
                if may_be_mask and is_label_map(volume):
                    item.role = ImportRole.MASK
                elif may_be_ct and infer_units(volume, "") == Units.HU:
                    item.role = ImportRole.CT
        yield item
