"""Soft-edged solids, painted in a reference body's coordinates onto a voxel grid.

Reference coordinates are millimetres in a 1.75 m adult: x to the patient's left, y to the back,
and depth down from the top of the head. The canvas stretches and bends them, so that no two
patients have the same outlines.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inference.volumes.volume import Box, Geometry, Vector

ScalarField = NDArray[np.float32]
BEND_MM = 5.0


@dataclass(frozen=True)
class Solid:
    """The share of each voxel in `box` that the solid fills."""

    box: Box
    coverage: ScalarField

    def multiply_coverage(self, share: NDArray[np.floating] | NDArray[np.bool_]) -> "Solid":
        """Return this solid with each voxel's coverage multiplied by `share`."""
        return Solid(self.box, (self.coverage * share).astype(np.float32))


class PhantomCanvas:
    def __init__(
        self,
        shape_zyx: tuple[int, int, int],
        geometry: Geometry,
        stretch: Vector,
        rng: np.random.Generator,
    ) -> None:
        self.geometry = geometry
        self.stretch = stretch
        self.rng = rng
        self.suv = np.zeros(shape_zyx, np.float32)
        self.hu = np.full(shape_zyx, -1000, np.float32)
        self._edge_mm = float(np.mean(geometry.spacing_mm))
        x, y, z = (
            ((origin + spacing * np.arange(size)) / scale).astype(np.float32)
            for origin, spacing, size, scale in zip(
                geometry.origin_mm, geometry.spacing_mm, shape_zyx[::-1], stretch, strict=True
            )
        )
        self._axes = (-z, y, x)
        depth, y, x = -z[:, None, None], y[None, :, None], x[None, None, :]
        self._bent = np.broadcast_arrays(
            x + self._draw_wave(depth) * self._draw_wave(y) * BEND_MM,
            y + self._draw_wave(depth) * self._draw_wave(x) * BEND_MM,
            depth + self._draw_wave(y) * self._draw_wave(x) * BEND_MM,
        )

    def _draw_wave(self, position_mm: ScalarField) -> ScalarField:
        period_mm, phase = self.rng.uniform(110, 320), self.rng.uniform(0, 2 * np.pi)
        return np.sin(position_mm * (2 * np.pi / period_mm) + phase)

    def get_region(
        self, low: NDArray[np.float64], high: NDArray[np.float64]
    ) -> tuple[Box, ScalarField, ScalarField, ScalarField]:
        """Return the box between two reference corners, and its voxels' x, y and depth."""
        margin = BEND_MM + self._edge_mm
        parts = []
        for axis, start, stop in zip(self._axes, low[::-1], high[::-1], strict=True):
            inside = np.flatnonzero((axis >= start - margin) & (axis <= stop + margin))
            parts.append(slice(int(inside[0]), int(inside[-1]) + 1) if inside.size else slice(0, 0))
        k, j, i = parts
        x, y, depth = self._bent
        return (k, j, i), x[k, j, i], y[k, j, i], depth[k, j, i]

    def make_solid(self, box: Box, distance_mm: ScalarField) -> Solid:
        """Return the solid whose surface is at `distance_mm`, which is negative inside."""
        return Solid(box, np.clip(0.5 - distance_mm / self._edge_mm, 0, 1))

    def make_ellipsoid(self, centre: Vector, radii: Vector, lean: float = 0.0) -> Solid:
        """Return an ellipsoid that is sheared leftwards by `lean` mm for each mm of depth."""
        extent = np.add(radii, (abs(lean) * radii[2], 0, 0))
        box, x, y, depth = self.get_region(centre - extent, centre + extent)
        down = depth - float(centre[2])
        offsets = (x - float(centre[0]) - lean * down, y - float(centre[1]), down)
        squares = [
            (offset / float(radius)) ** 2 for offset, radius in zip(offsets, radii, strict=True)
        ]
        level = np.sqrt(squares[0] + squares[1] + squares[2]) + 1e-6
        slope = np.sqrt(sum(s / float(r) ** 2 for s, r in zip(squares, radii, strict=True))) + 1e-9
        return self.make_solid(
            box, np.where(level < 0.05, -float(min(radii)), (level - 1) * level / slope)
        )

    def make_tube(
        self, start: Vector, end: Vector, radius: float, end_radius: float | None = None
    ) -> Solid:
        """Return a cylinder or cone with round ends."""
        end_radius = radius if end_radius is None else end_radius
        extent = max(radius, end_radius)
        box, *position = self.get_region(
            np.minimum(start, end) - extent, np.maximum(start, end) + extent
        )
        direction = np.subtract(end, start).tolist()
        offsets = [p - float(s) for p, s in zip(position, start, strict=True)]
        along = sum(o * r for o, r in zip(offsets, direction, strict=True)) / float(
            np.dot(direction, direction)
        )
        along = np.clip(along, 0, 1)
        distance = np.sqrt(
            sum((o - along * r) ** 2 for o, r in zip(offsets, direction, strict=True))
        )
        return self.make_solid(box, distance - float(radius) - along * float(end_radius - radius))

    def draw_texture(self, solid: Solid, grain_mm: float) -> ScalarField:
        """Return a smooth random field over the box of `solid`, with mean 0 and SD about 1."""
        field = self.rng.standard_normal(solid.coverage.shape, np.float32)
        if field.size < 2:
            return field
        field = ndimage.gaussian_filter(
            field, grain_mm / np.array(self.geometry.spacing_mm[::-1]), mode="wrap", truncate=2.5
        )
        return (field - field.mean()) / (field.std() + 1e-9)

    def apply_texture(self, spread: float, grain_mm: float) -> None:
        """Multiply all uptake painted so far by a random field with a relative SD of `spread`."""
        whole_volume = Solid((slice(None), slice(None), slice(None)), self.suv)
        self.suv *= np.exp(spread * self.draw_texture(whole_volume, grain_mm))

    def paint_solid(self, solid: Solid, suv: float | ScalarField, hu: float | None = None) -> None:
        """Blend `suv`, and `hu` if given, into the voxels in proportion to their coverage."""
        uptake = self.suv[solid.box]
        uptake += solid.coverage * (suv - uptake)
        if hu is not None:
            density = self.hu[solid.box]
            density += solid.coverage * (hu - density)

    def to_patient_mm(self, point: Vector) -> Vector:
        """Return the LPS position of a reference point, ignoring the bending."""
        return (point[0] * self.stretch[0], point[1] * self.stretch[1], -point[2] * self.stretch[2])
