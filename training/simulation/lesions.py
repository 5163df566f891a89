"""Tumours: small uniform nodules, and large masses with lobes, necrosis and hot spots."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from inference.volumes.volume import Vector
from training.simulation.anatomy import LIVER_CENTRE
from training.simulation.canvas import PhantomCanvas

# Where tumours commonly lie: a reference point on the left side, and the spread around it.
SITES: tuple[tuple[Vector, Vector], ...] = (
    ((78, 10, 410), (14, 26, 34)),  # lung
    ((22, -8, 400), (6, 10, 18)),  # mediastinum
    ((36, -8, 240), (4, 6, 14)),  # neck
    ((128, -10, 375), (6, 10, 12)),  # armpit
    ((60, -20, 560), (22, 20, 20)),  # liver or stomach
    ((0, 52, 560), (3, 4, 80)),  # spine
    ((22, 6, 700), (6, 6, 30)),  # beside the aorta
    ((88, 10, 790), (12, 14, 16)),  # pelvis
    ((80, -10, 950), (14, 18, 16)),  # thigh
)
LIVER_CLEARANCE_MM = 36.0
NORMAL_UPTAKE_LIMIT = 3.5
MAX_PLACEMENT_ATTEMPTS = 40


def paint_lesions(canvas: PhantomCanvas, count: int, *, anywhere: bool) -> NDArray[np.uint8]:
    """Paint up to `count` separate lesions, and return their labels, from 1.

    They avoid hot organs and the region in which the liver's noise is measured. `anywhere`
    spreads them over the whole body and over all sizes and contrasts, as training needs.
    """
    rng = canvas.rng
    labels = np.zeros(canvas.suv.shape, np.uint8)
    radii_mm = [
        _draw_log_uniform(
            rng, *((2.5, 9) if rng.random() < 0.75 else (9, 55)) if anywhere else (6, 20)
        )
        for _ in range(count)
    ]
    lesion_count = 0
    for radius_mm in sorted(radii_mm, reverse=True):  # the largest first, while there is room
        excess_suv = _draw_log_uniform(rng, *((1.2, 30) if anywhere else (4, 14)))
        if anywhere and 4 < radius_mm < 9 and rng.random() < 0.5:
            excess_suv = _draw_log_uniform(
                rng, 1.2, 6
            )  # faint nodules are what a denoiser erases first
        if anywhere and radius_mm > 14 and rng.random() < 0.4:
            excess_suv = _draw_log_uniform(
                rng, 1, 4
            )  # a low-grade mass, whose SUVmax is mostly noise
        clearance_mm = LIVER_CLEARANCE_MM + 1.3 * radius_mm
        lesion_count += any(
            _paint_lesion(canvas, labels, lesion_count + 1, centre, radius_mm, excess_suv)
            for centre in _iter_candidate_centres(canvas, MAX_PLACEMENT_ATTEMPTS, anywhere)
            if np.linalg.norm(np.subtract(centre, LIVER_CENTRE)) > clearance_mm
        )
    return labels


def _draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _iter_candidate_centres(canvas: PhantomCanvas, count: int, anywhere: bool) -> Iterator[Vector]:
    rng = canvas.rng
    _, *position = canvas.get_region(np.full(3, -np.inf), np.full(3, np.inf))
    for _ in range(count):
        if anywhere:
            voxel = tuple(rng.integers(canvas.suv.shape))
            x, y, depth = (float(axis[voxel]) for axis in position)
            if canvas.suv[voxel] > 0.1:
                yield x, y, depth
        else:
            x, y, depth = rng.normal(*SITES[rng.integers(len(SITES))]).tolist()
            yield x * float(rng.choice((-1, 1))), y, depth


def _paint_lesion(
    canvas: PhantomCanvas,
    labels: NDArray[np.uint8],
    label: int,
    centre: Vector,
    radius_mm: float,
    excess_suv: float,
) -> bool:
    rng = canvas.rng
    radii = tuple(radius_mm * rng.uniform(0.8, 1.25, 3))
    lesion = canvas.make_ellipsoid(centre, radii, lean=rng.uniform(-0.3, 0.3))
    mask = lesion.coverage >= 0.5
    background_suv = canvas.suv[lesion.box][mask]
    if (
        not mask.any()
        or labels[lesion.box].any()
        or background_suv.min() < 0.1
        or np.quantile(background_suv, 0.97) > NORMAL_UPTAKE_LIMIT
    ):
        return False
    uptake = np.full(mask.shape, excess_suv, np.float32)
    if radius_mm > 9:
        uptake *= 0.55 * np.exp(
            rng.uniform(0.1, 0.45)
            * canvas.draw_texture(lesion, rng.uniform(0.15, 0.35) * radius_mm)
            + rng.uniform(0.05, 0.35) * canvas.draw_texture(lesion, rng.uniform(2, 4.5))
        )
    if radius_mm > 16:
        if rng.random() < 0.5:
            necrosis = canvas.draw_texture(lesion, 0.3 * radius_mm) + rng.uniform(-0.5, 1)
            uptake *= np.clip(1 - 1.5 * necrosis, 0.08, 1)
        if rng.random() < 0.5:
            spots = canvas.draw_texture(lesion, rng.uniform(2.5, 5)) - rng.uniform(1.8, 2.8)
            uptake += excess_suv * rng.uniform(0.5, 2.5) * np.clip(2 * spots, 0, 1)
    canvas.paint_solid(lesion, float(np.median(background_suv)) + uptake, 40)
    labels[lesion.box][mask] = label
    return True
