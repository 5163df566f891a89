"""A scan's voxels, geometry and units."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = tuple[float, float, float]
Box = tuple[slice, slice, slice]
"""A crop of a voxel array, in (z, y, x) order."""

LPS_AXES: tuple[Vector, Vector, Vector] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


class Units(StrEnum):
    SUV = "SUVbw"
    HU = "HU"
    ARBITRARY = "arbitrary"


@dataclass(frozen=True)
class Geometry:
    """The position of a voxel grid in DICOM patient coordinates (LPS, millimetres).

    Vectors are in index order (i, j, k) = (x, y, z), the reverse of the array's axes. `origin_mm`
    is the centre of voxel (0, 0, 0), and `axes[n]` is the unit vector along index n.
    """

    spacing_mm: Vector
    origin_mm: Vector = (0.0, 0.0, 0.0)
    axes: tuple[Vector, Vector, Vector] = LPS_AXES

    @property
    def steps_mm(self) -> NDArray[np.float64]:
        """Row n is the displacement of one step along index n."""
        return np.asarray(self.axes) * np.asarray(self.spacing_mm)[:, None]

    @property
    def voxel_ml(self) -> float:
        return float(np.prod(self.spacing_mm)) / 1000

    def to_patient_mm(self, index_ijk: ArrayLike) -> NDArray[np.float64]:
        """Return the patient coordinates of voxel indices shaped (..., 3)."""
        return np.asarray(index_ijk, dtype=float) @ self.steps_mm + self.origin_mm

    def to_index_ijk(self, point_mm: ArrayLike) -> NDArray[np.float64]:
        """Return the fractional voxel indices of patient coordinates shaped (..., 3)."""
        return (np.asarray(point_mm, dtype=float) - self.origin_mm) @ np.linalg.inv(self.steps_mm)


@dataclass(frozen=True, eq=False)
class Volume:
    voxels_zyx: NDArray[Any]
    geometry: Geometry
    units: Units = Units.ARBITRARY

    def with_voxels(self, voxels_zyx: NDArray[Any]) -> Self:
        """Return a volume with `voxels_zyx` and the same geometry and units."""
        return replace(self, voxels_zyx=voxels_zyx)

    def crop_to_box(self, box: Box) -> Self:
        """Return a view of the voxels in `box`, with the origin moved to match."""
        corner_ijk = [part.start or 0 for part in reversed(box)]
        x, y, z = self.geometry.to_patient_mm(corner_ijk).tolist()
        geometry = replace(self.geometry, origin_mm=(x, y, z))
        return replace(self, voxels_zyx=self.voxels_zyx[box], geometry=geometry)
