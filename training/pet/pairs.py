"""The type that every source of PET training data yields: noisy scans and their target."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from inference.errors import InputError
from inference.volumes.orientation import is_same_grid
from inference.volumes.volume import Units, Volume

CountShare = Annotated[float, Field(gt=0, lt=1)]
"""A fraction of a scan's counts."""


def format_count_level(share: float) -> str:
    """Return `share` as a percentage, such as "30%"."""
    return f"{100 * share:.3g}%"


@dataclass(frozen=True, eq=False)
class AnnotatedScan:
    name: str
    subject: str
    """Scans of one subject are never split between training and testing."""
    lesion_labels_zyx: NDArray[np.uint8] | None
    liver_zyx: NDArray[np.bool_] | None
    """The region in which noise is measured."""


@dataclass(frozen=True, eq=False)
class TrainingPairs(AnnotatedScan):
    """One scan at several count levels, all on one grid and in SUV."""

    inputs: dict[str, Volume]
    """The low-count scans, keyed by the name of their count level."""
    target: Volume

    def __post_init__(self) -> None:
        if not self.inputs:
            raise InputError(f"{self.name} has no low-count scan.")
        for level, volume in {**self.inputs, "high-count": self.target}.items():
            if volume.units != Units.SUV:
                raise InputError(f"The {level} scan of {self.name} is not PET in SUV.")
            if not is_same_grid(volume, self.target):
                raise InputError(
                    f"The {level} scan of {self.name} is not on the grid of its high-count scan."
                )
