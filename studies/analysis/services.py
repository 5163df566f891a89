"""Analyses a user's table: reads it, and runs the estimators that apply to each question."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from inference.errors import InputError
from studies.analysis import layouts
from studies.analysis.arm_order import find_reference, list_arms, resolve_arm_order
from studies.analysis.columns import (
    FALSE_WORDS,
    METRIC_KEYS_BY_COLUMN,
    fold_labels,
    parse_flags,
    reject_rows,
    sort_rows,
)
from studies.statistics.base import AnalysisOptions, ResultModel, format_count, try_compute
from studies.statistics.choices import ChoiceAnalysis, analyse_choices
from studies.statistics.claims import Claim
from studies.statistics.detection import DetectionAnalysis, analyse_ratings
from studies.statistics.grid import make_natural_key
from studies.statistics.marks import analyse_marks
from studies.statistics.measurements import MeasurementAnalysis, analyse_measurements
from studies.statistics.planning import (
    PairedSampleSize,
    Pilot,
    SampleSizePlan,
    compute_paired_sample_size,
    plan_sample_size,
)
from studies.statistics.scores import ScoreAnalysis, analyse_scores
from studies.tables.read import InputTable

MAX_QUESTIONS = 500
DEFAULT_EFFECTS = {"scores": 0.5, "choices": 0.15, "detection": 0.05}

AnswerAnalysis = ScoreAnalysis | ChoiceAnalysis | DetectionAnalysis
QuestionAnalysis = Annotated[AnswerAnalysis | MeasurementAnalysis, Field(discriminator="kind")]


class NextStudy(ResultModel):
    """The size of a study for which this table is the pilot, from its first comparison."""

    question: str
    readers_and_cases: SampleSizePlan | None = None
    subjects: PairedSampleSize | None = None
    """For measurements: to detect the `effect` option, or else the observed difference."""


class Analysis(ResultModel):
    schema_version: Literal[1] = 1
    readroom_version: str = Field(default_factory=lambda: version("readroom"))
    options: AnalysisOptions
    analyses: list[QuestionAnalysis]
    """One for each question or measure, sorted by name."""
    planning: list[NextStudy] = []
    notes: list[str] = []


def get_claims_by_pair(part: AnswerAnalysis) -> dict[tuple[str, str], Claim]:
    """Return the main claim of each comparison, by its arm and its reference."""
    match part:
        case ScoreAnalysis():
            return {
                (comparison.arm, comparison.reference): comparison.mean_difference
                for comparison in part.comparisons
                if comparison.mean_difference
            }
        case ChoiceAnalysis():
            return {
                (comparison.arm, comparison.reference): comparison.preference
                for comparison in part.comparisons
            }
    return {
        (comparison.arm, comparison.reference): comparison.difference
        for figure in part.figures[:1]
        for comparison in figure.comparisons
    }


def list_claims(part: AnswerAnalysis) -> list[Claim]:
    """Return the main claim of each comparison."""
    return list(get_claims_by_pair(part).values())


def analyse_table(
    source: bytes | str, options: AnalysisOptions, truth: bytes | None = None
) -> Analysis:
    """Analyse each question in the CSV or XLSX `source`, with an optional `truth` table.

    Raise `InputError`, which names the row or the column, if a table is invalid.
    """
    table, frame = layouts.read_answers(source)
    truth_rows = None if truth is None else layouts.read_truth(truth)
    if truth_rows is not None and "score" not in frame:
        raise InputError("A truth file goes with a table of scores or marks.")
    result = Analysis(options=options, analyses=[])
    if empty_count := len(table.row_numbers) - len(frame):
        result.notes.append(
            f"Left out for having no case and no answer: {format_count(empty_count, 'row')}."
        )
    if "excluded" in frame:
        is_included = fold_labels(frame["excluded"]).isin(["", *FALSE_WORDS])
        if excluded_count := int((~is_included).sum()):
            result.notes.append(f"Left out as excluded: {format_count(excluded_count, 'row')}.")
        frame = frame[is_included]
        if excluded_count and frame.empty:
            raise InputError("Every row has a reason in the column “excluded”.")
    reference = find_reference(list_arms(frame), options.reference)
    references = set()
    for name, rows in _iter_questions(frame):
        order = resolve_arm_order(table, rows, reference)
        question_options = options.model_copy(update={"reference": order.reference})
        if part := _analyse_question(table, rows, name, question_options, order.arms, truth_rows):
            part.notes[:0] = order.notes
            references.add(order.reference)
            result.analyses.append(part)
            result.planning += _plan_next_study(part, name, options.effect, result.notes)
        else:
            result.notes.append(f"“{name}” is not analysed: it has no scores, choices or values.")
    if not result.analyses:
        raise InputError("The table has no scores, choices or values to analyse.")
    if len(references) == 1:
        reference = reference or references.pop()
    result.options = options.model_copy(update={"reference": reference})
    return result


def _iter_questions(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and rows of each question, sorted by block, question and measure."""
    keys = [key for key in ("block", "question", "measure") if key in frame]
    if not keys:
        yield "", frame
        return
    groups = frame.groupby(keys, sort=False, observed=True)
    if len(groups) > MAX_QUESTIONS:
        raise InputError(f"The table has more than {MAX_QUESTIONS} questions.")
    for names, rows in sorted(groups, key=lambda group: list(map(make_natural_key, group[0]))):
        yield ": ".join(filter(None, names)), rows


