"""The tables that are exported: answers, iMRMC's layout, and marks with their truth."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from inference.errors import InputError
from studies.analysis.columns import POSITION
from studies.design.blinding_key import get_arm_codes
from studies.design.lesion_matching import build_truth_frame
from studies.design.models import Phase
from studies.design.question_types.base import Question
from studies.results.answers import NOT_READ, QuestionAnswers, load_answers
from studies.results.baseline import BASELINE_COLUMNS, get_baseline_columns
from studies.results.codebook import get_export_columns
from studies.results.inputs import ResultInputs
from studies.results.phases import is_unblinded
from studies.results.truth import load_truth

ARM_COLUMNS = ["arm", "arm_left", "arm_right"]
EMPTY_ANSWER_COLUMNS = {"score": None, "label": None, "text": "", "marks": None}


def build_answers_table(phase: Phase, inputs: ResultInputs) -> pd.DataFrame:
    """Return one row for each scheduled answer, with arm codes until `phase` is unblinded."""
    all_answers = load_answers(phase, inputs, with_times=True)
    table = pd.concat([_format_answer_rows(phase, answers) for answers in all_answers])
    columns = list(get_export_columns(phase.protocol))
    table = table.sort_values("screen", kind="stable").reindex(columns=columns)
    if not phase.ended_at:  # the export must not reveal the screens that are still to be read
        hidden = {"case", "subject", "repeat", *ARM_COLUMNS}
        hidden.update(*(answers.question.arm_columns for answers in all_answers))
        table.loc[table["missing"] == NOT_READ, [name for name in columns if name in hidden]] = None
    return table


def _encode_arms(phase: Phase, answers: QuestionAnswers, rows: pd.DataFrame) -> pd.DataFrame:
    arms = rows.filter([*ARM_COLUMNS, *answers.question.arm_columns]).astype(object)
    if not is_unblinded(phase):
        codes = get_arm_codes(phase, answers.block.key)
        arms = arms.map(lambda arm: codes.get(arm, arm))
    return rows.assign(**arms)


def _format_answer_rows(phase: Phase, answers: QuestionAnswers) -> pd.DataFrame:
    question, rows = answers.question, _encode_arms(phase, answers, answers.rows)
    times = pd.to_datetime(rows["time"], utc=True, format="ISO8601").dt.tz_localize(None)
    timestamps = np.datetime_as_string(times.to_numpy(), unit="s", timezone="UTC")
    return rows.assign(
        question=question.key,
        **EMPTY_ANSWER_COLUMNS | question.format_export_columns(rows),
        repeat=rows["repeat"].astype("Int64"),
        revision=rows["revision"].astype("Int64"),
        time=pd.Series(timestamps, rows.index).where(times.notna()),
        active_s=(rows["active_ms"].astype(float) / 1000).where(times.notna()),
        **get_baseline_columns(phase, answers.block.arms),
    )


def _select_question(
    phase: Phase,
    inputs: ResultInputs,
    key: str,
    is_eligible: Callable[[Question], bool],
    description: str,
) -> QuestionAnswers:
    """Return the question `key`; without one, the primary endpoint or else the first eligible."""
    candidates = [
        answers
        for answers in load_answers(phase, inputs)
        if is_eligible(answers.question) and not answers.block.practice
    ]
    named = [
        answers for answers in candidates if answers.question.key == (key or phase.protocol.primary)
    ]
    if not (matches := named if key else named + candidates):
        raise InputError(
            f"This export needs a question with {description}, and there is no such question."
        )
    return matches[0]


def _get_first_answers(phase: Phase, answers: QuestionAnswers) -> pd.DataFrame:
    rows = answers.analysed_rows
    return _encode_arms(phase, answers, rows[~rows["repeat"] & (rows["missing"] == "")])


def build_imrmc_table(phase: Phase, inputs: ResultInputs, key: str) -> pd.DataFrame:
    """Return one score for each reader, case and arm; with marks, the highest, or 0.

    A detection question also gets the truth rows that iMRMC's `doIMRMC` needs.
    """
    answers = _select_question(
        phase, inputs, key, lambda question: question.has_scores, "a scale or marks"
    )
    rows = _get_first_answers(phase, answers)
    rows["score"] = answers.question.compute_scores(rows)
    table = rows.groupby(["reader", "case", "arm"], observed=True)["score"].mean().reset_index()
    if answers.question.needs_truth:
        cases = table[["case"]].drop_duplicates()
        diseased = (
            cases["case"].isin(list(load_truth(phase, answers.inputs, answers.block))).astype(int)
        )
        table = pd.concat([cases.assign(reader="truth", arm="truth", score=diseased), table])
    table["score"] = table["score"].convert_dtypes()
    names = {"reader": "readerID", "case": "caseID", "arm": "modalityID", "score": "score"}
    return table[list(names)].rename(columns=names)


def build_marks_table(phase: Phase, inputs: ResultInputs, key: str) -> pd.DataFrame:
    """Return a row for each mark, and a row without a score for each answer without marks."""
    answers = _select_question(
        phase, inputs, key, lambda question: question.locates_lesions, "marks"
    )
    rows = _get_first_answers(phase, answers)
    truth = load_truth(phase, answers.inputs, answers.block)
    table = answers.question.build_mark_rows(rows, truth).sort_values("screen", kind="stable")
    table = table.assign(
        score=table["score"].astype("Int64"),
        finished=1,
        **get_baseline_columns(phase, answers.block.arms),
    )
    return table[
        ["reader", "case", "arm", "lesion", "score", *POSITION, "finished", *BASELINE_COLUMNS]
    ]


def build_truth_export_table(phase: Phase, inputs: ResultInputs, key: str) -> pd.DataFrame:
    """Return the lesions of the analysed cases, as the truth file of `build_marks_table`."""
    answers = _select_question(
        phase, inputs, key, lambda question: question.locates_lesions, "marks"
    )
    return build_truth_frame(
        answers.analysed_rows, load_truth(phase, answers.inputs, answers.block)
    )
