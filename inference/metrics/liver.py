"""Locates healthy liver in a PET scan, as a proposal for a user to check."""

import numpy as np
from scipy import ndimage

from inference.volumes.body import compute_body_mask
from inference.volumes.orientation import to_lps, to_vector
from inference.volumes.volume import Vector, Volume

CELL_MM = 8.0
UNIFORM_WINDOW_MM = 40.0
MAX_UPTAKE_RATIO = 1.7
"""The highest ratio of maximum to minimum smoothed uptake in a uniform region."""
MIN_MIDLINE_OFFSET_MM = 40.0
MIN_TRUNK_AREA_MM2 = 33_000.0
"""Less than any adult's trunk with its arms up, and more than a head."""
MIN_RATIO_TO_BODY_MEDIAN = 1.4


def propose_liver(volume: Volume) -> Vector | None:
    """Return the centre of the liver in patient millimetres, or None if none is found.

    The liver is taken to be the large, uniform region with the highest uptake in the right of the
    trunk. A scan of the head or a limb has no such region.
    """
    volume = to_lps(volume)
    spacing = np.array(volume.geometry.spacing_mm[::-1])
    steps = np.maximum(np.rint(CELL_MM / spacing), 1).astype(int)
    cell_mm, coarse = steps * spacing, tuple(slice(None, None, step) for step in steps)
    body = compute_body_mask(volume)[coarse]
    cells = ndimage.uniform_filter(volume.voxels_zyx.astype(np.float32), steps + 1)[coarse]
    cells = ndimage.gaussian_filter(cells, 5 / cell_mm)
    window = np.rint(UNIFORM_WINDOW_MM / cell_mm).astype(int) | 1
    local_minima = ndimage.minimum_filter(cells, window, mode="constant")
    local_maxima = ndimage.maximum_filter(cells, window)

    x_mm, areas = np.arange(body.shape[2]) * cell_mm[2], body.sum(axis=(1, 2), keepdims=True)
    midline_mm = (body * x_mm).sum(axis=(1, 2), keepdims=True) / np.maximum(areas, 1)
    in_trunk = areas * cell_mm[1:].prod() >= MIN_TRUNK_AREA_MM2
    is_uniform = (local_maxima <= MAX_UPTAKE_RATIO * local_minima) & (
        local_minima > MIN_RATIO_TO_BODY_MEDIAN * np.median(cells[body])
    )
    candidates = is_uniform & body & in_trunk & (x_mm <= midline_mm - MIN_MIDLINE_OFFSET_MM)
    if not candidates.any():
        return None
    component_labels, _ = ndimage.label(candidates)
    # A uniform tumour is smaller than the liver, and blood or muscle has a lower uptake.
    scores = np.bincount(component_labels[candidates], local_minima[candidates] ** 2)
    depth = ndimage.distance_transform_edt(component_labels == scores.argmax(), sampling=cell_mm)
    index_zyx = np.array(np.unravel_index(depth.argmax(), depth.shape)) * steps
    return to_vector(volume.geometry.to_patient_mm(index_zyx[::-1]))