def _analyse_question(
    table: InputTable,
    rows: pd.DataFrame,
    name: str,
    options: AnalysisOptions,
    arms: list[str],
    truth: pd.DataFrame | None,
) -> QuestionAnalysis | None:
    def has_layout(layout: str) -> bool:
        *_, answer = required = layouts.LAYOUTS[layout]
        return set(required) <= set(rows) and (rows[answer].notna() & (rows[answer] != "")).any()

    part: AnswerAnalysis
    if has_layout("scores"):
        part = _analyse_scores(table, rows, options, arms, truth)
    elif has_layout("forced choices"):
        part = analyse_choices(sort_rows(layouts.validate_choices(table, rows)), options, arms)
    elif has_layout("measurements"):
        rows = _apply_order(layouts.validate_measurements(table, rows), arms)
        return analyse_measurements(rows, options, name)
    else:
        return None
    part.question = name
    return part


def _apply_order(rows: pd.DataFrame, arms: list[str]) -> pd.DataFrame:
    """Sort `rows`, with `arm` as a categorical in the order of `arms`, which estimators follow."""
    arm = rows["arm"].cat.set_categories(arms, ordered=True).cat.remove_unused_categories()
    return sort_rows(rows.assign(arm=arm))


def _analyse_scores(
    table: InputTable,
    rows: pd.DataFrame,
    options: AnalysisOptions,
    arms: list[str],
    truth: pd.DataFrame | None,
) -> AnswerAnalysis:
    if "lesion" in rows and truth is not None:
        marks = layouts.validate_marks(table, rows, truth, options.scale)
        finished_readings = (
            marks[parse_flags(table, rows, "finished")] if "finished" in rows else None
        )
        if finished_readings is not None:
            reject_rows(
                table,
                rows,
                marks["score"].notna() & ~marks.index.isin(finished_readings.index),
                "a mark is in a reading that is not finished",
            )
            finished_readings = _apply_order(finished_readings, arms)
        return analyse_marks(_apply_order(marks, arms), truth, options, finished_readings)
    if "lesion" in rows and (rows["lesion"] != "").any():
        raise InputError(
            "Scores with a “lesion” column are marks, and need a truth file (--truth)."
        )
    rows = layouts.validate_scores(table, rows, options.scale)
    if truth is not None:
        rows = layouts.join_truth(table, rows, truth)
    rows = _apply_order(rows, arms)
    if "truth" in rows:
        return analyse_ratings(rows, options)
    metrics = rows.filter(["case", "arm", *METRIC_KEYS_BY_COLUMN]).rename(
        columns=METRIC_KEYS_BY_COLUMN
    )
    metrics = metrics.melt(["case", "arm"], var_name="measure")
    return analyse_scores(rows, options, metrics if len(metrics) else None)


def _plan_next_study(
    part: QuestionAnalysis, name: str, effect: float | None, notes: list[str]
) -> list[NextStudy]:
    description = f"sample size for “{name}”" if name else "sample size"
    if isinstance(part, MeasurementAnalysis):
        test = next((comparison.paired_t for comparison in part.comparisons), None)
        if test is None:
            return []
        size = (effect or test.mean_difference) / (test.se * (test.df + 1) ** 0.5)
        subjects = try_compute(notes, description, lambda: compute_paired_sample_size(size))
        return [NextStudy(question=name, subjects=subjects)] if subjects else []
    claims, target_effect = list_claims(part), effect or DEFAULT_EFFECTS[part.kind]
    sizes = (
        try_compute(
            notes, description, lambda: plan_sample_size(Pilot.from_claim(claims[0]), target_effect)
        )
        if claims
        else None
    )
    return [NextStudy(question=name, readers_and_cases=sizes)] if sizes else []
