"""One answer from an unordered list."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from studies.design.form_fields import find_duplicate_label
from studies.design.question_types.base import AnalysisInput, AnalysisOutput, LabelledQuestion

if TYPE_CHECKING:
    from studies.design.protocol import Block


class SingleChoiceQuestion(LabelledQuestion):
    kind: Literal["single_choice"] = "single_choice"

    is_asked_per_side = True
    has_unique_labels = True

    def find_problems(self, block: "Block") -> Iterator[str]:
        if label := find_duplicate_label(self.labels):
            yield f"“{self.text}” lists the answer “{label}” more than once"

    def analyse_answers(self, data: AnalysisInput) -> AnalysisOutput:
        from pandas import crosstab

        rows, arms = data.rows[~data.rows["repeat"]], data.block.arms
        counts = crosstab(rows["arm"].astype(str), rows["score"])
        counts = counts.reindex(arms, columns=list(self.value_labels)).fillna(0).astype(int)
        return AnalysisOutput(tallies=dict(zip(arms, counts.to_numpy().tolist(), strict=True)))

    def describe_method(self) -> str:
        return "by a single choice"
