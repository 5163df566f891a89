"""A simulated contrast CT of a trunk: spine, ribs, an arterial tree, and a metal plate."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter

from inference.volumes.volume import Geometry, Units, Volume

FIELD_MM = 240.0
AIR, FAT, MUSCLE, KIDNEY, BLOOD, BONE, METAL = -1000, -90, 50, 165, 215, 750, 3000  # HU
SPINE_Y_MM, LEVEL_MM = 34.0, 23.0


class PhantomBuilder:
    """A cubic grid centred on the origin, into which shapes are drawn with soft edges."""

    def __init__(self, side: int) -> None:
        self.spacing_mm = FIELD_MM / side
        self.coordinates_mm = ((np.arange(side) - (side - 1) / 2) * self.spacing_mm).astype(
            np.float32
        )
        self.hu = np.full((side,) * 3, AIR, np.float32)

    def _crop_around(
        self, low: ArrayLike, high: ArrayLike
    ) -> tuple[NDArray[np.float32], list[NDArray[np.float32]]]:
        """Return the voxels around the box from `low` to `high`, and their x, y and z."""
        margin = 2 * self.spacing_mm
        starts = np.searchsorted(self.coordinates_mm, np.subtract(low, margin))
        stops = np.searchsorted(self.coordinates_mm, np.add(high, margin))
        x, y, z = map(slice, starts, stops)
        axes = [
            self.coordinates_mm[x],
            self.coordinates_mm[y, None],
            self.coordinates_mm[z, None, None],
        ]
        return self.hu[z, y, x], axes

    def _blend_shape(
        self, voxels: NDArray[np.float32], distance_mm: NDArray[np.floating], hu: float
    ) -> None:
        voxels += (hu - voxels) * np.clip(0.5 - distance_mm / (1.5 * self.spacing_mm), 0, 1)

    def add_ellipsoid(
        self, centre: ArrayLike, half_mm: ArrayLike, hu: float, *, square: float = 2
    ) -> None:
        """Draw an ellipsoid, whose ends along z flatten as `square` rises above 2."""
        middle, half = np.asarray(centre), np.asarray(half_mm)
        voxels, axes = self._crop_around(middle - half, middle + half)
        x, y, z = ((a - float(c)) / float(h) for a, c, h in zip(axes, middle, half, strict=True))
        radius = (np.hypot(x, y) ** square + np.abs(z) ** square) ** (1 / square)
        self._blend_shape(voxels, (radius - 1) * float(half.min()), hu)

    def add_tube(self, path: ArrayLike, radii_mm: tuple[float, float], hu: float) -> None:
        """Draw a tube along the polyline `path`, tapering between the two `radii_mm`."""
        points = np.asarray(path, dtype=float)
        radii = np.linspace(*radii_mm, len(points))
        for (start, end), (first, last) in zip(pairwise(points), pairwise(radii), strict=True):
            reach, step = max(first, last), end - start
            voxels, axes = self._crop_around(
                np.minimum(start, end) - reach, np.maximum(start, end) + reach
            )
            offsets = [axis - origin for axis, origin in zip(axes, start, strict=True)]
            t = np.clip(
                sum(o * s for o, s in zip(offsets, step, strict=True)) / (step @ step), 0, 1
            )
            squared = sum((o - t * s) ** 2 for o, s in zip(offsets, step, strict=True))
            self._blend_shape(voxels, np.sqrt(squared) - (first + t * (last - first)), hu)


def build_ct_phantom(seed: int = 0, side: int = 192) -> Volume:
    """Return the simulated subject of `seed`, with `side` voxels along each axis."""
    rng = np.random.default_rng(seed)
    builder = PhantomBuilder(side)
    width, depth = rng.uniform(88, 98), rng.uniform(62, 70)
    sway_mm, phase = rng.uniform(1, 7), rng.uniform(0, 2 * np.pi)
    heights = np.arange(-4, 5) * LEVEL_MM
    spine = np.column_stack(
        [sway_mm * np.sin(heights / 55 + phase), SPINE_Y_MM - 6 * np.cos(heights / 60), heights]
    )
    builder.add_ellipsoid((0, 4, 0), (width + 18, depth + 20, 116), FAT, square=10)
    builder.add_ellipsoid((0, 4, 0), (width + 10, depth + 12, 110), MUSCLE, square=10)
    _add_arteries(builder, spine, rng)
    for level, centre in enumerate(spine):
        _add_vertebra(builder, centre)
        if level >= 4:
            _add_ribs(
                builder,
                centre,
                width * (1 - 0.012 * (level - 5) ** 2),
                depth,
                1.5 + 0.27 * (level - 4),
            )
    _add_plate(builder, spine[1:4])

    texture = gaussian_filter(rng.standard_normal(builder.hu.shape, np.float32), 1.2)
    hu = gaussian_filter(builder.hu, 0.6) + texture / texture.std() * np.clip(
        builder.hu / 22, 5, 32
    )
    corner = float(builder.coordinates_mm[0])
    geometry = Geometry((builder.spacing_mm,) * 3, (corner,) * 3)
    return Volume(hu.round().astype(np.int16), geometry, Units.HU)


def _add_vertebra(builder: PhantomBuilder, centre: NDArray[np.float64]) -> None:
    builder.add_ellipsoid(centre, (15, 11.5, 8), BONE * 0.8, square=6)
    for rim_mm in (-6, 6):
        builder.add_ellipsoid(np.add(centre, (0, 0, rim_mm)), (17.5, 13.5, 2.8), BONE, square=3)
    for side in (-1, 1):
        arch = [(side * 9, 8, 2), (side * 11, 19, 2), (0, 27, -1)]
        builder.add_tube(centre + arch, (3.5, 4), BONE)
        builder.add_tube(
            centre + np.array([(side * 11, 18, 2), (side * 31, 23, 4)]), (4, 2.6), BONE
        )
    builder.add_tube(centre + np.array([(0, 27, -1), (0, 41, -9)]), (3.4, 4.2), BONE)


def _add_ribs(
    builder: PhantomBuilder, centre: NDArray[np.float64], width: float, depth: float, sweep: float
) -> None:
    turn = np.linspace(0.2, sweep, 16)
    for side in (-1, 1):
        y = centre[1] - 30 + depth * np.cos(turn) - 24 * np.exp(-((turn - 0.2) * 4))
        path = np.column_stack(
            [centre[0] + side * width * np.sin(turn), y, centre[2] + 4 - 17 * turn]
        )
        for edge_mm in (-2, 2):
            builder.add_tube(np.add(path, (0, 0, edge_mm)), (3.2, 2.6), BONE)


def _add_plate(builder: PhantomBuilder, vertebrae: NDArray[np.float64]) -> None:
    """Draw a metal plate on the right front of `vertebrae`, with two screws in each."""
    outward, across = np.array([-0.45, -0.89, 0]), np.array([0.89, -0.45, 0])
    line = vertebrae + outward * 16
    ends = np.vstack([line[0] - (0, 0, 6), line, line[-1] + (0, 0, 6)])
    for offset_mm in np.linspace(-6, 6, 9):
        builder.add_tube(ends + across * offset_mm, (1.9, 1.9), METAL)
    for seat in (point + across * offset_mm for point in line for offset_mm in (-3.6, 3.6)):
        builder.add_tube([seat + outward * 1.6, seat - outward * 20], (2.6, 1.4), METAL)


def _add_arteries(
    builder: PhantomBuilder, spine: NDArray[np.float64], rng: np.random.Generator
) -> None:
    aorta = np.add(spine[2:], (15, -26, 0))
    aorta[-1, 2] += 10
    for side in (-1, 1):
        hilum = np.array([side * 47, 16, rng.uniform(-22, -8)])
        for pole_mm in (-13, 13):
            builder.add_ellipsoid(np.add(hilum, (side * 9, 0, pole_mm)), (14, 13, 19), KIDNEY)
        builder.add_tube([aorta[2], (aorta[2] + hilum) / 2 - (0, 5, -3), hilum], (3.4, 2.6), BLOOD)
        _add_branch(builder, aorta[0], np.array([side * 0.55 - 0.1, -0.2, -1]), 5.6, rng)
    builder.add_tube(aorta, (7.5, 10), BLOOD)
    for root, heading in ((3, (-0.5, -1, -0.5)), (4, (1, -0.7, 0.1)), (4, (-1, -0.6, 0.3))):
        _add_branch(builder, aorta[root], np.array(heading), 3.8, rng)


def _add_branch(
    builder: PhantomBuilder,
    start: NDArray[np.float64],
    heading: NDArray[np.float64],
    radius_mm: float,
    rng: np.random.Generator,
) -> None:
    path = [start]
    for _ in range(4):
        heading = heading / np.linalg.norm(heading) + rng.normal(0, 0.2, 3)
        path.append(path[-1] + heading * (2.5 + radius_mm))
    if np.linalg.norm(path[-1] / (90, 62, 125)) > 1:
        return
    builder.add_tube(path, (radius_mm, 0.85 * radius_mm), BLOOD + 20)
    if radius_mm > 1.7:
        fork = rng.normal(0, 0.45, 3)
        for side in (-1, 1):
            _add_branch(
                builder, path[-1], heading + side * fork, radius_mm * rng.uniform(0.68, 0.84), rng
            )
