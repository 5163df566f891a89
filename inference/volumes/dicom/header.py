"""Parses DICOM headers with pydicom's element reader, and defers reading the pixel data."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from io import BytesIO

from pydicom import Dataset, dcmread, uid
from pydicom.filereader import data_element_generator, read_partial

from inference.errors import InputError
from inference.volumes.archives import SourceFile
from inference.volumes.dicom.tags import DicomEncoding, DicomTags, ElementEntry, RawElements

DAMAGED_FILE_MESSAGE = "A file of the series is damaged or cut short."
PIXELS_BEGIN, PIXEL_DATA = 0x7FE00008, 0x7FE00010
_AFTER_META = 0x00030000
_FIRST_READ_BYTES = 16_384
_MAX_CACHED_ELEMENTS = 5000
_UNUSUAL_SYNTAXES = ("", uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian)
_EXPLICIT = DicomEncoding(is_implicit=False, is_little_endian=True)


class DicomHeader(DicomTags):
    """The elements of one file before the stop tag, and the byte range of its pixel data."""

    def __init__(
        self, file: SourceFile, meta: DicomTags, elements: RawElements, stop: "_StopCondition"
    ) -> None:
        super().__init__(elements)
        self.file, self.meta = file, meta
        self.end_tag, self.pixels = stop.tag, range(stop.offset, stop.offset + stop.length)
        self.syntax = meta.get_text("TransferSyntaxUID")
        self.has_pixels = PIXELS_BEGIN <= stop.tag <= PIXEL_DATA

    @cached_property
    def dataset(self) -> Dataset:
        """The complete file as a pydicom dataset, for decoding pixels."""
        dataset = dcmread(BytesIO(self.file.read()), force=True)
        if not self.syntax:
            implicit, _ = dataset.original_encoding
            syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        return dataset


class _StopCondition:
    """Stops pydicom at the first tag >= `stop_tag`, and records that value's offset and length."""

    def __init__(self, stream: BytesIO, stop_tag: int) -> None:
        self.stream, self.stop_tag = stream, stop_tag
        self.tag = self.offset = self.length = 0

    def should_stop(self, tag: int, _vr: str | None, length: int) -> bool:
        if tag - self.stop_tag < 0:  # pydicom's tags are slow to compare
            return False
        self.tag, self.offset, self.length = int(tag), self.stream.tell(), length
        return True


def has_dicom_signature(prefix: bytes) -> bool:
    """Return whether `prefix` has the DICM marker or, as old files do, starts with a tag."""
    return prefix[128:132] == b"DICM" or prefix[:2] in (b"\x02\x00", b"\x08\x00")


class HeaderReader:
    """Reads headers, caching parsed elements: slices repeat most of them byte for byte."""

    def __init__(self) -> None:
        self._element_cache: dict[
            tuple[bool, int], dict[bytes, tuple[bytes, int, ElementEntry]]
        ] = defaultdict(dict)

    def read(self, file: SourceFile, stop_tag: int = PIXELS_BEGIN) -> DicomHeader:
        """Return the header of `file` up to `stop_tag`. Raise if the file is not valid DICOM."""
        size = _FIRST_READ_BYTES
        prefix = file.read(0, size)
        if not has_dicom_signature(prefix):
            raise InputError(DAMAGED_FILE_MESSAGE)
        while len(prefix) == size:
            with suppress(Exception):  # a header longer than `size` raises various errors
                if (header := self._parse_header(file, prefix, stop_tag)).end_tag:
                    return header
            prefix = file.read(0, size := size * 16)
        return self._parse_header(file, prefix, stop_tag)

    def _parse_header(self, file: SourceFile, content: bytes, stop_tag: int) -> DicomHeader:
        """Parse `content` by element, or with the slower `read_partial` if it is unusual."""
        stream = BytesIO(content)
        stop = _StopCondition(stream, stop_tag)
        if content[128:134] == b"DICM\x02\x00":
            stream.seek(132)
            meta = DicomTags(
                self._read_elements(content, _StopCondition(stream, _AFTER_META), _EXPLICIT)
            )
            syntax, first_bytes = meta.get_text("TransferSyntaxUID"), content[stream.tell() :][:6]
            implicit = syntax == uid.ImplicitVRLittleEndian
            is_as_declared = (
                first_bytes[:2] == b"\x08\x00" and first_bytes[4:].isalpha() != implicit
            )
            if is_as_declared and syntax not in _UNUSUAL_SYNTAXES:
                elements = self._read_elements(content, stop, DicomEncoding(implicit, True))
                return DicomHeader(file, meta, elements, stop)
            stream.seek(0)
        dataset = read_partial(stream, stop_when=stop.should_stop, force=True)
        meta = DicomTags(RawElements.from_dataset(dataset.file_meta, _EXPLICIT))
        implicit, little_endian = map(bool, dataset.original_encoding)
        return DicomHeader(
            file,
            meta,
            RawElements.from_dataset(dataset, DicomEncoding(implicit, little_endian)),
            stop,
        )

    def _read_elements(
        self, content: bytes, stop: _StopCondition, encoding: DicomEncoding
    ) -> RawElements:
        """Read elements up to `stop`. The cache maps a tag's bytes to its most recent encoding."""
        stream, cache = stop.stream, self._element_cache[encoding.is_implicit, stop.stop_tag]
        if len(cache) > _MAX_CACHED_ELEMENTS:
            cache.clear()
        parser = data_element_generator(stream, encoding.is_implicit, True, stop.should_stop)
        by_tag: dict[int, ElementEntry] = {}
        offset, last_element = stream.tell(), None
        while True:
            cached = cache.get(tag_bytes := content[offset : offset + 4])
            if not (cached and content.startswith(cached[0], offset)):
                stream.seek(offset)
                if (element := next(parser, None)) is None:
                    return RawElements(by_tag, encoding, last_element)
                cached = (
                    content[offset : stream.tell()],
                    int(element.tag),
                    (element.VR, element.value),
                )
                if stream.tell() < len(content):
                    cache[tag_bytes] = cached
                else:
                    last_element = element
            encoded, tag, entry = cached
            by_tag[tag] = entry
            offset += len(encoded)
