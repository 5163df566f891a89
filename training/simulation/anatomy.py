"""The normal body an hour after an FDG injection: outline, skeleton and organs.

Positions are in the canvas's reference coordinates. Uptakes are SUVbw, drawn for each patient.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from inference.volumes.volume import Vector
from training.simulation.canvas import PhantomCanvas, Solid

SCAN_DEPTH_MM = 1010.0
LIVER_CENTRE: Vector = (-72.0, 2.0, 572.0)
SIDES = (-1, 1)
# Depth, then the lean trunk's half width and half thickness, and its share of the body's fat.
TRUNK = np.array(
    [
        (170, 46, 50, 0.1), (265, 52, 52, 0.25), (290, 95, 62, 0.3), (318, 160, 76, 0.4),
        (380, 156, 98, 0.6), (480, 150, 104, 0.7), (580, 142, 100, 0.9), (690, 130, 90, 1.3),
        (770, 148, 92, 1.2), (860, 160, 94, 0.9), (905, 150, 78, 0.6), (930, 60, 30, 0.1),
    ]
)  # fmt: skip


@dataclass(frozen=True)
class BodyHabitus:
    sex: Literal["F", "M"]
    age_years: int
    height_m: float
    weight_kg: float

    @classmethod
    def draw_random(cls, rng: np.random.Generator) -> "BodyHabitus":
        """Return a random adult's sex, age, height and weight."""
        female = rng.random() < 0.5
        height_m = round(float(np.clip(rng.normal(1.63 if female else 1.76, 0.07), 1.45, 1.95)), 2)
        bmi = float(np.clip(rng.lognormal(np.log(26), 0.18), 17, 42))
        age_years = int(np.clip(rng.normal(62, 13), 22, 88))
        return cls("F" if female else "M", age_years, height_m, round(bmi * height_m**2, 1))

    @property
    def bmi(self) -> float:
        return self.weight_kg / self.height_m**2

    @property
    def fat_mm(self) -> float:
        return 4 + 1.5 * (self.bmi - 17)

    @property
    def stretch(self) -> Vector:
        height_scale = self.height_m / 1.75
        width_scale = (
            height_scale**0.6 * (self.bmi / 26) ** 0.12 * (0.95 if self.sex == "F" else 1.0)
        )
        return (width_scale, width_scale, height_scale)

    @property
    def half_extent_mm(self) -> tuple[float, float]:
        """How far the skin reaches to the side, and to the front or back."""
        return (245 + 1.5 * self.fat_mm) * self.stretch[0], (
            125 + 1.3 * self.fat_mm
        ) * self.stretch[1]


def paint_body(canvas: PhantomCanvas, habitus: BodyHabitus) -> None:
    """Paint the uptake and CT numbers of a body without lesions onto `canvas`."""
    blood = canvas.rng.uniform(1.3, 2.0)
    _paint_soft_tissue(canvas, habitus)
    _paint_head(canvas)
    _paint_lungs(canvas)
    _paint_bowel(canvas)
    _paint_upper_abdomen(canvas, blood)
    _paint_heart_and_vessels(canvas, blood)
    _paint_skeleton(canvas)
    _paint_urinary_tract(canvas, habitus)


def _paint_textured(
    canvas: PhantomCanvas, solid: Solid, suv: float, hu: float, spread: float, grain_mm: float
) -> None:
    canvas.paint_solid(solid, suv * np.exp(spread * canvas.draw_texture(solid, grain_mm)), hu)


def _make_trunk(canvas: PhantomCanvas, fat_mm: float) -> Solid:
    box, x, y, depth = canvas.get_region(
        np.array([-230, -170, TRUNK[0, 0]]), np.array([230, 170, TRUNK[-1, 0]])
    )
    levels = depth.mean(axis=(1, 2), keepdims=True)
    width, thickness, fat_share = (
        np.interp(levels, TRUNK[:, 0], column, left=1, right=1).astype(np.float32)
        for column in TRUNK.T[1:]
    )
    width, thickness = width + fat_mm * fat_share * 0.8, thickness + fat_mm * fat_share
    across, through = np.square(x / width), np.square(y / thickness)
    level = np.sqrt(0.6 * (across + through) + 0.4 * np.hypot(across, through))
    return canvas.make_solid(box, (level - 1) * thickness)


