"""The storage format of volumes: uncompressed .npy files, and grids as JSON."""

from collections.abc import Iterator
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np
from django.db.models.fields.files import FieldFile
from numpy.lib import format as npy
from numpy.typing import NDArray

from inference.volumes.orientation import to_vector
from inference.volumes.volume import Geometry, Units, Volume
from studies.core.storage import UncachedFile

Grid = dict[str, Any]


def serialize_grid(volume: Volume) -> Grid:
    """Return the shape and geometry of `volume` as stored in JSON fields."""
    geometry = volume.geometry
    return {
        "shape_zyx": list(volume.voxels_zyx.shape),
        "spacing_mm": list(to_vector(geometry.spacing_mm)),
        "origin_mm": list(to_vector(geometry.origin_mm)),
        "axes": [list(to_vector(axis)) for axis in geometry.axes],
    }


def deserialize_geometry(grid: Grid) -> Geometry:
    """Return the geometry of a stored `grid`."""
    i, j, k = map(to_vector, grid["axes"])
    return Geometry(to_vector(grid["spacing_mm"]), to_vector(grid["origin_mm"]), (i, j, k))


def make_empty_volume(grid: Grid) -> Volume:
    """Return a zero volume on `grid` that allocates no voxel memory."""
    return Volume(np.broadcast_to(np.uint8(0), grid["shape_zyx"]), deserialize_geometry(grid))


class ArrayFile(UncachedFile):
    """An array as a .npy file. Reading it through `chunks` does not copy the array."""

    def __init__(self, array: NDArray[Any]) -> None:
        array, header = np.ascontiguousarray(array), BytesIO()
        npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
        self.name, self.parts = "array.npy", (header.getvalue(), array.ravel().view(np.uint8).data)

    def chunks(self, chunk_size: int | None = None) -> Iterator[Any]:
        return iter(self.parts)

    @cached_property
    def file(self) -> BytesIO:  # type: ignore[override]
        return BytesIO(b"".join(self.parts))


def read_array(file: FieldFile) -> NDArray[Any]:
    """Return the array in the stored .npy `file`."""
    with file.storage.open(str(file.name)) as content:
        return np.load(content, allow_pickle=False)


def read_stored_volume(file: FieldFile, grid: Grid, units: str) -> Volume:
    """Return the stored .npy `file` as a volume on `grid`."""
    return Volume(read_array(file), deserialize_geometry(grid), Units(units))
