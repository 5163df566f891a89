"""Lesion marks in a volume that is shown singly, each rated on the question's labels."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from django import forms
from pydantic import Field

from studies.datasets.arrays import Grid, deserialize_geometry
from studies.design.answers import Answer, Mark, find_nearest_voxel
from studies.design.question_types.base import (
    AnalysisInput,
    AnalysisOutput,
    GridLoader,
    LabelledQuestion,
    ResponseFields,
)

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from studies.design.lesion_matching import Truth
    from studies.design.protocol import Block


class MarksQuestion(LabelledQuestion):
    kind: Literal["marks"] = "marks"
    tolerance_mm: float = Field(default=15, gt=0, le=100)
    """A mark outside every lesion hits the nearest one whose centre is within this distance."""

    widget = "marks"
    compares_arms = True
    has_scores = True
    locates_lesions = True

    def build_form_fields(self) -> dict[str, forms.Field]:
        tolerance = forms.FloatField(label="A mark hits within (mm)", min_value=1, max_value=100)
        return super().build_form_fields() | {"tolerance_mm": tolerance}

    def find_problems(self, block: "Block") -> Iterator[str]:
        if block.paired or block.kind != "volume":
            yield "lesions can be marked only in volumes that are shown singly"

    def parse_answer(self, answer: Answer, load_grid: GridLoader) -> ResponseFields | None:
        if answer.marks is None:
            return None
        grid = load_grid()
        if not all(self._is_valid_mark(mark, grid) for mark in answer.marks):
            return None
        to_patient_mm = deserialize_geometry(grid).to_patient_mm
        marks = [
            {"point_mm": to_patient_mm(mark.voxel).round(3).tolist(), "rating": mark.rating}
            for mark in answer.marks
        ]
        return {"marks": marks}

    def restore_answer(self, stored: ResponseFields, load_grid: GridLoader) -> dict[str, Any]:
        marks = [
            Mark(voxel=find_nearest_voxel(load_grid(), mark["point_mm"]), rating=mark["rating"])
            for mark in stored["marks"]
        ]
        return {"marks": marks}

    def format_export_columns(self, rows: "DataFrame") -> dict[str, Any]:
        return {"marks": rows["marks"].map(json.dumps, na_action="ignore")}

    def compute_scores(self, rows: "DataFrame") -> "Series":
        """Return each answer's highest rating: 0 without a mark, and NaN without an answer."""
        return (
            rows["marks"]
            .map(lambda marks: max((mark["rating"] for mark in marks), default=0), "ignore")
            .astype(float)
        )

    def build_mark_rows(self, rows: "DataFrame", truth: "Truth") -> "DataFrame":
        from pandas import concat

        from studies.design.lesion_matching import match_marks

        marks = match_marks(rows, truth, self.tolerance_mm)
        return concat([marks, rows[rows["marks"].map(len) == 0]])

    def analyse_answers(self, data: AnalysisInput) -> AnalysisOutput:
        from studies.design.lesion_matching import build_truth_frame, match_marks
        from studies.statistics.agreement import compute_repeatability, split_repeats
        from studies.statistics.marks import analyse_marks

        rows, truth = data.ordered_rows, data.load_truth()
        first_rows = rows[~rows["repeat"]]
        answered = first_rows[first_rows["missing"] == ""]
        marks = match_marks(answered, truth, self.tolerance_mm)
        result = analyse_marks(marks, build_truth_frame(first_rows, truth), data.options, answered)
        scores = split_repeats(rows.assign(score=self.compute_scores(rows)))
        categories = np.arange(len(self.labels) + 1)
        result.repeatability = compute_repeatability(*scores, categories, result.notes)
        return AnalysisOutput(result)

    def describe_method(self) -> str:
        return (
            "by rated marks, which hit if in a lesion or within "
            f"{self.tolerance_mm:g} mm of its centre"
        )

    def _is_valid_mark(self, mark: Mark, grid: Grid) -> bool:
        sizes = zip(mark.voxel, reversed(grid["shape_zyx"]), strict=True)
        return mark.rating in self.options and all(0 <= index < size for index, size in sizes)
