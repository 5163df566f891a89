"""A lossless archive of frames with their buffers: a zip of NumPy arrays, streamed by frame."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from inference.rendering.frame import RenderedFrame


class ArchivedFrame(NamedTuple):
    frame: RenderedFrame
    repeat_count: int = 1
    """How many video frames show it."""


def write_frame_archive(file: Path | IO[bytes], archived_frames: Iterable[ArchivedFrame]) -> None:
    """Write `archived_frames` to `file`, each as the entry INDEX_SPP_REPEATS.npy."""
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for index, (frame, repeat_count) in enumerate(archived_frames):
            with archive.open(f"{index:05}_{frame.spp}_{repeat_count}.npy", "w") as entry:
                np.save(entry, frame.buffers)


def read_frame_archive(file: Path | IO[bytes]) -> Iterator[ArchivedFrame]:
    """Yield the frames of `file`, in the order in which they were written."""
    with ZipFile(file) as archive:
        for name in archive.namelist():
            _, spp, repeat_count = map(int, name.removesuffix(".npy").split("_"))
            with archive.open(name) as entry:
                yield ArchivedFrame(
                    RenderedFrame(np.lib.format.read_array(entry), spp), repeat_count
                )
