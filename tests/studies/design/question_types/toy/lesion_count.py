"""A toy question type. This module is all that the tests add to the product."""

from typing import Literal

from django import forms
from pydantic import Field

from studies.design.question_types.base import AnalysisOutput, Question


class LesionCountQuestion(Question):
    kind: Literal["lesion_count"] = "lesion_count"
    max_count: int = Field(default=4, ge=1, le=8)

    widget = "options"
    is_asked_per_side = True
    compares_arms = True
    extra_export_columns = {"lesion_count": "The number of lesions that the reader counted."}

    @classmethod
    def get_ready_made_questions(cls):
        return {"Lesion count": cls(key="count", text="How many lesions do you see?")}

    @property
    def options(self):
        return {count: str(count) for count in range(self.max_count + 1)}

    def build_form_fields(self):
        return {"max_count": forms.IntegerField(label="Largest count")}

    def parse_answer(self, answer, load_grid):
        return {"value": answer.value} if answer.value in self.options else None

    def format_export_columns(self, rows):
        return {"lesion_count": rows["score"].astype("Int64")}

    def analyse_answers(self, data):
        from studies.statistics.scores import analyse_scores

        return AnalysisOutput(analyse_scores(data.ordered_rows, data.options, data.metrics))

    def describe_method(self):
        return f"by a count from 0 to {self.max_count}"
