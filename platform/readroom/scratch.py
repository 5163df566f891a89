"""Keeps each process's temporary files, which can identify patients, in `READROOM_HOME/scratch`.

A process owns one subdirectory and holds a file lock for it. A watchdog removes the subdirectory
when the process ends. If the watchdog is lost too, as in a power failure, the next process to start
or a worker's next cleanup finds the lock free and removes it.
"""

import atexit
import errno
import shutil
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from readroom.home import get_home_directory
from studies.core.removal_watchdog import remove_on_exit


@cache
def get_system_temp_directory() -> Path:
    """Return the directory that `tempfile` had before `use_scratch_directory` replaced it."""
    return Path(tempfile.gettempdir())


@cache
def use_scratch_directory() -> None:
    """Point `tempfile`, and with it Django's uploads and every library, at a new subdirectory."""
    resources, system_directory = ExitStack(), get_system_temp_directory()
    atexit.register(resources.close)
    try:
        root = _get_scratch_root()
        with _get_listing_lock(root):
            directory = Path(tempfile.mkdtemp(dir=root))
            resources.enter_context(remove_on_exit(directory))
            resources.enter_context(_get_owner_lock(directory))
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS):
            raise
        # No site can run in a read-only home, but the commands on files can.
        directory = Path(tempfile.mkdtemp(prefix="readroom-", dir=system_directory))
        resources.enter_context(remove_on_exit(directory))
        tempfile.tempdir = str(directory)
    else:
        tempfile.tempdir = str(directory)
        remove_orphaned_scratch()


def remove_orphaned_scratch(**_: object) -> None:
    """Remove the subdirectories of processes that have ended."""
    root = _get_scratch_root()
    with _get_listing_lock(root):
        # On NFS a process can take its own lock again, so the lock does not protect its directory.
        directories = [path for path in root.iterdir() if str(path) != tempfile.tempdir]
    for directory in directories:
        with suppress(Timeout, OSError):
            with _get_owner_lock(directory):
                pass  # released first: an open file cannot be removed on Windows or NFS
            shutil.rmtree(directory)


def _get_scratch_root() -> Path:
    root = get_home_directory() / "scratch"
    root.mkdir(mode=0o700, exist_ok=True)
    return root


def _get_listing_lock(root: Path) -> FileLock:
    """Return the lock that hides a new subdirectory from cleanups until its owner has locked it."""
    return FileLock(root.with_suffix(".lock"))


def _get_owner_lock(directory: Path) -> FileLock:
    return FileLock(directory / "owner.lock", timeout=0, thread_local=False)
