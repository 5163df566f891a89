"""Fits a scene to its volume: aims the camera, and clips the scanner's table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inference.rendering.scene import EYE_DISTANCE, ClipPlane, Scene, TransferFunction
from inference.volumes.volume import Volume

SAMPLED_VOXELS = 500_000
TISSUE_HU = -400
BODY_THICKNESS_MM = 14
"""A table's shell and a head rest are thinner than this, and some part of a body is not."""
BACK_AND_SIDES = ((0, 1, 0), (1, 1, 0), (-1, 1, 0), (1, 0, 0), (-1, 0, 0))


def compute_corners_mm(volume: Volume) -> NDArray[np.float64]:
    """Return the centres of the eight corner voxels, relative to the volume's centre."""
    last_index = np.array(volume.voxels_zyx.shape[::-1]) - 1
    return (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * last_index @ volume.geometry.steps_mm


def _compute_strides_zyx(volume: Volume) -> NDArray[np.int_]:
    spacing = np.array(volume.geometry.spacing_mm[::-1])
    step_mm = np.cbrt(volume.voxels_zyx.size * spacing.prod() / SAMPLED_VOXELS)
    return np.round(step_mm / spacing).clip(1).astype(int)


def sample_voxels(volume: Volume) -> NDArray[Any]:
    """Return a regular subsample of about `SAMPLED_VOXELS`, for a histogram or an outline."""
    z, y, x = _compute_strides_zyx(volume)
    return volume.voxels_zyx[::z, ::y, ::x]


def _compute_points_mm(volume: Volume, sampled_mask: NDArray[np.bool_]) -> NDArray[np.float32]:
    steps = (volume.geometry.steps_mm[::-1] * _compute_strides_zyx(volume)[:, None]).astype(
        np.float32
    )
    points = np.argwhere(sampled_mask).astype(np.float32) @ steps
    points += compute_corners_mm(volume)[0]
    return points


def _compute_visible_mask(volume: Volume, transfer: TransferFunction) -> NDArray[np.bool_]:
    knots, opacities = zip(*((p.value, p.opacity) for p in transfer.points), strict=True)
    return np.interp(sample_voxels(volume), knots, opacities) > 0.03 * max(opacities)


def _select_components(
    mask: NDArray[np.bool_], seeds: NDArray[np.bool_], *, min_fraction: float
) -> NDArray[np.bool_]:
    """Return the components of `mask` that contain a seed or are below `min_fraction` of it."""
    from scipy import ndimage

    components, count = ndimage.label(mask)
    is_selected = np.bincount(components[mask], minlength=count + 1) < min_fraction * mask.sum()
    is_selected[components[seeds]] = True
    return is_selected[components] & mask


def find_table_clips(volume: Volume, transfer: TransferFunction) -> tuple[ClipPlane, ...]:
    """Return clip planes behind and beside a CT's anatomy, where anything is visible beyond.

    Anatomy is whatever is connected to thick tissue, so a table that touches the body is not
    clipped.
    """
    from scipy import ndimage

    tissue, visible_mask = (
        sample_voxels(volume) > TISSUE_HU,
        _compute_visible_mask(volume, transfer),
    )
    step_mm = _compute_strides_zyx(volume) * volume.geometry.spacing_mm[::-1]
    thick = ndimage.minimum_filter(tissue, np.ceil(BODY_THICKNESS_MM / step_mm).astype(int))
    anatomy = _select_components(tissue, thick, min_fraction=0) & _select_components(
        visible_mask, thick, min_fraction=0.002
    )
    if anatomy.sum() <= visible_mask.sum() / 5:
        return ()
    body, visible = _compute_points_mm(volume, anatomy), _compute_points_mm(volume, visible_mask)
    clips = []
    for normal in np.array(BACK_AND_SIDES, np.float32):
        edge_mm = (body @ normal).max() + step_mm[1:].max() * np.abs(normal).sum()
        beyond = visible @ normal > edge_mm
        if beyond.any():
            visible = visible[~beyond]
            offset = round(float(edge_mm / (compute_corners_mm(volume) @ normal).max()), 3)
            clips.append(ClipPlane(normal=normal.tolist(), offset=offset))
    return tuple(clips)


def fit_camera(scene: Scene, volume: Volume) -> Scene:
    """Return `scene` with its camera aimed and zoomed so that the visible voxels fill a square."""
    points, corners = (
        _compute_points_mm(volume, _compute_visible_mask(volume, scene.transfer)),
        compute_corners_mm(volume),
    )
    for clip in scene.clips:
        points = points[points @ clip.normal <= clip.offset * (corners @ clip.normal).max()]
    if len(points) < 8:
        return scene
    axes = scene.camera.axes
    points = points @ (axes.T / np.linalg.norm(corners, axis=1).max()).astype(np.float32)
    target = np.percentile(points, [0.1, 99.9], axis=0).mean(axis=0)
    points -= target
    on_screen = np.abs(points[:, :2]).max(axis=1) * EYE_DISTANCE / (EYE_DISTANCE - points[:, 2])
    zoom = 0.92 / max(float(np.percentile(on_screen, 99.9)), 0.02)
    camera = scene.camera.copy_with(target=(target @ axes).round(4).tolist(), zoom=round(zoom, 3))
    return scene.copy_with(camera=camera)
