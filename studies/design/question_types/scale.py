"""An ordinal scale of labelled points."""

from typing import TYPE_CHECKING, Any, Literal

from django import forms

from studies.design.question_types.base import AnalysisInput, AnalysisOutput, LabelledQuestion

if TYPE_CHECKING:
    from pandas import DataFrame


class ScaleQuestion(LabelledQuestion):
    """The score is 1 for the first label, which is the worst."""

    kind: Literal["scale"] = "scale"
    detection: bool = False
    """Whether it rates suspicion of a lesion, and is analysed against the truth by ROC."""

    is_asked_per_side = True
    compares_arms = True
    has_scores = True

    @property
    def needs_truth(self) -> bool:
        return self.detection

    def build_form_fields(self) -> dict[str, forms.Field]:
        detection = forms.BooleanField(
            label="It rates suspicion of a lesion",
            required=False,
            help_text="It is then analysed by ROC against the truth.",
        )
        return super().build_form_fields() | {"detection": detection}

    def format_export_columns(self, rows: "DataFrame") -> dict[str, Any]:
        return super().format_export_columns(rows) | {"score": rows["score"].astype("Int64")}

    def analyse_answers(self, data: AnalysisInput) -> AnalysisOutput:
        from studies.analysis.columns import sort_rows
        from studies.statistics.detection import analyse_ratings
        from studies.statistics.scores import analyse_scores

        rows = data.ordered_rows
        options = data.options.model_copy(update={"scale": (1, len(self.labels))})
        if self.detection:
            is_diseased = rows["case"].isin(list(data.load_truth()))
            return AnalysisOutput(analyse_ratings(rows.assign(truth=is_diseased), options))
        return AnalysisOutput(analyse_scores(sort_rows(rows), options, data.metrics))

    def describe_method(self) -> str:
        return f"from 1 = “{self.labels[0]}” to {len(self.labels)} = “{self.labels[-1]}”"
