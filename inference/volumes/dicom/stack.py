"""Sorts slices, resamples them to a regular grid, and refuses a stack with missing slices."""

from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inference.errors import InputError
from inference.volumes.dicom.frames import DicomFrame, NotAVolumeError
from inference.volumes.limits import check_voxel_count
from inference.volumes.orientation import build_geometry
from inference.volumes.volume import Geometry

SAME_POSITION_MM = 0.01
JITTER_VOXELS = 0.2
GAP_RATIO = 1.4
SLAB_STEPS = 3


def compute_frame_axes(frame: DicomFrame) -> NDArray[np.float64]:
    """Return the unit vectors of the row, column and normal directions, shaped (3, 3)."""
    row_direction, column_direction = np.reshape(frame.orientation, (2, 3))
    if (
        max(
            abs(row_direction @ row_direction - 1),
            abs(column_direction @ column_direction - 1),
            abs(row_direction @ column_direction),
        )
        > 0.02
    ):
        raise InputError("Image Orientation (0020,0037) is not two unit vectors at right angles.")
    row_direction = row_direction / np.linalg.norm(row_direction)
    column_direction = column_direction - row_direction * (row_direction @ column_direction)
    column_direction /= np.linalg.norm(column_direction)
    return np.array([row_direction, column_direction, np.cross(row_direction, column_direction)])


def select_main_stack(frames: list[DicomFrame]) -> list[DicomFrame]:
    """Return the largest set of parallel slices of one size, excluding any localisers."""
    stacks: list[list[DicomFrame]] = []
    for frame in frames:
        for stack in stacks:
            if _has_same_plane(frame, stack[0]):
                stack.append(frame)
                break
        else:
            stacks.append([frame])
            if len(stacks) > 20:
                break
    stacks.sort(key=len, reverse=True)
    outlier_count = len(frames) - len(stacks[0])
    if outlier_count and (outlier_count > 3 or len(stacks[0]) <= 2 * outlier_count):
        raise NotAVolumeError(
            "Its images differ in orientation or size, as localisers and rotating projections do."
        )
    return stacks[0]


def _has_same_plane(first: DicomFrame, second: DicomFrame) -> bool:
    pairs = zip(first.orientation + first.spacing, second.orientation + second.spacing, strict=True)
    return first.shape == second.shape and all(abs(a - b) < 1e-3 for a, b in pairs)


def split_time_frames(frames: list[DicomFrame]) -> list[list[DicomFrame]]:
    """Return one sorted stack per time frame, gate or echo, without duplicate slices."""
    depths = np.array([frame.position for frame in frames]) @ compute_frame_axes(frames[0])[2]
    order = np.argsort(depths, kind="stable")
    split_indices = np.flatnonzero(np.diff(depths[order]) > SAME_POSITION_MM) + 1
    frames_by_position = [
        _drop_duplicates([frames[n] for n in part]) for part in np.split(order, split_indices)
    ]
    counts = sorted({len(position_frames) for position_frames in frames_by_position})
    if len(counts) > 1:
        raise InputError(
            f"Some positions have {counts[0]} image{'s' * (counts[0] > 1)} and others "
            f"{counts[-1]}: slices are missing from a time frame, or two scans are mixed."
        )
    return [list(stack) for stack in zip(*frames_by_position, strict=True)]


def _drop_duplicates(frames: list[DicomFrame]) -> list[DicomFrame]:
    if len(frames) == 1:
        return frames
    unique_frames: list[DicomFrame] = []
    ordered = sorted(frames, key=lambda f: (f.temporal_key, f.get_number("InstanceNumber") or 0))
    for _, group in groupby(ordered, key=lambda frame: frame.temporal_key):
        simultaneous: list[DicomFrame] = []
        for frame in group:
            if any(_has_same_values(frame, other) for other in simultaneous):
                continue
            if any(_has_same_numbering(frame, other) for other in simultaneous):
                raise InputError(
                    "Two different images claim the same place and time: two scans are mixed."
                )
            simultaneous.append(frame)
        unique_frames += simultaneous
    return unique_frames


def _has_same_values(first: DicomFrame, second: DicomFrame) -> bool:
    return first.rescale == second.rescale and np.array_equal(
        first.read_stored_pixels(), second.read_stored_pixels()
    )


def _has_same_numbering(first: DicomFrame, second: DicomFrame) -> bool:
    return (first.index, first.get_number("InstanceNumber")) == (
        second.index,
        second.get_number("InstanceNumber"),
    )


@dataclass(frozen=True)
class StackLayout:
    """The regular grid of a stack, and the position of each slice on it."""

    geometry: Geometry
    shape_zyx: tuple[int, int, int]
    slice_indices_ijk: NDArray[np.float64]
    """The grid position of each slice's first pixel."""
    resampling: str
    """The reason that the slices need resampling, or "" if they lie on the grid."""


