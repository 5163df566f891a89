"""A rendered frame: linear radiance with the buffers that guide a denoiser."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from inference.errors import InputError
from inference.rendering.tone import Pixels, apply_tone_map, to_8bit

PLANES = {
    "colour": slice(0, 3),
    "shading": slice(3, 6),
    "unlit": slice(6, 7),
    "shadow": slice(7, 8),
    "albedo": slice(8, 11),
    "normal": slice(11, 14),
    "depth": slice(14, 15),
}
CHANNELS = 15
MAX_SIDE = 4096
MAX_SPP = 100_000

Size = tuple[int, int]
"""Width and height, in pixels."""


@dataclass(frozen=True, eq=False)
class RenderedFrame:
    """The properties are views, height × width × channels.

    Albedo, normal, depth and shadow (the share of the light that is blocked) describe the first
    scattering event. They are means over the pixel's samples, to which a sample that meets nothing
    adds zero. Shading and unlit (the grey of the albedo) come from a ray march.
    """

    buffers: Pixels
    """Channels × height × width, in the order of `PLANES`."""
    spp: int

    def get_plane(self, name: str) -> Pixels:
        """Return a view of the buffer `name`: height × width × channels."""
        return self.buffers[PLANES[name]].transpose(1, 2, 0)

    @property
    def colour(self) -> Pixels:
        """Linear, unclamped RGB radiance."""
        return self.get_plane("colour")

    @property
    def shading(self) -> Pixels:
        """The picture without shadows or bounces, ray-marched and so nearly free of noise."""
        return self.get_plane("shading")

    @property
    def albedo(self) -> Pixels:
        return self.get_plane("albedo")

    @property
    def normal(self) -> Pixels:
        """In the camera's axes (right, up, back); shorter where the tissue is less surface-like."""
        return self.get_plane("normal")

    @property
    def depth(self) -> Pixels:
        """From 0 at the near side of the sphere around the volume to 1 at its far side."""
        return self.get_plane("depth")

    def to_picture(self) -> NDArray[np.uint8]:
        """Return the tone-mapped colour as 8-bit sRGB."""
        return to_8bit(apply_tone_map(self.colour))

    def save(self, file: Path | IO[bytes]) -> None:
        """Write the frame losslessly, as NumPy's .npz."""
        np.savez_compressed(file, buffers=self.buffers, spp=self.spp)

    @classmethod
    def load(cls, file: Path | IO[bytes]) -> Self:
        """Read a frame that `save` wrote. Raise `InputError` if `file` is anything else."""
        try:
            with np.load(file) as archive:
                buffers, spp = (
                    archive["buffers"].astype(np.float32, copy=False),
                    int(archive["spp"]),
                )
            if buffers.ndim == 3 and len(buffers) == CHANNELS and buffers.size and spp > 0:
                return cls(buffers, spp)
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error):
            pass
        raise InputError("This is not a whole frame, as `readroom render VOLUME OUT.npz` writes.")


def check_size(size: Size) -> None:
    """Raise `InputError` unless both sides of `size` are from 1 to `MAX_SIDE`."""
    if not all(1 <= side <= MAX_SIDE for side in size):
        raise InputError(
            f"A picture's sides must be from 1 to {MAX_SIDE} pixels, not {size[0]}×{size[1]}."
        )


def check_spp(spp: int) -> None:
    """Raise `InputError` unless `spp` is from 1 to `MAX_SPP`."""
    if not 1 <= spp <= MAX_SPP:
        raise InputError(f"Samples per pixel must be from 1 to {MAX_SPP:,}, not {spp:,}.")
