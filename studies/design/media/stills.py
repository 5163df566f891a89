"""A case's stills as bare pixels: no file format, so no metadata and no colour management."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from inference.errors import InputError
from studies.design.media.packing import PackedCase, compress_planes, pad_to_equal_length


def pack_stills(arms: Mapping[str, NDArray[np.uint8]]) -> PackedCase:
    """Pack each arm's (height, width, 3) sRGB pixels, without loss."""
    sizes = {(pixels.shape[1], pixels.shape[0]) for pixels in arms.values()}
    if len(sizes) > 1:
        description = " and ".join(f"{width}×{height}" for width, height in sorted(sizes))
        raise InputError(f"Its stills differ in size ({description}).")
    width, height = sizes.pop()
    streams = {arm: compress_planes(pixels.transpose(2, 0, 1)) for arm, pixels in arms.items()}
    return PackedCase(
        {"kind": "still", "width": width, "height": height}, pad_to_equal_length(streams)
    )