def _paint_soft_tissue(canvas: PhantomCanvas, habitus: BodyHabitus) -> None:
    rng, fat_mm = canvas.rng, habitus.fat_mm
    fat, muscle = rng.uniform(0.2, 0.4), rng.uniform(0.5, 0.85)
    for layer_mm, suv, hu in ((fat_mm, fat, -95), (0.0, muscle, 45)):
        canvas.paint_solid(_make_trunk(canvas, layer_mm), suv, hu)
        for side in SIDES:
            shoulder, elbow = (side * 168, 5, 345), (side * (196 + fat_mm), 15, 640)
            wrist = (side * (198 + fat_mm), -15, 880)
            limb = suv * rng.uniform(0.85, 1.1)
            canvas.paint_solid(
                canvas.make_tube(shoulder, elbow, 42 + 0.4 * layer_mm, 33 + 0.3 * layer_mm),
                limb,
                hu,
            )
            canvas.paint_solid(
                canvas.make_tube(elbow, wrist, 34 + 0.3 * layer_mm, 21 + 0.1 * layer_mm), limb, hu
            )
            hip, knee = (side * 84, 5, 890), (side * 92, 0, 1250)
            canvas.paint_solid(
                canvas.make_tube(hip, knee, 76 + 0.6 * layer_mm, 50 + 0.3 * layer_mm), limb, hu
            )
            if layer_mm and habitus.sex == "F":
                breast = canvas.make_ellipsoid((side * 78, -92 - 0.6 * fat_mm, 465), (55, 36, 55))
                _paint_textured(canvas, breast, 1.6 * fat, -60, 0.2, 8)
            if not layer_mm:
                _paint_limb_bone(canvas, shoulder, elbow, 11)
                _paint_limb_bone(canvas, elbow, wrist, 8)
    canvas.apply_texture(rng.uniform(0.06, 0.16), rng.uniform(6, 12))
    _paint_textured(
        canvas, canvas.make_ellipsoid((0, -14, 700), (112, 66, 135)), 1.5 * fat, -70, 0.2, 8
    )
    for side in SIDES:
        canvas.paint_solid(
            canvas.make_tube((side * 36, 38, 650), (side * 70, 5, 840), 13, 19), 1.2 * muscle, 50
        )


def _paint_limb_bone(canvas: PhantomCanvas, start: Vector, end: Vector, radius_mm: float) -> None:
    canvas.paint_solid(canvas.make_tube(start, end, radius_mm), 0.45, 900)
    canvas.paint_solid(canvas.make_tube(start, end, 0.55 * radius_mm), 0.7, 60)


def _paint_head(canvas: PhantomCanvas) -> None:
    rng = canvas.rng
    canvas.paint_solid(canvas.make_ellipsoid((0, -22, 165), (62, 74, 68)), 0.8, 40)
    canvas.paint_solid(canvas.make_ellipsoid((0, -3, 98), (78, 98, 86)), 0.6, 30)
    canvas.paint_solid(canvas.make_ellipsoid((0, -3, 93), (73, 92, 75)), 0.5, 950)
    grey = rng.uniform(6.5, 12)
    canvas.paint_solid(canvas.make_ellipsoid((0, -3, 90), (67, 86, 66)), grey, 38)
    folds = canvas.make_ellipsoid((0, -3, 88), (62, 81, 59))
    canvas.paint_solid(
        folds.multiply_coverage(np.clip(canvas.draw_texture(folds, 4.5), 0, 1)), 0.35 * grey, 28
    )
    for side in SIDES:
        canvas.paint_solid(
            canvas.make_ellipsoid((side * 26, -3, 82), (23, 62, 36)), 0.33 * grey, 28
        )
        canvas.paint_solid(canvas.make_ellipsoid((side * 10, -3, 84), (6, 32, 11)), 0.4, 6)
        canvas.paint_solid(
            canvas.make_ellipsoid((side * 22, -16, 102), (9, 17, 11)), 1.1 * grey, 38
        )
        canvas.paint_solid(canvas.make_ellipsoid((side * 10, 8, 104), (8, 13, 9)), grey, 38)
        canvas.paint_solid(
            canvas.make_ellipsoid((side * 25, 44, 142), (28, 28, 19)), 0.8 * grey, 38
        )
        canvas.paint_solid(
            canvas.make_ellipsoid((side * 52, -2, 178), (9, 13, 20)), rng.uniform(1.3, 2.4), 10
        )
        canvas.paint_solid(
            canvas.make_ellipsoid((side * 15, -22, 192), (7, 8, 12)), rng.uniform(2.2, 4.5), 45
        )
        canvas.paint_solid(
            canvas.make_ellipsoid((side * 30, -38, 218), (9, 11, 11)), rng.uniform(1.5, 2.8), 40
        )
        canvas.paint_solid(canvas.make_ellipsoid((side * 14, -28, 282), (8, 8, 18)), 1.5, 90)
    canvas.paint_solid(canvas.make_tube((0, -26, 235), (0, -2, 400), 8), 0.15, -1000)


