"""Keeps the site's child processes running for as long as the web server runs."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

log = logging.getLogger(__name__)
SUPERVISED_VARIABLE = "READROOM_SUPERVISED"
POLL_INTERVAL_S = 2


@contextmanager
def run_supervised(commands: Sequence[Sequence[str]]) -> Iterator[None]:
    """Run `readroom COMMAND` for each of `commands` during the block, restarting any that exits."""
    stopping = threading.Event()

    def start_child(command: Sequence[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "readroom", *command],
            stdin=subprocess.PIPE,
            env=os.environ | {SUPERVISED_VARIABLE: "1"},
            process_group=0,  # Ctrl+C is for the server, which then stops its children
        )

    def restart_exited_children() -> None:
        while not stopping.wait(POLL_INTERVAL_S):
            for index, command in enumerate(commands):
                if children[index].poll() is not None:
                    log.warning("`readroom %s` ended; starting it again", " ".join(command))
                    children[index] = start_child(command)

    children = [start_child(command) for command in commands]
    watcher = threading.Thread(target=restart_exited_children, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        for child in children:
            child.kill()  # an interrupted job runs again when its lease expires
            child.communicate()


def watch_supervisor() -> None:
    """In a supervised process, exit when the supervisor does, even if that was killed."""

    def wait_for_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    if os.environ.pop(SUPERVISED_VARIABLE, None):
        threading.Thread(target=wait_for_end_of_input, daemon=True).start()
