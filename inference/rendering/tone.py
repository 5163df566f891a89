"""The tone map that every still, video, live frame and metric uses."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]


def apply_tone_map(radiance: Pixels) -> Pixels:
    """Return linear `radiance` as sRGB in 0..1, channel by channel.

    The curve is u / (1 + u), with u = x / 2 + 3x². It has a film-like toe and never reaches white.
    """
    positive = np.maximum(radiance, 0, dtype=np.float32)
    exposed = positive * (0.5 + 3 * positive)
    linear = exposed / (1 + exposed)
    curved = 1.055 * np.maximum(linear, 0.0031308) ** (1 / 2.4) - 0.055
    return np.minimum(12.92 * linear, curved)  # IEC 61966-2-1


def to_8bit(display: Pixels) -> NDArray[np.uint8]:
    """Return values in 0..1 rounded to 0..255, clipped to that range."""
    return (np.clip(display, 0, 1) * 255 + 0.5).astype(np.uint8, order="C")


def from_8bit(picture: NDArray[np.uint8]) -> Pixels:
    """Return 8-bit values as float32 in 0..1."""
    return np.divide(picture, 255, dtype=np.float32)


def to_linear_rgb(colour: str) -> NDArray[np.float64]:
    """Return an sRGB `colour`, such as "#ffcc00", in linear light."""
    encoded = np.array(list(bytes.fromhex(colour[1:]))) / 255
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
