"""Groups DICOM files into series by their headers, regardless of file and directory names."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from pydicom import uid

from inference.errors import InputError
from inference.volumes.archives import SourceFile
from inference.volumes.dicom.header import DAMAGED_FILE_MESSAGE, DicomHeader, HeaderReader
from inference.volumes.dicom.tags import DicomTags

DICOM_MODALITY_LABELS = {
    "PT": "PET", "CT": "CT", "MR": "MR", "NM": "Nuclear medicine", "US": "Ultrasound",
    "CR": "Radiograph", "DX": "Radiograph", "MG": "Mammogram", "XA": "Angiogram",
    "SEG": "Segmentation", "RTSTRUCT": "Structure set", "RTDOSE": "Dose", "RTPLAN": "Plan",
    "SR": "Report", "PR": "Presentation state", "REG": "Registration", "OT": "Other",
}  # fmt: skip
_NAC = re.compile(r"(?<![a-z])(nac|no[n]?[ _-]?ac|uncorrected)(?![a-z])", re.IGNORECASE)
_PLACEHOLDER_PATIENT = re.compile(
    r"(?:anon(?:ym(?:ous|i[sz]ed)?)?|de-?identified|removed|unknown|none|patient|name|id|[\W_])*+",
    re.IGNORECASE,
)
"""Placeholder IDs and names that anonymisers write. Each such study counts as one patient."""
_AFTER_IMAGE_TAGS = 0x00290000
_ELEMENT_BYTES = 200
_HEADER_CACHE_BYTES = 12_000_000
"""The memory limit for cached headers. Headers beyond it are parsed a second time."""


@dataclass(frozen=True)
class SeriesIdentity:
    """The original identifiers, which are never stored: see `inference.volumes.privacy`."""

    patient: str
    study: str
    series: str
    frame_of_reference: str = field(compare=False)


@dataclass
class DicomSeries:
    """The files of one series, and what their headers show without decoding any pixels."""

    identity: SeriesIdentity
    modality: str
    number: int | None
    description: str
    uncorrected: bool
    """Whether it is a PET series that declares no attenuation correction."""
    hold_reason: str = ""
    has_damaged_sibling: bool = False
    """Whether its directory holds a DICOM file that is too damaged to assign to a series."""
    positioned_slice_count: int = 0
    """The number of slices that have a position. A volume needs at least two."""
    files: list[SourceFile] = field(default_factory=list)
    cached_headers: dict[SourceFile, DicomHeader] = field(default_factory=dict, repr=False)

    def read_headers(self) -> list[DicomHeader]:
        """Return the header of each file, and empty the header cache."""
        cached, self.cached_headers, reader = self.cached_headers, {}, HeaderReader()
        return [cached.get(file) or reader.read(file) for file in self.files]

    @property
    def is_region_set(self) -> bool:
        return self.modality in ("SEG", "RTSTRUCT")

    @property
    def title(self) -> str:
        """A description of the series that contains none of its free text."""
        number = f" {self.number}" if self.number is not None and abs(self.number) < 1e4 else ""
        label, count = DICOM_MODALITY_LABELS[self.modality], len(self.files)
        return f"{label} series{number} ({count} file{'s' * (count != 1)})"


def find_series(
    files: Iterable[SourceFile], on_file: Callable[[], None] = lambda: None
) -> tuple[list[DicomSeries], list[SourceFile]]:
    """Return the series in `files`, and the files that belong to none.

    DICOMDIR files are in neither list. `on_file` is called before each file is read.
    """
    series_by_identity: dict[SeriesIdentity, DicomSeries] = {}
    other_files, reader, cache_bytes_left = [], HeaderReader(), _HEADER_CACHE_BYTES
    for file in files:
        on_file()
        full_header = None
        if cache_bytes_left > 0:
            with suppress(Exception):  # reading the series raises the error later
                full_header = reader.read(file)
        try:
            if _is_dicomdir(header := full_header or reader.read(file, stop_tag=_AFTER_IMAGE_TAGS)):
                continue
            if (identity := _get_identity(header)) not in series_by_identity:
                series_by_identity[identity] = _create_series(identity, header)
            series = series_by_identity[identity]
            series.positioned_slice_count += _count_positioned_slices(header)
            series.hold_reason = series.hold_reason or _get_hold_reason(header)
        except Exception:  # pydicom raises many kinds of error for a damaged file
            other_files.append(file)
            continue
        series.files.append(file)
        if full_header and full_header.has_pixels:
            series.cached_headers[file] = full_header
            cache_bytes_left -= full_header.pixels.start + _ELEMENT_BYTES * len(
                full_header.layers[0].by_tag
            )
    return list(series_by_identity.values()), other_files


def _is_dicomdir(header: DicomHeader) -> bool:
    kind = header.meta.get_text("MediaStorageSOPClassUID")
    return kind == uid.MediaStorageDirectoryStorage or "DirectoryRecordSequence" in header


def _get_identity(tags: DicomTags) -> SeriesIdentity:
    series, study = tags.get_text("SeriesInstanceUID"), tags.get_text("StudyInstanceUID")
    if not series or ("Image Storage" in _get_sop_class_name(tags) and "Rows" not in tags):
        raise InputError(DAMAGED_FILE_MESSAGE)
    names = tags.get_text("PatientID"), tags.get_text("PatientName").strip("^= ")
    patient = next(
        (name for name in names if not _PLACEHOLDER_PATIENT.fullmatch(name)), study or series
    )
    return SeriesIdentity(patient, study, series, tags.get_text("FrameOfReferenceUID"))


def _get_sop_class_name(tags: DicomTags) -> str:
    return _lookup_uid_name(tags.get_text("SOPClassUID"))


@lru_cache(100)
def _lookup_uid_name(sop_class: str) -> str:
    return uid.UID(sop_class).name


def _create_series(identity: SeriesIdentity, tags: DicomTags) -> DicomSeries:
    modality, number, name = (
        tags.get_code("Modality"),
        tags.get_number("SeriesNumber"),
        _get_sop_class_name(tags),
    )
    if "Positron" in name or "PET Image" in name:
        modality = "PT"
    description, corrections = (
        tags.get_text("SeriesDescription"),
        tags.get_code("CorrectedImage") or "ATTN",
    )
    return DicomSeries(
        identity,
        modality if modality in DICOM_MODALITY_LABELS else "OT",
        None if number is None else int(number),
        description,
        modality == "PT" and bool(_NAC.search(description) or "ATTN" not in corrections),
    )


def _count_positioned_slices(tags: DicomTags) -> int:
    if "LOCALIZER" in tags.get_code("ImageType"):
        return 0
    has_position = tags.get_text("ImagePositionPatient") or tags.get_text(
        "DimensionOrganizationType"
    )
    enhanced = "Enhanced" in _get_sop_class_name(tags)
    return int(tags.get_number("NumberOfFrames") or 1) if has_position or enhanced else 0


def _get_hold_reason(tags: DicomTags) -> str:
    if tags.get_code("BurnedInAnnotation") == "YES":
        return "It declares text burned into its pixels."
    if "Secondary Capture" in _get_sop_class_name(tags):
        return "It is a secondary capture, which may show a patient's name."
    return ""
