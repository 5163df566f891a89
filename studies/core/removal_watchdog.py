"""Removes a directory when the process that owns it ends, even by SIGKILL."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Standard input reaches its end when the owner closes the pipe, or when the kernel does so for it.
_WATCHDOG_SOURCE = """
import sys
sys.stdin.read()
import shutil
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


@contextmanager
def remove_on_exit(directory: Path | str) -> Iterator[None]:
    """Remove `directory` at the end of the block, or of this process if that comes first."""
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHDOG_SOURCE, Path(directory).absolute()],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # a signal to the owner's process group must not reach it
    ):
        yield