def _paint_lungs(canvas: PhantomCanvas) -> None:
    suv = canvas.rng.uniform(0.3, 0.6)
    for side in SIDES:
        lung = canvas.make_ellipsoid((side * 68, 4, 470), (58, 80, 158), lean=side * 0.1)
        *_, depth = canvas.get_region(np.full(3, -np.inf), np.full(3, np.inf))
        lung = lung.multiply_coverage(np.clip((560 - depth[lung.box]) / 12, 0, 1))
        _paint_textured(canvas, lung, suv, -790, 0.14, 6)
        hilum = (side * 34, 2, 425)
        for reach in canvas.rng.normal((side * 34, 0, 10), (8, 26, 42), (5, 3)):
            canvas.paint_solid(canvas.make_tube(hilum, tuple(hilum + reach), 5, 1.5), 1.2, -100)


def _paint_bowel(canvas: PhantomCanvas) -> None:
    rng = canvas.rng
    colon = [(-82, -8, 775), (-92, 0, 690), (-62, -48, 662), (10, -62, 690), (84, -28, 622),
             (100, 10, 690), (84, -2, 780), (22, 8, 812), (0, 48, 868)]  # fmt: skip
    loops = np.clip(np.cumsum(rng.normal(0, 24, (26, 3)), axis=0), (-62, -30, -52), (62, 22, 55))
    for path, radius_mm in ((np.array(colon), 15), (np.add(loops, (5, -32, 735)), 9)):
        suv = rng.uniform(0.9, 2.0)
        for start, end in pairwise(path + rng.normal(0, 4, path.shape)):
            loop = canvas.make_tube(tuple(start), tuple(end), radius_mm * rng.uniform(0.75, 1.15))
            _paint_textured(canvas, loop, suv * rng.lognormal(0, 0.3), 20, 0.25, 7)


def _paint_upper_abdomen(canvas: PhantomCanvas, blood: float) -> None:
    rng = canvas.rng
    liver = blood * rng.uniform(1.25, 1.5)
    canvas.paint_solid(
        canvas.make_ellipsoid((58, -28, 585), (40, 34, 46), lean=-0.3), rng.uniform(1.4, 3), 30
    )
    canvas.paint_solid(canvas.make_ellipsoid((58, -28, 585), (31, 25, 37), lean=-0.3), 0.5, 5)
    canvas.paint_solid(canvas.make_tube((-8, -8, 640), (66, 18, 612), 13, 9), blood, 42)
    canvas.paint_solid(
        canvas.make_ellipsoid((98, 42, 575), (26, 38, 52), lean=0.2), 0.83 * liver, 48
    )
    canvas.paint_solid(canvas.make_ellipsoid((-64, 0, 562), (66, 78, 62)), liver, 58)
    canvas.paint_solid(canvas.make_ellipsoid((-88, 2, 600), (38, 60, 76), lean=-0.12), liver, 58)
    canvas.paint_solid(canvas.make_ellipsoid((-10, -44, 556), (66, 38, 36), lean=-0.5), liver, 58)
    canvas.paint_solid(canvas.make_ellipsoid((-52, -48, 622), (13, 17, 22)), 0.5, 10)


def _paint_heart_and_vessels(canvas: PhantomCanvas, blood: float) -> None:
    aorta = [
        (-4, -26, 445),
        (-4, -22, 385),
        (14, 8, 368),
        (22, 36, 400),
        (14, 28, 560),
        (6, 10, 745),
    ]
    for start, end in pairwise(aorta):
        canvas.paint_solid(canvas.make_tube(start, end, 13 if end[2] < 600 else 10), blood, 45)
    for side in SIDES:
        branch = [(6, 10, 745), (side * 62, -22, 860), (side * 70, -22, 930), (side * 62, 12, 1100)]
        for start, end in [*pairwise(branch), ((side * 12, -10, 368), (side * 28, -8, 205))]:
            canvas.paint_solid(canvas.make_tube(start, end, 5.5), blood, 45)
    canvas.paint_solid(canvas.make_ellipsoid((10, -28, 468), (58, 48, 50), lean=0.25), blood, 42)
    # A fasting heart may burn fat or sugar, so its uptake varies more than any other organ's.
    myocardium = canvas.rng.choice([1.9, 4.0, 7.5]) * canvas.rng.uniform(0.85, 1.2)
    base, apex = (22, -20, 462), (52, -52, 490)
    _paint_textured(canvas, canvas.make_tube(base, apex, 33, 24), myocardium, 48, 0.1, 10)
    canvas.paint_solid(canvas.make_tube((8, -6, 449), apex, 24, 13), blood, 42)


