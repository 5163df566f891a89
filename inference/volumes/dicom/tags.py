"""Converts tag values to Python types. An absent or malformed value is "", () or None."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache
from itertools import product
from math import isfinite
from typing import Any, Self

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import Tag
from pydicom.values import convert_value

from inference.volumes.suv.facts import DAY_S

Element = RawDataElement | DataElement
ElementEntry = tuple[str | None, Any]
"""A VR and a value. Unlike pydicom's classes, a plain tuple adds no garbage collection cost."""

_CHARACTER_SET = 0x00080005
_ASCII_VRS = {"AS", "CS", "DA", "DS", "DT", "IS", "TM", "UI"}
_BINARY_VRS = {"US", "SS", "UL", "SL", "FL", "FD"}
ZONE = re.compile(r"[+-]\d{4}$")
_TIME = re.compile(r"(\d\d):?(\d\d)(?::?(\d\d(?:\.\d*)?))?")
_DATE_TIME = re.compile(r"(\d{8})([\d.]*)([+-]\d{4})?")


@dataclass(frozen=True)
class DicomEncoding:
    is_implicit: bool
    is_little_endian: bool
    character_set: str = ""


class RawElements:
    """The unparsed elements of a dataset. Values are converted on access."""

    def __init__(
        self, by_tag: dict[int, ElementEntry], encoding: DicomEncoding, last: Element | None
    ) -> None:
        self.by_tag = by_tag
        # pydicom returns a truncated value without raising an error.
        self.is_truncated = (
            isinstance(last, RawDataElement) and len(last.value or b"") < last.length < 0xFFFFFFFF
        )
        character_set = self.get_raw_text(_CHARACTER_SET)
        self.encoding = (
            replace(encoding, character_set=character_set) if character_set else encoding
        )

    @classmethod
    def from_dataset(cls, dataset: Dataset, encoding: DicomEncoding) -> Self:
        by_tag = {int(element.tag): (element.VR, element.value) for element in dataset.values()}
        return cls(by_tag, encoding, [None, *dataset.values()][-1])

    def get_raw_text(self, tag: int) -> str:
        return _to_text(self.by_tag[tag][1]) if tag in self.by_tag else ""


