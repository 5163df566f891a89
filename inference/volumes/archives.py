"""Lists the files of a directory or archive, and extracts archives within `limits`."""

import gzip
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import IO, Any

from inference.errors import InputError
from inference.free_space import check_free_space
from inference.volumes import limits
from inference.volumes.files import get_volume_suffix

_ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|txz|tbz2?|tar\.(gz|xz|bz2)|gz)$", re.IGNORECASE)
_SYSTEM_FILE = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$|Thumbs\.db$|desktop\.ini$)")
_CORRUPTION_ERRORS = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error)


class ArchiveLimitError(InputError):
    """The source exceeds a size or file-count limit, so the whole import is refused."""


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A file of an import source, which may have been extracted from an archive."""

    path: Path
    name: PurePosixPath
    """The path within the source. It may identify a patient, so it is never stored or logged."""
    span: range | None = None
    """The byte range within `path`, for a DICOM file that is read in place from a plain tar."""

    def read(self, offset: int = 0, size: int | None = None) -> bytes:
        """Return `size` bytes from `offset`, or all remaining bytes if `size` is None."""
        span = (self.span or range(sys.maxsize))[offset:][:size]
        with self.path.open("rb") as file:
            file.seek(span.start)
            return file.read(-1 if span.stop == sys.maxsize else len(span))


@dataclass
class FileListing:
    """The files of a source, and the name and error of each archive that could not be read."""

    files: list[SourceFile] = field(default_factory=list)
    unreadable: list[tuple[PurePosixPath, str]] = field(default_factory=list)


def list_files(source: Path, scratch_directory: Path) -> FileListing:
    """Return the files in `source`, sorted by name. Archives go to `scratch_directory`."""
    if not source.exists():
        raise InputError(f"Source path '{source}' does not exist.")
    extractor = _ArchiveExtractor(scratch_directory)
    if source.is_dir():
        for directory, _, names in os.walk(source):
            for path in (Path(directory, name) for name in names):
                if path.is_file():
                    extractor.add_file(
                        SourceFile(path, PurePosixPath(path.relative_to(source).as_posix()))
                    )
    elif _is_archive(source.name):
        extractor.unpack_archive(source, PurePosixPath(source.name), PurePosixPath(), depth=1)
    else:
        extractor.add_file(SourceFile(source, PurePosixPath(source.name)))
    extractor.listing.files.sort(key=lambda file: file.name.parts)
    return extractor.listing


def _is_archive(name: str) -> bool:
    return bool(_ARCHIVE_SUFFIX.search(name)) and not get_volume_suffix(name)


def _is_dicom_in_place(tar: tarfile.TarFile, info: tarfile.TarInfo) -> bool:
    """Return whether `info` is a DICOM member of an uncompressed tar.

    Browsers upload a plain tar, and extracting each slice from it is slow.
    """
    file, name = tar.fileobj, info.name
    if not isinstance(file, BufferedReader) or not info.isfile() or info.issparse():
        return False
    file.seek(info.offset_data + 128)
    has_other_suffix = _ARCHIVE_SUFFIX.search(name) or get_volume_suffix(name)
    return info.size > 132 and file.read(4) == b"DICM" and not has_other_suffix


class _ArchiveExtractor:
    def __init__(self, scratch_directory: Path) -> None:
        self.scratch_directory = scratch_directory
        self.listing = FileListing()
        self.directories: dict[PurePosixPath, Path] = {}
        self.directory_count = self.entry_count = self.packed_bytes = self.unpacked_bytes = 0

    def add_file(self, file: SourceFile, depth: int = 0) -> None:
        path, name = file.path, file.name
        self._count_entry()
        if _SYSTEM_FILE.search(str(name)):
            return
        if not _is_archive(name.name):
            self.listing.files.append(file)
            return
        previous_count = len(self.listing.files)
        try:
            self.unpack_archive(
                path, name, name.with_name(_ARCHIVE_SUFFIX.sub("", name.name) or "_"), depth + 1
            )
        except ArchiveLimitError:
            raise
        except InputError as error:
            del self.listing.files[previous_count:]  # a partial series could appear complete
            self.listing.unreadable.append((name, str(error)))
        if depth and all(
            extracted.path != path for extracted in self.listing.files[previous_count:]
        ):
            path.unlink()

    def unpack_archive(
        self, path: Path, name: PurePosixPath, parent_name: PurePosixPath, depth: int
    ) -> None:
        if depth > limits.MAX_ARCHIVE_DEPTH:
            raise InputError(f"Archives are nested more than {limits.MAX_ARCHIVE_DEPTH} deep.")
        if depth == 1:
            self.packed_bytes += path.stat().st_size
        try:
            for member, content in self._iter_members(path, name):
                parts = [part for part in re.split(r"[/\\]", member) if part.strip(". ")]
                member_name = parent_name.joinpath(*parts or ["_"])
                if not member:  # a gzipped file takes the archive's name without the suffix
                    member_name = name.with_name(_ARCHIVE_SUFFIX.sub("", name.name) or "_")
                if isinstance(content, range):
                    self.add_file(SourceFile(path, member_name, content), depth)
                else:
                    self.add_file(
                        SourceFile(self._write_member(member_name, content), member_name), depth
                    )
        except NotImplementedError:
            raise InputError(
                "The archive is packed in a way that cannot be read, as Windows packs those over "
                "2 GB. Import the folder itself."
            ) from None
        except (*_CORRUPTION_ERRORS, lzma.LZMAError, UnicodeDecodeError):
            raise InputError("The archive is damaged, cut short or of an unknown kind.") from None

    def _iter_members(
        self, path: Path, name: PurePosixPath
    ) -> Iterator[tuple[str, IO[bytes] | range]]:
        """Yield the name and content of each regular file, skipping links and devices."""
        if name.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                entries = [entry for entry in archive.infolist() if not entry.is_dir()]
                self._check_limits(len(entries), sum(entry.file_size for entry in entries))
                for entry in entries:
                    if entry.flag_bits & 1:
                        raise InputError("The archive has a password. Unpack it first.")
                    with archive.open(entry) as content:
                        yield entry.filename or "_", content
        elif name.suffix.lower() == ".gz" and not name.name.lower().endswith(".tar.gz"):
            with gzip.open(path) as content:
                yield "", content  # type: ignore[misc]
        else:
            with tarfile.open(path) as tar:
                for info in tar:
                    self._check_limits(0, info.size)
                    if _is_dicom_in_place(tar, info):
                        yield (
                            info.name or "_",
                            range(info.offset_data, info.offset_data + info.size),
                        )
                    elif info.isfile() and (stream := tar.extractfile(info)):
                        yield info.name or "_", stream
                    else:
                        self._count_entry()
                # tarfile stops silently at a truncated or corrupt header: require the zero blocks.
                tar_stream: Any = tar.fileobj
                if tar_stream.tell() < tar.offset + tarfile.BLOCKSIZE or any(
                    tar_stream.read(tarfile.BLOCKSIZE)
                ):
                    raise EOFError

    def _write_member(self, name: PurePosixPath, content: IO[bytes]) -> Path:
        """Extract `content` into a numbered directory, so that `name` cannot choose the path."""
        file_name = re.sub(r'[\x00-\x1f:*?"<>|\ud800-\udfff]', "_", name.name)
        file_name = file_name.encode()[-240:].decode(errors="ignore")
        directory = self.directories.get(name.parent)
        if directory is None or (directory / file_name).exists():
            self.directory_count += 1
            directory = self.directories[name.parent] = self.scratch_directory / str(
                self.directory_count
            )
            directory.mkdir(parents=True)
        with (directory / file_name).open("wb") as target:
            while chunk := content.read(1 << 20):
                check_free_space(directory)
                self.unpacked_bytes += target.write(chunk)
                self._check_limits(0, 0)
        return directory / file_name

    def _count_entry(self) -> None:
        self.entry_count += 1
        self._check_limits(0, 0)

    def _check_limits(self, extra_files: int, extra_bytes: int) -> None:
        if self.entry_count + extra_files > limits.MAX_FILES:
            raise ArchiveLimitError(
                f"There are more than {limits.MAX_FILES:,} files. Import in parts."
            )
        max_bytes = limits.MAX_EXPANSION_RATIO * self.packed_bytes
        max_bytes = min(max(max_bytes, limits.EXPANSION_ALLOWANCE_BYTES), limits.MAX_UNPACKED_BYTES)
        if self.unpacked_bytes + extra_bytes > max_bytes:
            raise ArchiveLimitError(
                f"The archive unpacks to more than {max_bytes / limits.GIGABYTE:.3g} GB, the limit "
                "for its size. Import it in parts, or unpack it first."
            )
