"""Lossless packing of voxels and pixels, at one length for all of a case's arms.

A packed image is one raw DEFLATE stream (RFC 1951). It inflates to the image, plane by plane,
and then to random filler. No header, checksum or length field is in it: the shape travels
separately, and is the same for every arm. `static/src/viewer/unpack.worker.ts` reads it.

Each sample is stored as its difference from the sample before it, zigzag-coded. In each plane the
low bytes come first, then (for 16-bit samples) the high bytes.
"""

import math
import secrets
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from inference.volumes.volume import Volume

Key = TypeVar("Key")

STORED_HEADER_BYTES = 5
STORED_MAX_BYTES = 0xFFFF


@dataclass(frozen=True)
class PackedCase:
    """One case, ready to send. `layout` tells the browser how to read any of the `bodies`."""

    layout: dict[str, Any]
    bodies: dict[str, bytes]
    companion: bytes | None = None
    """The packed CT that is fused with a PET."""
    grid: Volume | None = None
    """The position of the packed voxels in patient coordinates."""


def compress_planes(planes: NDArray[np.uint8] | NDArray[np.uint16]) -> bytes:
    """Compress a 3D array into a stream that `pad_to_equal_length` has yet to finish."""
    width = planes.dtype.itemsize
    # Noise has no long repeats to find: run lengths alone are as small, and several times faster.
    stream = zlib.compressobj(wbits=-15, memLevel=9, strategy=zlib.Z_RLE)
    parts = []
    for plane in planes:
        samples = plane.ravel().view(f"i{width}")
        deltas = np.diff(samples, prepend=samples.dtype.type(0))
        zigzag = ((deltas << 1) ^ (deltas >> (8 * width - 1))).astype(f"<u{width}")
        for byte_plane in zigzag.view(np.uint8).reshape(-1, width).T:
            parts += [stream.compress(byte_plane.tobytes()), stream.flush(zlib.Z_BLOCK)]
    return b"".join([*parts, stream.flush(zlib.Z_SYNC_FLUSH)])


def pad_to_equal_length(streams: Mapping[Key, bytes]) -> dict[Key, bytes]:
    """Finish each stream with filler, so that all have the same length.

    The filler is random, because a compressing proxy would otherwise restore the difference.
    """
    length = max(map(len, streams.values())) + STORED_HEADER_BYTES
    return {key: stream + _build_filler(length - len(stream)) for key, stream in streams.items()}


def _build_filler(length: int) -> bytes:
    """Return final stored blocks (RFC 1951, section 3.2.4) of `length` bytes in total."""
    block_count = math.ceil(length / (STORED_HEADER_BYTES + STORED_MAX_BYTES))
    base_size, remainder = divmod(length - block_count * STORED_HEADER_BYTES, block_count)
    blocks = []
    for index in range(block_count):
        size = base_size + (index < remainder)
        is_last = bytes([index == block_count - 1])
        sizes = size.to_bytes(2, "little") + (size ^ 0xFFFF).to_bytes(2, "little")
        blocks.append(is_last + sizes + secrets.token_bytes(size))
    return b"".join(blocks)
