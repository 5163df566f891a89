"""The options of an import, and its outcomes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from inference.volumes.volume import Units
from studies.datasets.arms import get_baseline_arm
from studies.datasets.models import Dataset
from studies.datasets.store import STANDARD_ARM


class ImportOptions(BaseModel):
    arm: str = ""
    """The arm of the images; by default the dataset's baseline."""
    arm_folders: bool = False
    arm_names: list[str] = []
    """Replacement names for the arms that the directories or manifest give, in their order."""
    keep_names: bool = False
    file_units: Units | None = None
    """The units of volume files; by default they are inferred from the values."""
    time_frame: int | None = Field(None, ge=1)
    case: UUID | None = None
    """The case that all masks, and any CT, belong to."""
    region_kind: str = ""


def get_default_arm_name(dataset: Dataset) -> str:
    """Return the arm for images that name none, or "" if the coordinator has to choose."""
    if baseline := get_baseline_arm(dataset):
        return baseline.name
    names = [arm.name for arm in dataset.arms.all()] or [STANDARD_ARM]
    return names[0] if len(names) == 1 else ""


class ImportStatus(StrEnum):
    ADDED = "added"
    PRESENT = "already there"
    HELD = "held"
    UNUSABLE = "unusable"
    IGNORED = "ignored"


@dataclass
class ImportOutcome:
    """The result for one series, file or region. The field names are stored in `Import`."""

    status: ImportStatus
    title: str
    detail: str = ""
    case_id: str = ""
    case: str = ""
    size_bytes: int | None = None
    """Helps the user to identify the file, whose name is not stored."""
    path: str = ""
    """The path in the source. It may identify, so only the command prints it."""

    def to_stored_dict(self) -> dict[str, Any]:
        """Return every field but `path`."""
        return {key: value for key, value in vars(self).items() if key != "path"}


def summarize_outcomes(outcomes: Iterable[Mapping[str, Any]]) -> str:
    """Return the count of each status, such as "3 added, 1 unusable"."""
    counts = Counter(outcome["status"] for outcome in outcomes)
    return ", ".join(f"{counts[status]} {status}" for status in ImportStatus if counts[status])
