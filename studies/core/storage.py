"""File storage on a local disk, and the detection of a full disk."""

import errno
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadhandler import TemporaryFileUploadHandler

from inference.free_space import check_free_space

DISK_FULL_MESSAGE = (
    "The server's disk is full. Try again once an administrator has freed some space."
)
WRITE_STEP_BYTES = 2**20
CHUNK_BYTES = 2**19


class UncachedFile(File):
    """A large file to write past the page cache. Its chunks are buffers of any size."""


class DurableFileSystemStorage(FileSystemStorage):
    """Syncs each saved file, and keeps a reserve of free space for readers' answers."""

    def _save(self, name: str, content: "File[Any]") -> str:
        try:
            is_uncached = isinstance(content, UncachedFile)
            name = super()._save(name, ContentFile(b"") if is_uncached else content)  # type: ignore[misc]
            if is_uncached:
                _write_uncached(self.path(name), content)
            check_free_space(self.location)
            with self.open(name, "r+b") as file:
                os.fsync(file.fileno())
        except BaseException:
            self.delete(name)
            raise
        return name

    def read_part(self, name: str, start: int, end: int) -> Iterator[bytes]:
        """Yield bytes `start` to `end` (exclusive) of the file `name`."""
        with self.open(name) as file:
            file.seek(start)
            for offset in range(start, end, CHUNK_BYTES):
                yield file.read(min(CHUNK_BYTES, end - offset))


class SpaceCheckedUploadHandler(TemporaryFileUploadHandler):
    """Stops an upload before its temporary file fills the disk that the database is on."""

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        try:
            check_free_space(self.file.temporary_file_path())
            super().receive_data_chunk(raw_data, start)
        except OSError:
            self.upload_interrupted()
            raise


def _write_uncached(path: str, content: "File[Any]") -> None:
    """Write `content` past the page cache, which can be slower to fill than the disk."""
    with Path(path).open("r+b") as file:
        for chunk in content.chunks():
            for start in range(0, len(chunk), WRITE_STEP_BYTES):
                file.write(chunk[start : start + WRITE_STEP_BYTES])
                if sys.platform == "linux":  # starts writeback, and evicts the written pages
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def is_disk_full(error: Exception) -> bool:
    """Return whether `error` reports a full disk, from the OS, SQLite or PostgreSQL."""
    # Django chains the database driver's error as the cause of its own.
    sqlite = getattr(error.__cause__, "sqlite_errorname", "")
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or sqlite in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
        or getattr(error.__cause__, "sqlstate", "") == "53100"
    )
