"""The callbacks through which a training service reports to a terminal or a job."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from inference.denoising.tiling import ProgressCallback

StageOpener = Callable[[str], AbstractContextManager[ProgressCallback]]
"""Takes a stage's title, and provides that stage's `(done, total)` callback while it runs."""


class ProgressDisplay(NamedTuple):
    open_stage: StageOpener
    log_message: Callable[[str], None]
