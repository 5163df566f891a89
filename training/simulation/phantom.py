"""A procedural whole-body FDG phantom, from the top of the head to the thighs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inference.volumes.volume import Geometry, Units, Vector, Volume
from training.simulation.anatomy import LIVER_CENTRE, SCAN_DEPTH_MM, BodyHabitus, paint_body
from training.simulation.canvas import PhantomCanvas
from training.simulation.lesions import paint_lesions

AIR_MARGIN_MM = 12.0


@dataclass(frozen=True, eq=False)
class PetPhantom:
    habitus: BodyHabitus
    uptake: Volume
    ct: Volume
    lesion_labels_zyx: NDArray[np.uint8]
    liver_centre_mm: Vector


def make_phantom(
    rng: np.random.Generator,
    spacing_mm: Vector,
    *,
    lesions: int,
    lesions_anywhere: bool = False,
    slices: int | None = None,
) -> PetPhantom:
    """Return a random patient, or with `slices` a slab of that many slices at a random level."""
    habitus = BodyHabitus.draw_random(rng)
    columns, rows = (
        2 * int(np.ceil((extent + AIR_MARGIN_MM) / spacing))
        for extent, spacing in zip(habitus.half_extent_mm, spacing_mm, strict=False)
    )
    length_mm = SCAN_DEPTH_MM * habitus.stretch[2]
    body_slice_count = int(length_mm / spacing_mm[2])
    slices = min(slices or body_slice_count, body_slice_count)
    # Slabs are drawn past both ends and pushed back, or the head and pelvis would be seen rarely.
    first_slice = int(
        np.clip(
            rng.integers(-slices // 3, body_slice_count - slices + slices // 3 + 1),
            0,
            body_slice_count - slices,
        )
    )
    origin_mm = (
        -(columns - 1) / 2 * spacing_mm[0],
        -(rows - 1) / 2 * spacing_mm[1],
        first_slice * spacing_mm[2] - length_mm,
    )
    geometry = Geometry(spacing_mm, origin_mm)
    canvas = PhantomCanvas((slices, rows, columns), geometry, habitus.stretch, rng)
    paint_body(canvas, habitus)
    if lesions_anywhere and rng.random() < 0.4:
        canvas.apply_texture(rng.uniform(0.02, 0.12), rng.uniform(3, 9))
    labels = paint_lesions(canvas, lesions, anywhere=lesions_anywhere)
    return PetPhantom(
        habitus,
        Volume(canvas.suv, geometry, Units.SUV),
        Volume(np.rint(canvas.hu).astype(np.int16), geometry, Units.HU),
        labels,
        canvas.to_patient_mm(LIVER_CENTRE),
    )
