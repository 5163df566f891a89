"""Segments the body in a PET, CT or MR volume, on a coarse grid for speed."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inference.modalities import HU_SCALE, INTENSITY_SCALES
from inference.volumes.volume import Units, Volume

CELL_MM = 8.0
SKIN_FRACTION_OF_TISSUE = 0.12


def compute_body_mask(volume: Volume, *, dilated: bool = False) -> NDArray[np.bool_]:
    """Return the voxels inside the skin, including lungs and gas.

    If no air is detected, every voxel is included. `dilated` adds a margin of about 8 mm.
    """
    cells, factors = _find_body_cells(volume)
    if dilated:
        cells = ndimage.maximum_filter(cells, 3)
    for axis in (2, 1, 0):
        cells = cells.repeat(factors[axis], axis=axis)
    depth, height, width = volume.voxels_zyx.shape
    return np.ascontiguousarray(cells[:depth, :height, :width])


def _find_body_cells(volume: Volume) -> tuple[NDArray[np.bool_], list[int]]:
    factors = [
        max(1, min(round(CELL_MM / spacing), size // 8))
        for spacing, size in zip(
            volume.geometry.spacing_mm[::-1], volume.voxels_zyx.shape, strict=True
        )
    ]
    means = volume.voxels_zyx
    for axis, factor in enumerate(factors):
        means = _pool_axis(means, axis, factor)
    tissue = np.nan_to_num(means, copy=False) > _estimate_skin_threshold(means, volume.units)
    # Noise and streak artefacts are thinner than a limb: keep components with a 2×2×2 core.
    labels, label_count = ndimage.label(tissue)
    has_core = np.zeros(label_count + 1, dtype=bool)
    has_core[labels[ndimage.minimum_filter(tissue, size=2, mode="nearest")]] = True
    if not has_core.any():
        return np.ones_like(tissue), factors
    return _fill_holes(has_core[labels], volume), factors


def _pool_axis(values: NDArray, axis: int, factor: int) -> NDArray[np.float32]:
    """Return the means of blocks of `factor` voxels along `axis`. The last may be shorter."""
    values = values.swapaxes(0, axis)
    sums = values[::factor].astype(np.float32)
    counts = np.ones((len(sums), 1, 1), dtype=np.float32)
    for offset in range(1, factor):
        part = values[offset::factor]
        sums[: len(part)] += part
        counts[: len(part)] += 1
    return (sums / counts).swapaxes(0, axis)


def _estimate_skin_threshold(means: NDArray[np.float32], units: Units) -> float:
    scale = INTENSITY_SCALES[units]
    if (
        scale.skin_threshold is None
        and np.percentile(means, 5) < -800 < -200 < means.max() < 35_000
    ):
        scale = HU_SCALE  # a CT whose file recorded no units
    if scale.skin_threshold is not None:
        return scale.skin_threshold
    # The tissue level is the median of the cells above half the mean. A small, intense source
    # such as the bladder barely changes the mean.
    signal = means[means > max(float(means.mean()), 0.0) / 2]
    threshold = SKIN_FRACTION_OF_TISSUE * float(np.median(signal)) if signal.size else 0.0
    return min(threshold, scale.max_skin_threshold)


def _fill_holes(body: NDArray[np.bool_], volume: Volume) -> NDArray[np.bool_]:
    """Fill holes in each axial slice, since airways and bowel are open at the scan's ends."""
    long_axis = 2 - int(np.abs(np.asarray(volume.geometry.axes)[:, 2]).argmax())
    slices = np.pad(body.swapaxes(0, long_axis), ((0, 0), (1, 1), (1, 1)))
    in_plane = np.zeros((3, 3, 3), dtype=bool)
    in_plane[1] = ndimage.generate_binary_structure(2, 1)
    air, _ = ndimage.label(~slices, in_plane)
    return (air != air[:, :1, :1])[:, 1:-1, 1:-1].swapaxes(0, long_axis)
