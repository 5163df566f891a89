"""Represents a slice uniformly, whether it is a single-frame file or part of an enhanced one."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.datadict import keyword_for_tag
from pydicom.pixels import pixel_array

from inference.errors import InputError
from inference.volumes.dicom.header import PIXEL_DATA, DicomHeader
from inference.volumes.dicom.tags import DicomTags, merge_tags
from inference.volumes.limits import check_voxel_count

_NATIVE_SYNTAXES = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_UNRELATED_MACROS = {"DerivationImageSequence", "ReferencedImageSequence"}


class NotAVolumeError(InputError):
    """The series is intact, but is a localiser, a capture, a report or other non-volume."""


class DicomFrame(DicomTags):
    """One slice. Its tags are looked up in the functional group `macros`, then in `header`."""

    def __init__(self, header: DicomHeader, index: int = 0, *macros: DicomTags) -> None:
        super().__init__(*merge_tags(*macros, header).layers)
        self.header, self.index, self.enhanced = header, index, bool(macros)
        self.shape = int(header.get_text("Rows")), int(header.get_text("Columns"))
        self.position = self.get_numbers("ImagePositionPatient")
        self.orientation = self.get_numbers("ImageOrientationPatient")
        self.spacing = self.get_numbers("PixelSpacing")

    @property
    def has_geometry(self) -> bool:
        sizes = len(self.position), len(self.orientation), len(self.spacing)
        return sizes == (3, 6, 2) and min(self.spacing) > 0

    @cached_property
    def acquired_s(self) -> float | None:
        if self.enhanced and (value := self.get_text("FrameAcquisitionDateTime")):
            return self.parse_date_time_s(value)
        date_time_s = self.parse_date_time_s(self.get_text("AcquisitionDateTime"))
        if date_time_s is not None and not self.get_text("AcquisitionDate"):
            return date_time_s
        date = "AcquisitionDate" if self.get_text("AcquisitionDate") else "SeriesDate"
        timestamp_s = self.get_timestamp_s(date, "AcquisitionTime")
        return date_time_s if timestamp_s is None else timestamp_s

    @property
    def temporal_key(self) -> tuple[float, ...]:
        """The sort key of frames that share a position: time, gate or echo."""
        keywords = (
            "TemporalPositionIndex", "TemporalPositionIdentifier", "TriggerTime",
            "NominalCardiacTriggerDelayTime", "FrameReferenceTime", "EchoTime", "EffectiveEchoTime",
        )  # fmt: skip
        return *(self.get_number(keyword) or 0.0 for keyword in keywords), self.acquired_s or 0.0

    @property
    def slice_number(self) -> float | None:
        """The number that the scanner gave the slice within its stack."""
        return self.get_number("InStackPositionNumber" if self.enhanced else "InstanceNumber")

    @cached_property
    def value_mapping(self) -> DicomTags | None:
        """The mapping that holds an enhanced PET frame's units (PS3.3 C.7.6.16.2.11)."""
        if not self.enhanced or self.get_code("Modality") != "PT":
            return None
        mappings = [
            merge_tags(*item.get_items("MeasurementUnitsCodeSequence"), item)
            for item in self.get_items("RealWorldValueMappingSequence")
            if "RealWorldValueSlope" in item
        ]
        preferred = {"BQ/ML": 0, "G/ML{SUVBW}": 1}
        return min(mappings, key=lambda m: preferred.get(get_unit_code(m), 2), default=None)

    @cached_property
    def rescale(self) -> tuple[float | None, float]:
        """The slope, or None if it is absent, and the intercept."""
        tags, prefix = self.value_mapping or self, "Rescale"
        if tags is not self:
            prefix = "RealWorldValue"
        slope, intercept = tags.get_number(f"{prefix}Slope"), tags.get_number(f"{prefix}Intercept")
        for value, name in ((slope, "Slope"), (intercept, "Intercept")):
            if abs(value or 0) > 1e25 or (value is None and tags.get_text(prefix + name)):
                raise InputError(f"A slice's Rescale {name} is not a usable number.")
        return slope, intercept or 0.0

    def read_stored_pixels(self) -> NDArray[Any]:
        """Return the pixels before rescaling, or raise `InputError` if decoding fails."""
        try:
            if self._is_native_16_bit():  # the common case; pydicom's validation is slow
                return self._read_native_pixels()
            return pixel_array(self.header.dataset, index=self.index)
        except Exception:  # each codec has its own errors
            syntax = uid.UID(self.header.syntax)
            name = syntax.name if syntax.is_transfer_syntax else "an unknown transfer syntax"
            raise InputError(
                f"A slice's pixels ({name}) are damaged, cut short or cannot be decoded."
            ) from None

    def _is_native_16_bit(self) -> bool:
        header = self.header
        return (
            header.syntax in _NATIVE_SYNTAXES
            and header.end_tag == PIXEL_DATA
            and header.get_text("BitsAllocated") == "16"
            and 0 < int(header.get_text("BitsStored")) <= 16
            and len(header.pixels) == 2 * self.shape[0] * self.shape[1] * _get_frame_count(header)
        )

    def _read_native_pixels(self) -> NDArray[Any]:
        header, size = self.header, 2 * self.shape[0] * self.shape[1]
        content = header.file.read(header.pixels.start + self.index * size, size)
        dtype = {"0": "<u2", "1": "<i2"}[header.get_text("PixelRepresentation")]
        pixels = np.frombuffer(content, dtype).reshape(self.shape)
        unused_bits = 16 - int(header.get_text("BitsStored"))
        return (
            pixels << unused_bits >> unused_bits if unused_bits else pixels
        )  # those bits may hold an overlay


