"""The analysis of one question of a study."""

from functools import partial
from typing import Annotated

import pandas as pd
from pydantic import Field

from studies.analysis.services import AnswerAnalysis
from studies.design.models import Phase
from studies.design.protocol import Block, Protocol
from studies.design.question_types.base import AnalysisInput
from studies.results.answers import CANNOT_ASSESS, QuestionAnswers
from studies.results.truth import load_truth
from studies.statistics.base import AnalysisOptions, ResultModel

MAX_REMARKS = 1000


class Remark(ResultModel):
    reader: str
    case: str
    shown: str
    """The arm, or the two arms from left to right."""
    text: str


class QuestionResult(ResultModel):
    key: str
    title: str
    primary: bool
    labels: list[str]
    analysis: Annotated[AnswerAnalysis, Field(discriminator="kind")] | None = None
    tallies: dict[str, list[int]] = {}
    """For a type that counts answers: how often each label was chosen, for each arm."""
    n_remarks: int = 0
    remarks: list[Remark] = []
    """Comments, or the reasons for “cannot assess”: the first 1,000. The export has them all."""
    cannot_assess: dict[str, int] = {}
    """For each arm or pair."""


def build_analysis_options(protocol: Protocol, block: Block | None = None) -> AnalysisOptions:
    """Return the analysis settings of `protocol`, with the baseline arm of `block`."""
    return AnalysisOptions(
        reference=block.arms[0] if block else None,
        zeros=protocol.zeros,
        margin=protocol.margin,
        auc_margin=protocol.auc_margin,
    )


def analyse_question(
    phase: Phase, answers: QuestionAnswers, metrics: pd.DataFrame | None = None
) -> QuestionResult:
    """Analyse `answers` by their question's type, and list comments and "cannot assess"."""
    block, question, protocol = answers.block, answers.question, phase.protocol
    has_several_blocks = sum(not other_block.practice for other_block in protocol.blocks) > 1
    result = QuestionResult(
        key=question.key,
        title=f"{block.name}: {question.text}" if has_several_blocks else question.text,
        primary=question.key == protocol.primary,
        labels=list(question.value_labels.values()),
    )
    rows = answers.analysed_rows
    first_rows = rows[~rows["repeat"]]
    _add_remarks(result, first_rows)
    if not (first_rows["missing"] == "").any():
        return result
    output = question.analyse_answers(
        AnalysisInput(
            block=block,
            rows=rows,
            options=build_analysis_options(protocol, block),
            metrics=metrics,
            load_truth=partial(load_truth, phase, answers.inputs, block),
        )
    )
    result.analysis, result.tallies = output.analysis, output.tallies
    if result.analysis:
        result.analysis.question = result.title
    return result


def _add_remarks(result: QuestionResult, rows: pd.DataFrame) -> None:
    declined = rows["missing"] == CANNOT_ASSESS
    rows = rows[declined | (rows["text"] != "")]
    shown = rows["arm"].astype(str)
    if "arm_left" in rows:
        pair = rows["arm_left"].astype(str) + " | " + rows["arm_right"].astype(str)
        shown = shown.where(shown != "", pair)
    result.cannot_assess = shown[declined].value_counts().to_dict()
    result.n_remarks = len(rows)
    table = rows.assign(shown=shown, text=rows["text"] + rows["reason"]).head(MAX_REMARKS)
    result.remarks = [Remark(**row) for row in table[list(Remark.model_fields)].to_dict("records")]
