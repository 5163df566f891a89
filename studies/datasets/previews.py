"""Renders thumbnails and montages of volumes and stills for the coordinator's pages."""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inference.modalities import INTENSITY_SCALES, is_emission_scan
from inference.volumes.volume import Volume
from studies.datasets.media_files import Pixels, encode_png

THUMBNAIL_PX = 320
MONTAGE_TILE_PX = 512


def get_display_window(volume: Volume, *, inverse: bool = False) -> tuple[float, float]:
    """Return the values shown as black and as white. `inverse` swaps a derived window."""
    if window := INTENSITY_SCALES[volume.units].preview_window:
        return window
    sample = volume.voxels_zyx[::2, ::3, ::3]
    low = float(sample.min())
    high = float(np.percentile(sample[sample > low], 99.8)) if sample.max() > low else low + 1
    return (high, low) if inverse else (low, high)


def apply_window(values: NDArray[Any], window: tuple[float, float]) -> Pixels:
    """Return `values` as 8-bit grey, where `window` is the values of black and white."""
    black, white = window
    return np.rint(np.clip((values - np.float32(black)) / (white - black), 0, 1) * 255).astype(
        np.uint8
    )


def resize_to_scale(
    pixels: Pixels, spacing_mm: tuple[float, float], longest_px: int
) -> Image.Image:
    """Return `pixels` resized to its physical aspect ratio. `spacing_mm` is (x, y)."""
    size_mm = np.multiply(pixels.shape[1::-1], spacing_mm)
    width, height = np.maximum(np.rint(size_mm * longest_px / size_mm.max()), 1).astype(int)
    return Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)


def render_volume_thumbnail(volume: Volume, dicom_code: str) -> bytes:
    """Return a coronal PNG: a maximum-intensity projection of PET, else the middle slice."""
    voxels, (dx, dy, dz) = volume.voxels_zyx, volume.geometry.spacing_mm
    is_emission = is_emission_scan(volume.units, dicom_code)
    if len(voxels) * dz < 0.3 * voxels.shape[1] * dy:  # too few slices for a coronal view
        plane, spacing = voxels[len(voxels) // 2], (dx, dy)
    else:
        coronal = np.fmax.reduce(voxels, axis=1) if is_emission else voxels[:, voxels.shape[1] // 2]
        plane, spacing = coronal[::-1], (dx, dz)
    image = resize_to_scale(
        apply_window(plane, get_display_window(volume, inverse=is_emission)), spacing, THUMBNAIL_PX
    )
    return encode_png(np.asarray(image))


def render_still_thumbnail(pixels: Pixels) -> bytes:
    """Return `pixels` as a PNG whose longer side is `THUMBNAIL_PX`."""
    return encode_png(np.asarray(resize_to_scale(pixels, (1, 1), THUMBNAIL_PX)))


def render_montage(images: Sequence[Pixels]) -> bytes:
    """Return a PNG of `images` in tiles that are large enough to read burned-in text."""
    columns = min(ceil(sqrt(len(images))), 3)
    side = MONTAGE_TILE_PX * (2 if columns == 1 else 1)
    tiles = [resize_to_scale(pixels, (1, 1), side - 4) for pixels in images]
    rows = [tiles[start : start + columns] for start in range(0, len(tiles), columns)]
    tops = np.cumsum([0] + [max(tile.height for tile in row) + 4 for row in rows]).tolist()
    montage = Image.new("RGB", (columns * side, tops[-1]), "#444")
    for index, tile in enumerate(tiles):
        montage.paste(tile, (index % columns * side, tops[index // columns]))
    return encode_png(np.asarray(montage))


def render_projection_montage(volume: Volume) -> bytes:
    """Return maximum and minimum projections along each axis, which show text on any slice."""
    window, voxels = get_display_window(volume), volume.voxels_zyx
    planes = [project(voxels, axis=axis) for project in (np.max, np.min) for axis in (0, 1, 2)]
    upright = [plane if index % 3 == 0 else plane[::-1] for index, plane in enumerate(planes)]
    return render_montage([apply_window(plane, window) for plane in upright])
