"""The true lesions of a detection study, and the matching of readers' marks to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from studies.analysis.columns import POSITION
from studies.datasets.arrays import deserialize_geometry, make_empty_volume
from studies.datasets.models import Region
from studies.datasets.regions import get_region_mask


@dataclass(frozen=True)
class TruthLesion:
    name: str
    weight: float
    centre_mm: np.ndarray
    region: Region | None = None
    mask_zyx: np.ndarray | None = None

    @classmethod
    def from_region(cls, region: Region) -> "TruthLesion":
        """Return a lesion of weight 1, centred on the centroid of `region`."""
        box = make_empty_volume(region.geometry)
        mask = get_region_mask(region, box)
        centre = box.geometry.to_patient_mm(np.argwhere(mask).mean(axis=0)[::-1])
        return cls(region.name, 1, centre, region, mask)

    def contains(self, points_mm: np.ndarray) -> np.ndarray:
        """Return whether each point is inside the mask. A lesion without one contains none."""
        if self.region is None or self.mask_zyx is None:
            return np.zeros(len(points_mm), bool)
        zyx = np.rint(deserialize_geometry(self.region.geometry).to_index_ijk(points_mm)[:, ::-1])
        in_box = zyx.clip(0, np.array(self.mask_zyx.shape) - 1).astype(int)
        return (zyx == in_box).all(axis=1) & self.mask_zyx[tuple(in_box.T)]


Truth = dict[str, list[TruthLesion]]
"""The lesions of each diseased case, by its label."""


def match_points_to_lesions(
    points_mm: np.ndarray, lesions: list[TruthLesion], tolerance_mm: float
) -> np.ndarray:
    """Return the name of the lesion that each point hits, or "" for a miss.

    A point hits the lesion that contains it, or else the nearest whose centre is within
    `tolerance_mm`.
    """
    inside = np.array([lesion.contains(points_mm) for lesion in lesions])
    distances = np.array(
        [np.linalg.norm(points_mm - lesion.centre_mm, axis=1) for lesion in lesions]
    )
    hit = np.where(inside.any(axis=0), inside, distances <= tolerance_mm)
    nearest = np.where(hit, distances, np.inf).argmin(axis=0)
    return np.where(hit.any(axis=0), np.array([lesion.name for lesion in lesions])[nearest], "")


def match_marks(rows: pd.DataFrame, truth: Truth, tolerance_mm: float) -> pd.DataFrame:
    """Return a row for each mark: its answer's columns, and its `lesion`, `score` and position."""
    marks = rows.explode("marks").dropna(subset="marks")
    points = np.reshape([mark["point_mm"] for mark in marks["marks"]], (-1, 3))
    names = np.full(len(points), "", dtype=object)
    for case, indices in marks.groupby("case", observed=True).indices.items():
        if lesions := truth.get(str(case)):
            names[indices] = match_points_to_lesions(points[indices], lesions, tolerance_mm)
    return marks.assign(
        lesion=names,
        score=np.array([mark["rating"] for mark in marks["marks"]], dtype=float),
        **dict(zip(POSITION, points.T, strict=True)),
    )


def build_truth_frame(rows: pd.DataFrame, truth: Truth) -> pd.DataFrame:
    """Return the lesions of the cases in `rows`, in the layout of a truth file."""
    records: list[tuple[Any, ...]] = []
    for case, subject in rows[["case", "subject"]].drop_duplicates().itertuples(index=False):
        lesion_rows = [
            (1, lesion.name, lesion.weight, *lesion.centre_mm) for lesion in truth.get(case, [])
        ]
        records += [(case, subject, *row) for row in lesion_rows or [(0, "", *[np.nan] * 4)]]
    columns = ["case", "subject", "truth", "lesion", "weight", *POSITION]
    return pd.DataFrame(records, columns=columns).sort_values("case", kind="stable")
