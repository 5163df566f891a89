"""A case's volumes on one grid, cropped to one box and quantised on one scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import reduce
from typing import Any, Literal

import numpy as np
from scipy import ndimage

from inference.errors import InputError
from inference.modalities import INTENSITY_SCALES
from inference.volumes.orientation import compute_corner_indices, is_same_grid, to_lps
from inference.volumes.regions import compute_bounding_box
from inference.volumes.volume import Box, Geometry, Volume
from studies.design.media.packing import PackedCase, compress_planes, pad_to_equal_length
from studies.design.media.quantising import QuantisationScale, compute_shared_scale

AIR_HU = -1024.0
MARGIN_MM = 12.0
CT_PIXEL_MM = 2.0
CT_SCALE = QuantisationScale(offset=AIR_HU, step=4.0)
"""The CT is a background with no read-out, and coarser steps halve its size."""


def pack_volumes(arms: Mapping[str, Volume], ct: Volume | None = None) -> PackedCase:
    """Pack `arms` and the optional `ct` with a layout that is the same for every arm."""
    volumes = _resample_to_common_grid([to_lps(volume) for volume in arms.values()])
    box = _compute_body_box(volumes)
    volumes = [volume.crop_to_box(box) for volume in volumes]
    first = volumes[0]
    scale = compute_shared_scale([volume.voxels_zyx for volume in volumes], first.units)
    layout: dict[str, Any] = {
        "kind": "volume",
        "size_xyz": first.voxels_zyx.shape[::-1],
        "spacing_mm": first.geometry.spacing_mm,
        "units": first.units.value,
        "scale": asdict(scale),
        "window": _get_default_window(volumes),
        "ct": None,
    }
    streams = {
        arm: compress_planes(scale.encode(volume.voxels_zyx))
        for arm, volume in zip(arms, volumes, strict=True)
    }
    companion = None
    if ct is not None:
        resampled_ct = _resample_ct(ct, first)
        layout["ct"] = {"size_xyz": resampled_ct.voxels_zyx.shape[::-1], "scale": asdict(CT_SCALE)}
        companion = pad_to_equal_length(
            {"ct": compress_planes(CT_SCALE.encode(resampled_ct.voxels_zyx))}
        )["ct"]
    return PackedCase(layout, pad_to_equal_length(streams), companion, first)


def _resample_to_common_grid(volumes: Sequence[Volume]) -> list[Volume]:
    """Resample to the finest grid, since a matrix that differs by arm would reveal the arm."""
    if len(units := {volume.units.value for volume in volumes}) > 1:
        raise InputError(f"Its arms have different units ({' and '.join(sorted(units))}).")
    if not all(np.isfinite(volume.voxels_zyx).all() for volume in volumes):
        raise InputError("One of its arms holds values that are not numbers.")
    finest = min(volumes, key=lambda volume: volume.geometry.voxel_ml)
    shared = _compute_common_box(finest, volumes)
    grid = finest.crop_to_box(shared)
    return [
        replace(volume.crop_to_box(shared), geometry=grid.geometry)
        if is_same_grid(volume, finest)
        else _resample_volume(volume, grid.geometry, grid.voxels_zyx.shape, mode="nearest")
        for volume in volumes
    ]


def _compute_common_box(grid: Volume, volumes: Sequence[Volume]) -> Box:
    """Return the box of `grid` that all volumes cover. A shorter scan would reveal its arm."""
    first, end = np.zeros(3), np.array(grid.voxels_zyx.shape[::-1])
    for volume in volumes:
        corners = compute_corner_indices(grid, volume)
        first = np.maximum(first, np.ceil(corners.min(axis=0)))
        end = np.minimum(end, np.floor(corners.max(axis=0)) + 1)
    if (first >= end).any():
        raise InputError("Its arms show different places in the patient.")
    x, y, z = (slice(int(start), int(stop)) for start, stop in zip(first, end, strict=True))
    return z, y, x


def _resample_volume(
    volume: Volume,
    grid: Geometry,
    shape_zyx: Sequence[int],
    mode: Literal["nearest", "grid-constant"],
) -> Volume:
    corner_ijk = volume.geometry.to_index_ijk(grid.origin_mm)
    steps_ijk = volume.geometry.to_index_ijk(grid.to_patient_mm(np.eye(3))) - corner_ijk
    voxels = ndimage.affine_transform(
        volume.voxels_zyx,
        matrix=steps_ijk.T[::-1, ::-1],
        offset=corner_ijk[::-1],
        output_shape=tuple(shape_zyx),
        output=np.float32,
        order=1,
        mode=mode,
        cval=AIR_HU,
    )
    return Volume(voxels, grid, volume.units)


def _compute_body_box(volumes: Sequence[Volume]) -> Box:
    """Return a box around the tissue of every arm, which includes any spot a denoiser invents."""
    maximum = reduce(np.maximum, (volume.voxels_zyx for volume in volumes))
    threshold = INTENSITY_SCALES[volumes[0].units].crop_threshold
    if threshold is None:
        low, high = np.percentile(maximum[::2, ::2, ::2], [0, 99.5])
        threshold = low + 0.02 * (high - low)
    z, y, x = (math.ceil(MARGIN_MM / mm) for mm in reversed(volumes[0].geometry.spacing_mm))
    tissue = ndimage.uniform_filter(maximum, 3, np.float32) > threshold
    return compute_bounding_box(tissue, (z, y, x))


def _get_default_window(volumes: Sequence[Volume]) -> tuple[float, float]:
    """Return the standard window of the units, or else percentiles of all arms together."""
    if window := INTENSITY_SCALES[volumes[0].units].window:
        return window
    sample = np.stack([volume.voxels_zyx[::2, ::2, ::2] for volume in volumes])
    low, high = np.percentile(sample, [0.5, 99.8]).tolist()
    return low, high if high > low else low + 1


def _resample_ct(ct: Volume, pet: Volume) -> Volume:
    """Return `ct` on the box and slices of `pet`, with finer pixels."""
    x_mm, y_mm, z_mm = pet.geometry.spacing_mm
    upsampling = max(1, round(x_mm / max(CT_PIXEL_MM, ct.geometry.spacing_mm[0])))
    inset = (1 / upsampling - 1) / 2
    x, y, z = pet.geometry.to_patient_mm([inset, inset, 0]).tolist()
    grid = replace(
        pet.geometry, spacing_mm=(x_mm / upsampling, y_mm / upsampling, z_mm), origin_mm=(x, y, z)
    )
    depth, height, width = pet.voxels_zyx.shape
    return _resample_volume(
        ct, grid, (depth, height * upsampling, width * upsampling), mode="grid-constant"
    )
