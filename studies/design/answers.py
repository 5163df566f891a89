"""An answer as a reader's browser sends it. `static/src/room/types.ts` has the same shapes."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, StrictInt, StringConstraints

from studies.datasets.arrays import Grid, deserialize_geometry
from studies.design.schema import FrozenSchema

AnswerText = Annotated[str, StringConstraints(strip_whitespace=True, max_length=5000)]


class Mark(FrozenSchema):
    voxel: tuple[StrictInt, StrictInt, StrictInt]
    """The (i, j, k) index in the volume that the reader received."""
    rating: StrictInt


class Answer(FrozenSchema):
    question: str
    side: str = ""
    """Either "left" or "right" if the question is asked for each side of a pair."""
    value: StrictInt | AnswerText | None = None
    """A key of the question's `options`, or text."""
    marks: Annotated[list[Mark], Field(max_length=200)] | None = None
    cannot_assess: AnswerText | None = None
    """The reason that the reader gave for not answering."""


def strip_nul(text: str) -> str:
    """Return `text` without NUL characters, which PostgreSQL cannot store."""
    return text.replace("\0", "")


def find_nearest_voxel(grid: Grid, point_mm: ArrayLike) -> tuple[int, int, int]:
    """Return the (i, j, k) index in `grid` of a point in patient coordinates."""
    i, j, k = np.rint(deserialize_geometry(grid).to_index_ijk(point_mm)).astype(int).tolist()
    return i, j, k
