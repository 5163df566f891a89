"""Splits label volumes into masks, and resamples masks to an image's grid."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from inference.errors import InputError
from inference.volumes.orientation import compute_corner_indices, is_same_grid
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Volume

MAX_LABELS = 200
MASK_WORDS = (
    "masks?|seg|segs|segmentations?|labels?|labelstr|labelsts|rois?|vois?|gt|gtv[a-z]?|"
    "lesions?|tumou?rs?|liver"
)
_MASK_WORD = re.compile(rf"(?<![a-z])({MASK_WORDS})(?![a-z])", re.IGNORECASE)


def is_mask_name(name: PurePosixPath) -> bool:
    """Return whether the file name contains a mask word, or its directory name is one."""
    return bool(_MASK_WORD.search(name.name) or _MASK_WORD.fullmatch(name.parent.name))


def is_label_map(volume: Volume) -> bool:
    """Return whether `volume` holds a few integers in contiguous areas on a zero background."""
    voxels = volume.voxels_zyx
    nonzero = voxels[voxels != 0]
    if nonzero.size == 0:
        return True
    if nonzero.min() < 0 or nonzero.max() > 65535 or (nonzero != np.rint(nonzero)).any():
        return False
    left, right = voxels[..., :-1], voxels[..., 1:]
    edge_count = np.count_nonzero((left != right) & (left != 0) & (right != 0))
    return len(np.unique(nonzero)) <= MAX_LABELS and edge_count < 0.4 * nonzero.size


def split_labels(labels: Volume) -> Iterator[tuple[int, Volume]]:
    """Yield the value of each label and its mask, cropped to its bounding box."""
    if not is_label_map(labels):
        raise InputError(
            f"A mask holds up to {MAX_LABELS} whole numbers; this looks like an image."
        )
    labels = labels.crop_to_box(compute_bounding_box(labels.voxels_zyx != 0))
    values = np.unique(labels.voxels_zyx[labels.voxels_zyx != 0])
    if not len(values):
        raise InputError("The mask is empty.")
    for value in values:
        mask = labels.with_voxels(labels.voxels_zyx == value)
        yield int(value), mask.crop_to_box(compute_bounding_box(mask.voxels_zyx))


def resample_mask(mask: Volume, image: Volume) -> NDArray[np.bool_]:
    """Return the voxels of `image` whose centres lie in `mask`, which may be on any grid."""
    if is_same_grid(mask, image):
        return mask.voxels_zyx.astype(bool)
    from scipy import ndimage

    corners = compute_corner_indices(image, mask)[:, ::-1]
    resampled = np.zeros(image.voxels_zyx.shape, dtype=bool)
    low = np.clip(np.floor(corners.min(axis=0)), 0, resampled.shape).astype(int)
    high = np.clip(np.ceil(corners.max(axis=0)) + 1, 0, resampled.shape).astype(int)
    if (high > low).all():
        matrix = image.geometry.steps_mm @ np.linalg.inv(mask.geometry.steps_mm)
        offset = mask.geometry.to_index_ijk(image.geometry.to_patient_mm(low[::-1]))
        resampled[tuple(map(slice, low, high))] = ndimage.affine_transform(
            mask.voxels_zyx.astype(np.uint8),
            matrix.T[::-1, ::-1],
            offset[::-1],
            output_shape=tuple(high - low),
            order=0,
            mode="grid-constant",
        )
    return resampled