def get_unit_code(mapping: DicomTags) -> str:
    """Return the UCUM code of `mapping` in upper case, with any `{annotation}` last.

    A code of over 16 characters is in Long Code Value. Older editions of the standard put the
    annotation first.
    """
    code = mapping.get_code("CodeValue") or mapping.get_code("LongCodeValue")
    return re.sub(r"^(\{.*\})(.+)", r"\2\1", code)


def iter_frames(header: DicomHeader) -> Iterator[DicomFrame]:
    """Yield the slices of one file, or nothing if it is not an image."""
    if not header.has_pixels:
        if "Rows" in header or "ImagePositionPatient" in header:
            raise InputError("A file of the series is cut short: it has no pixels.")
        return
    frame_count = _get_frame_count(header)
    check_voxel_count((int(header.get_text("Columns")), int(header.get_text("Rows")), frame_count))
    shared = [
        macro
        for group in header.get_items("SharedFunctionalGroupsSequence")
        for macro in _get_macros(group)
    ]
    groups = header.get_items("PerFrameFunctionalGroupsSequence")
    if groups and len(groups) != frame_count:
        raise InputError(f"A file has {frame_count} frames but describes {len(groups)}.")
    if groups:
        for index, group in enumerate(groups):
            yield DicomFrame(header, index, *_get_macros(group), *shared, group)
    elif frame_count == 1:
        yield DicomFrame(header, 0, *shared)
    else:
        for index in range(min(frame_count, 10_000)):
            frame = DicomFrame(header, index)
            frame.position = ()  # the file-level position does not apply to each frame
            yield frame


def _get_frame_count(header: DicomHeader) -> int:
    return int(header.get_number("NumberOfFrames") or 1)


def _get_macros(group: DicomTags) -> list[DicomTags]:
    keywords = (keyword_for_tag(tag) for tag in group.layers[0].by_tag)
    sequence_keywords = (keyword for keyword in keywords if keyword.endswith("Sequence"))
    return [
        macro
        for keyword in sequence_keywords
        if keyword not in _UNRELATED_MACROS
        for macro in group.get_items(keyword)[:1]
    ]


def rescale_frames(frames: list[DicomFrame]) -> NDArray[Any]:
    """Return `frames` in real-world values: int16 where that is exact (CT), else float32."""
    check_voxel_count((*frames[0].shape[::-1], len(frames)))
    scales = [(1.0 if f.rescale[0] is None else f.rescale[0], f.rescale[1]) for f in frames]
    is_integer = all(slope == 1 and offset.is_integer() for slope, offset in scales)
    voxels = np.empty((len(frames), *frames[0].shape), np.int16 if is_integer else np.float32)
    for index, (frame, (slope, intercept)) in enumerate(zip(frames, scales, strict=True)):
        stored = frame.read_stored_pixels()
        if is_integer and (stored.dtype.kind == "f" or not _is_in_int16_range(stored, intercept)):
            voxels, is_integer = voxels.astype(np.float32), False
        plane = voxels[index]
        if is_integer:
            np.add(stored, np.int32(intercept), out=plane, casting="unsafe")
            continue
        np.multiply(stored, np.float32(slope), out=plane)
        if intercept:
            plane += np.float32(intercept)
        if stored.dtype.kind == "f":
            np.nan_to_num(plane, copy=False, posinf=0, neginf=0)
    return voxels


def _is_in_int16_range(stored: NDArray[Any], intercept: float) -> bool:
    return -32768 <= int(stored.min()) + intercept <= int(stored.max()) + intercept <= 32767
