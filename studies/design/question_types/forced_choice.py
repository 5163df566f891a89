"""A choice between the two images of a pair."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from django import forms

from studies.design.answers import Answer
from studies.design.question_types.base import (
    AnalysisInput,
    AnalysisOutput,
    GridLoader,
    Question,
    ResponseFields,
)

if TYPE_CHECKING:
    from pandas import DataFrame

    from studies.design.protocol import Block

CHOICE_LABELS = {"left": "Left", "right": "Right", "tie": "No difference"}


class ForcedChoiceQuestion(Question):
    kind: Literal["forced_choice"] = "forced_choice"
    allow_tie: bool = False

    widget = "options"
    compares_arms = True
    arm_columns = ("chosen",)

    @property
    def summary(self) -> str:
        return "Left or right or a tie" if self.allow_tie else "Left or right"

    @property
    def options(self) -> Mapping[Any, str]:
        return {key: text for key, text in CHOICE_LABELS.items() if self.allow_tie or key != "tie"}

    def build_form_fields(self) -> dict[str, forms.Field]:
        return {"allow_tie": forms.BooleanField(label="Allow a tie", required=False)}

    def find_problems(self, block: "Block") -> Iterator[str]:
        if "tie" in block.arms:
            yield "an arm cannot be named “tie”, which the results use for no difference"
        if not block.paired:
            yield f"“{self.text}” is a choice between two images, so it needs pairs"

    def parse_answer(self, answer: Answer, load_grid: GridLoader) -> ResponseFields | None:
        return {"choice": answer.value} if answer.value in self.options else None

    def restore_answer(self, stored: ResponseFields, load_grid: GridLoader) -> dict[str, Any]:
        return {"value": stored["choice"]}

    def derive_columns(self, rows: "DataFrame", responses: "DataFrame") -> dict[str, Any]:
        from studies.statistics.choices import TIE

        masks = [responses["choice"] == choice for choice in ("left", "right", "tie")]
        arms = [rows["arm_left"], rows["arm_right"], TIE]
        return {"chosen": np.select(masks, arms, np.array(None))}

    def format_export_columns(self, rows: "DataFrame") -> dict[str, Any]:
        return {"chosen": rows["chosen"]}

    def analyse_answers(self, data: AnalysisInput) -> AnalysisOutput:
        from studies.statistics.choices import analyse_choices

        return AnalysisOutput(analyse_choices(data.rows, data.options, data.block.arms))

    def describe_method(self) -> str:
        return "by forced choice, with ties allowed" if self.allow_tie else "by forced choice"