class DicomTags:
    """Looks a tag up in several datasets (`layers`), the most specific first."""

    def __init__(self, *layers: RawElements) -> None:
        self.layers = layers

    def __contains__(self, keyword: str) -> bool:
        return any(_lookup_keyword(keyword)[0] in layer.by_tag for layer in self.layers)

    def get_text(self, keyword: str) -> str:
        """Return the first non-empty value of `keyword` as text, or ""."""
        tag, dictionary_vr = _lookup_keyword(keyword)
        for layer in self.layers:
            if tag not in layer.by_tag:
                continue
            vr, value = layer.by_tag[tag]
            vr = dictionary_vr if vr in (None, "UN") else vr
            # Plain bytes are far quicker than pydicom's value classes, and never raise.
            if vr not in _ASCII_VRS and isinstance(value, bytes):
                if vr in _BINARY_VRS:
                    value = _decode_binary_value(vr, value, layer.encoding.is_little_endian)
                elif not value.isascii() or b"\x1b" in value:
                    value = _convert_value(vr, value, layer.encoding)
            if text := _to_text(value):
                return text
        return ""

    def get_code(self, keyword: str) -> str:
        """Return the value of `keyword` in upper case."""
        return self.get_text(keyword).upper()

    def get_numbers(self, keyword: str) -> tuple[float, ...]:
        """Return the values of `keyword`, or () unless all are finite numbers."""
        return parse_numbers(self.get_text(keyword))

    def get_number(self, keyword: str) -> float | None:
        """Return the first value of `keyword`, or None."""
        return next(iter(self.get_numbers(keyword)), None)

    def get_items(self, keyword: str) -> list["DicomTags"]:
        """Return the items of the sequence `keyword`."""
        tag = _lookup_keyword(keyword)[0]
        for layer in self.layers:
            _, value = layer.by_tag.get(tag, (None, None))
            if value and isinstance(value, bytes):
                value = _convert_value("SQ", value, layer.encoding)
            if value:
                return [DicomTags(RawElements.from_dataset(item, layer.encoding)) for item in value]
        return []

    def get_fingerprint(self, keyword: str) -> Hashable:
        """Return a key that is equal only for equal values, without parsing the value."""
        tag = _lookup_keyword(keyword)[0]
        value = next((layer.by_tag[tag][1] for layer in self.layers if tag in layer.by_tag), b"")
        return value if isinstance(value, bytes) else id(value)

    def get_private_text(
        self, group: int, creator: str, offset: int, *, assume_first_block: bool
    ) -> str:
        """Return the private element at `offset` in the block of `creator`, or "".

        Anonymisers may remove creator elements. With `assume_first_block`, the first block is read
        if it has no creator.
        """
        for layer, block in product(self.layers, range(0x10, 0x20)):
            name = layer.get_raw_text(group << 16 | block).upper()
            is_creator_block = name == creator.upper() or (
                block == 0x10 and not name and assume_first_block
            )
            if is_creator_block and (text := layer.get_raw_text(group << 16 | block << 8 | offset)):
                return text
        return ""

    def get_timestamp_s(self, date_keyword: str, time_keyword: str) -> float | None:
        """Return the date's ordinal × 86,400 plus the time in seconds. A missing date is day 0."""
        time_s = parse_time_s(self.get_text(time_keyword))
        return (
            None
            if time_s is None
            else time_s + (_parse_date_ordinal(self.get_text(date_keyword)) or 0) * DAY_S
        )

    @property
    def zone(self) -> str:
        """The UTC offset of the times that have none, or "" if the dataset does not give it."""
        keywords = ("TimezoneOffsetFromUTC", "AcquisitionDateTime", "FrameAcquisitionDateTime")
        return next(
            (zone[0] for keyword in keywords if (zone := ZONE.search(self.get_text(keyword)))), ""
        )

    def parse_date_time_s(self, value: str) -> float | None:
        """Return the DT `value` as a timestamp in the dataset's time zone, or None."""
        match = _DATE_TIME.fullmatch(value)
        if not match or (time_s := parse_time_s(match[2])) is None:
            return None
        if match[3] and self.zone:
            time_s += _parse_zone_s(self.zone) - _parse_zone_s(match[3])
        return time_s + (_parse_date_ordinal(match[1]) or 0) * DAY_S


def merge_tags(*parts: DicomTags) -> DicomTags:
    """Return a view that looks tags up in each of `parts` in turn."""
    return DicomTags(*(layer for part in parts for layer in part.layers))


def parse_numbers(text: str) -> tuple[float, ...]:
    """Return the backslash-separated numbers in `text`, or () unless all are finite."""
    try:
        values = tuple(map(float, text.replace(",", ".").split("\\")))
    except ValueError:
        return ()
    return values if all(map(isfinite, values)) else ()


def parse_time_s(text: str) -> float | None:
    """Return a TM value as seconds after midnight, or None if it is invalid."""
    if not (match := _TIME.fullmatch(text)):
        return None
    hours, minutes, seconds = int(match[1]), int(match[2]), float(match[3] or 0)
    return hours * 3600 + minutes * 60 + seconds if hours < 24 and minutes < 60 else None


def _parse_date_ordinal(text: str) -> int | None:
    try:
        return date.fromisoformat(re.sub(r"[.-]", "", text)).toordinal()
    except ValueError:
        return None


def _parse_zone_s(zone: str) -> int:
    return int(zone[0] + "1") * (int(zone[1:3]) * 3600 + int(zone[3:]) * 60)


@cache
def _lookup_keyword(keyword: str) -> tuple[int, str]:
    return int(Tag(keyword)), dictionary_VR(keyword)


@lru_cache(1000)
def _decode_binary_value(vr: str, value: bytes, is_little_endian: bool) -> str:
    return _to_text(_convert_value(vr, value, DicomEncoding(False, is_little_endian)))


def _convert_value(vr: str, value: bytes, encoding: DicomEncoding) -> Any:
    element = RawDataElement(
        Tag(0), vr, len(value), value, 0, encoding.is_implicit, encoding.is_little_endian
    )
    codecs = convert_encodings(encoding.character_set.split("\\"))
    return convert_value(vr, element, codecs)


def _to_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode("latin-1").strip(" \0")
    if isinstance(value, MultiValue | list):
        return "\\".join(map(str, value))
    return "" if value is None else str(value).strip(" \0")