def compute_stack_layout(stack: list[DicomFrame]) -> StackLayout:
    """Return the grid for `stack`, or raise `InputError` if a slice is missing."""
    if len(stack) < 2:
        raise NotAVolumeError("It is a single slice, not a volume.")
    axes = compute_frame_axes(stack[0])
    positions = np.array([frame.position for frame in stack])
    offsets = (positions - positions[0]) @ axes.T
    depths = offsets[:, 2]
    step = depths[-1] / (len(stack) - 1)
    causes = []
    deviation = np.abs(depths - step * np.arange(len(stack))).max()
    if (
        deviation > JITTER_VOXELS * step
        or np.diff(depths).max() > GAP_RATIO * np.diff(depths).min()
    ):
        step = depths[-1] / round(depths[-1] / _find_finest_slab_step(stack, np.diff(depths)))
        causes.append("uneven slice spacing")
    spacing = np.array([stack[0].spacing[1], stack[0].spacing[0], step])
    indices = offsets / spacing
    if np.abs(indices[:, :2]).max() > JITTER_VOXELS:
        tilt = np.degrees(np.arctan2(np.hypot(*offsets[-1, :2]), depths[-1]))
        causes.insert(0, f"a gantry tilt of {tilt:.1f}°" if tilt >= 0.1 else "shifted slices")
    else:
        indices[:, :2] = 0
    low, high = np.floor(indices.min(axis=0) + 1e-6), np.ceil(indices.max(axis=0) - 1e-6)
    width, height, depth = (high - low + (*stack[0].shape[::-1], 1)).astype(int).tolist()
    check_voxel_count((width, height, depth))
    steps = axes * spacing[:, None]
    geometry = build_geometry(steps, positions[0] + low @ steps)
    return StackLayout(geometry, (depth, height, width), indices - low, " and ".join(causes))


def _find_finest_slab_step(stack: list[DicomFrame], steps: NDArray[np.float64]) -> float:
    """Return the smallest slab spacing in mm. Raise `InputError` for a missing slice."""
    split_indices = np.flatnonzero(np.abs(np.diff(np.log(steps))) > np.log(1.15)) + 1
    runs = np.split(np.arange(len(steps)), split_indices)
    slab_step = np.zeros(len(steps))
    for run in runs:
        if len(run) >= SLAB_STEPS:
            slab_step[run] = np.median(steps[run])
    finest = float(slab_step[slab_step > 0].min() if slab_step.any() else steps.min())
    slice_numbers = [frame.slice_number or 0 for frame in stack]
    jumps = np.array([abs(after - before) for before, after in pairwise(slice_numbers)])
    is_numbered = np.mean(jumps == 1) >= 0.5
    thickness = np.array([frame.get_number("SliceThickness") or 0 for frame in stack])
    for n, step in enumerate(steps):
        expected_step = slab_step[max(n - 1, 0) : n + 2].max() or finest
        # If alternate slices are missing, the spacing changes but Slice Thickness does not.
        is_subsampled = (
            step > GAP_RATIO * max(finest, thickness[n])
            and 0 < thickness.max() == thickness.min()
            and not (is_numbered and jumps[n] == 1)
        )
        if step > GAP_RATIO * expected_step or is_subsampled or (is_numbered and jumps[n] == 2):
            raise InputError(
                f"A slice is missing: slices {n + 1} and {n + 2} of {len(stack)} lie "
                f"{step:.4g} mm apart, where the step is {min(expected_step, finest):.4g} mm."
            )
    return finest


def resample_to_layout(slices: NDArray[Any], layout: StackLayout) -> NDArray[Any]:
    """Return `slices` on the grid of `layout`, interpolated within and then between slices."""
    if not layout.resampling:
        return slices
    from scipy import ndimage

    indices, fill_value = layout.slice_indices_ijk, float(slices.min())
    shifted = np.empty((len(slices), *layout.shape_zyx[1:]), np.float32)
    for source, target, (i, j, _) in zip(slices, shifted, indices, strict=True):
        ndimage.affine_transform(
            source, (1, 1), (-j, -i), output=target, order=1, mode="grid-constant", cval=fill_value
        )
    voxels = np.empty(layout.shape_zyx, slices.dtype)
    source_indices = np.interp(np.arange(len(voxels)), indices[:, 2], np.arange(len(slices)))
    for k, source_index in enumerate(source_indices):
        below = min(int(source_index), len(slices) - 2)
        interpolated = shifted[below] + np.float32(source_index - below) * (
            shifted[below + 1] - shifted[below]
        )
        voxels[k] = interpolated if voxels.dtype.kind == "f" else np.rint(interpolated)
    return voxels