def _paint_skeleton(canvas: PhantomCanvas) -> None:
    marrow = canvas.rng.uniform(1.1, 2.3)
    depths = np.cumsum(np.linspace(17, 36, 24)) + 160
    backs = np.interp(depths, (170, 260, 420, 560, 720, 800), (16, 18, 58, 56, 36, 52))
    for depth, back, size in zip(depths, backs, np.linspace(0.48, 1, 24), strict=True):
        body = canvas.make_ellipsoid((0, back, depth), (24 * size, 19 * size, 16 * size))
        canvas.paint_solid(body, marrow * canvas.rng.uniform(0.9, 1.1), 300)
        spine = canvas.make_tube((0, back + 30 * size, depth), (0, back + 40 * size, depth + 10), 5)
        canvas.paint_solid(spine, 0.6 * marrow, 450)
    canvas.paint_solid(canvas.make_tube((0, -66, 345), (0, -94, 490), 10, 8), 0.75 * marrow, 320)
    canvas.paint_solid(canvas.make_ellipsoid((0, 62, 815), (38, 16, 42)), 0.9 * marrow, 280)
    _paint_ribs(canvas, 0.55 * marrow)
    for side in SIDES:
        canvas.paint_solid(
            canvas.make_tube((side * 16, -58, 335), (side * 150, 0, 315), 7), 0.5 * marrow, 600
        )
        pelvis = [(36, 58, 785), (92, 38, 752), (120, -18, 772), (90, 0, 850), (12, -52, 884)]
        for start, end in [*pairwise(pelvis), (pelvis[0], pelvis[3]), (pelvis[3], (56, 26, 905))]:
            bone = canvas.make_tube((side * start[0], *start[1:]), (side * end[0], *end[1:]), 10)
            canvas.paint_solid(bone, 0.8 * marrow, 380)
        canvas.paint_solid(
            canvas.make_tube((side * 88, 0, 858), (side * 118, 6, 895), 21, 15), 0.5 * marrow, 350
        )
        _paint_limb_bone(canvas, (side * 116, 6, 905), (side * 92, 0, 1250), 14)


def _paint_ribs(canvas: PhantomCanvas, suv: float) -> None:
    box, x, y, depth = canvas.get_region(np.array([-150, -105, 330]), np.array([150, 105, 610]))
    width = np.interp(depth, (320, 380, 480, 620), (70, 122, 140, 133)).astype(np.float32)
    from_wall_mm = (np.hypot(x / width, y / (0.7 * width)) - 1) * 0.85 * width
    from_rib_mm = (depth + 0.3 * y) % 27 - 13.5
    canvas.paint_solid(
        canvas.make_solid(box, np.hypot(from_wall_mm, 0.8 * from_rib_mm) - 4.5), suv, 550
    )


def _paint_urinary_tract(canvas: PhantomCanvas, habitus: BodyHabitus) -> None:
    rng = canvas.rng
    cortex, urine = rng.uniform(2.3, 3.8), float(np.clip(rng.lognormal(np.log(20), 0.55), 7, 70))
    for side in SIDES:
        depth = 660 - side * 10
        canvas.paint_solid(
            canvas.make_ellipsoid((side * 66, 44, depth), (26, 24, 52), lean=side * 0.2), cortex, 35
        )
        pelvis = (side * 54, 38, depth + 4)
        for calyx in rng.normal((side * 66, 44, depth), (4, 4, 20), (4, 3)):
            canvas.paint_solid(
                canvas.make_tube(pelvis, tuple(calyx), 5, 4),
                cortex + urine * rng.uniform(0.1, 0.4),
                12,
            )
        ureter = [pelvis, (side * 38, 14, 720), (side * 46, 8, 790), (side * 22, -2, 850)]
        for start, end in pairwise(ureter):
            if rng.random() < 0.4:
                canvas.paint_solid(canvas.make_tube(start, end, 2.5), 0.35 * urine, 20)
        if habitus.sex == "M":
            canvas.paint_solid(canvas.make_ellipsoid((side * 14, -58, 945), (13, 15, 20)), 2.2, 35)
    size = rng.uniform(0.7, 1.2)
    canvas.paint_solid(
        canvas.make_ellipsoid((0, -16, 848), (36 * size, 31 * size, 27 * size)), urine, 8
    )
