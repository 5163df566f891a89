"""Reserves disk space, so that bulk data cannot block the storing of readers' responses."""

import errno
import os
import shutil

RESERVE_BYTES = 256 * 2**20


def check_free_space(path: str | os.PathLike[str]) -> None:
    """Raise `OSError(ENOSPC)` if less than the reserve is free on the file system of `path`."""
    disk = shutil.disk_usage(path)
    if disk.free < min(RESERVE_BYTES, disk.total // 10):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
