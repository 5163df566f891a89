"""Free-response marks, as the ratings that AFROC, wAFROC and the highest-rating ROC compare."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from studies.statistics.base import AnalysisOptions, format_count
from studies.statistics.detection import (
    CaseRatings,
    DetectionAnalysis,
    FigureName,
    MarkRates,
    SampleGetter,
)
from studies.statistics.grid import (
    AnswerGrid,
    check_size,
    factorize_labels,
    get_arms,
    sort_reference_first,
)
from studies.statistics.merit import RatingSample

UNMARKED = -np.inf
NO_HITS = (
    "No mark hit any lesion, so no area or verdict is given. Check that the truth belongs to "
    "these cases, and that lesion positions are patient coordinates (LPS) in millimetres."
)


def analyse_marks(
    marks: pd.DataFrame,
    truth: pd.DataFrame,
    options: AnalysisOptions,
    finished_readings: pd.DataFrame | None = None,
) -> DetectionAnalysis:
    """Return the wAFROC, AFROC and highest-rating ROC analyses of free-response marks.

    `marks` has `reader, case, arm, lesion, score`, with an empty `lesion` for a false mark. `truth`
    has `case, truth, lesion, weight` and optionally `subject`, and lists every case.
    `finished_readings` has `reader, case, arm`; by default every reading was finished.
    """
    grid = _create_unmarked_grid(
        marks if finished_readings is None else finished_readings,
        truth,
        options,
        complete=finished_readings is None,
    )
    notes = _describe_assumptions(marks, grid, complete=finished_readings is None)
    marks = marks.dropna(subset="score")
    lesions = truth[truth["truth"].astype(bool)]
    check_size(len(grid.arms), len(grid.readers), len(lesions))
    arm, reader, case = _get_cell_indices(grid, marks)
    lesion = pd.MultiIndex.from_frame(lesions[["case", "lesion"]]).get_indexer(
        pd.MultiIndex.from_frame(marks[["case", "lesion"]])
    )
    hit, score = lesion >= 0, marks["score"].to_numpy()
    lesion_case = pd.Index(grid.cases).get_indexer(lesions["case"])
    highest_marks, false_marks = grid.values[:, :, lesion_case], np.zeros(grid.values.shape)
    np.maximum.at(highest_marks, (arm[hit], reader[hit], lesion[hit]), score[hit])
    np.maximum.at(grid.values, (arm, reader, case), score)
    np.add.at(false_marks, (arm[~hit], reader[~hit], case[~hit]), 1)
    weights = lesions["weight"].fillna(1)
    weights /= weights.groupby(lesions["case"], observed=True).transform("sum")
    diseased = pd.Series(pd.Index(grid.cases).isin(lesions["case"]), grid.cases)
    ratings = CaseRatings(grid, diseased)
    by_lesion = _LesionRatings(ratings, highest_marks, lesions["case"].to_numpy())
    samples: dict[FigureName, SampleGetter] = {
        "wAFROC": partial(by_lesion.get_samples, weights.to_numpy()),
        "AFROC": partial(by_lesion.get_samples, np.ones(len(lesions))),
        "HrAuc": ratings.get_samples,
    }
    # Without a hit the areas would reflect false marks alone, and still look like a finding.
    result = ratings.analyse_figures(options, samples if hit.any() else {})
    result.n_marks, result.n_hits = len(marks), int(hit.sum())
    result.mark_rates = _compute_mark_rates(grid, highest_marks, false_marks)
    result.notes += [*_describe_missing_hits(result), *notes]
    return result


def _describe_missing_hits(result: DetectionAnalysis) -> list[str]:
    """Return a note if no mark hit a lesion, or one for each arm in which none did."""
    if not result.n_diseased:
        return []
    if not result.n_hits:
        return [NO_HITS]
    arms_read = {rates.arm for rates in result.mark_rates if rates.n_lesions}
    arms_hit = {rates.arm for rates in result.mark_rates if rates.sensitivity}
    return [
        f"No mark in {arm} hit a lesion, so its AFROC areas reflect false marks alone."
        for arm in result.arms
        if arm in arms_read - arms_hit
    ]


def _describe_assumptions(marks: pd.DataFrame, grid: AnswerGrid, *, complete: bool) -> list[str]:
    notes = []
    if unrated := int((marks["score"].isna() & (marks["lesion"] != "")).sum()):
        notes.append(
            f"Taken as no mark: {format_count(unrated, 'row')} with a lesion but no score."
        )
    if complete:
        listed = set(marks[["reader", "arm"]].drop_duplicates().itertuples(index=False))
        notes += [
            f"{reader} has no row in {arm}, and is taken to have read it and marked nothing. "
            "If not, say what was read in a column named “finished”."
            for reader, arm in product(grid.readers, grid.arms)
            if (reader, arm) not in listed
        ]
    return notes


def _create_unmarked_grid(
    finished_readings: pd.DataFrame,
    truth: pd.DataFrame,
    options: AnalysisOptions,
    *,
    complete: bool,
) -> AnswerGrid:
    arms, readers = (
        sort_reference_first(get_arms(finished_readings), options.reference),
        factorize_labels(finished_readings["reader"])[1],
    )
    case, cases = factorize_labels(truth["case"])
    check_size(len(arms), len(readers), len(cases))
    subjects = np.arange(len(cases))
    if "subject" in truth:
        subjects[case] = factorize_labels(truth["subject"])[0]
    values = np.full((len(arms), len(readers), len(cases)), UNMARKED if complete else np.nan)
    grid = AnswerGrid(values, arms, readers, cases, subjects)
    values[_get_cell_indices(grid, finished_readings)] = UNMARKED
    return grid


def _get_cell_indices(grid: AnswerGrid, frame: pd.DataFrame) -> tuple[np.ndarray, ...]:
    axes = {"arm": grid.arms, "reader": grid.readers, "case": grid.cases}
    return tuple(pd.Index(labels).get_indexer(frame[column]) for column, labels in axes.items())


@dataclass(frozen=True)
class _LesionRatings:
    ratings: CaseRatings
    highest_marks: np.ndarray  # arms × readers × lesions: the highest mark on each
    cases: np.ndarray

    def get_samples(
        self, weights: np.ndarray, subgrid: AnswerGrid, arm: str
    ) -> tuple[RatingSample, RatingSample]:
        """Return the highest mark on each lesion, and that on each non-diseased case."""
        grid, healthy = self.ratings.grid, self.ratings.get_samples(subgrid, arm)[1]
        case = pd.Index(subgrid.cases).get_indexer(self.cases)
        is_included = case >= 0
        highest_marks = self.highest_marks[
            grid.arms.index(arm), pd.Index(grid.readers).get_indexer(subgrid.readers)
        ]
        unread = np.isnan(subgrid.values[0][:, case[is_included]])
        lesions = RatingSample(
            ratings=np.where(unread, np.nan, highest_marks[:, is_included]),
            subjects=subgrid.subjects[case[is_included]],
            weights=weights[is_included],
        )
        return lesions, healthy


def _compute_mark_rates(
    grid: AnswerGrid, highest_marks: np.ndarray, false_marks: np.ndarray
) -> list[MarkRates]:
    n_cases, n_lesions = (
        (~np.isnan(grid.values)).sum(axis=2),
        (~np.isnan(highest_marks)).sum(axis=2),
    )
    hits = np.isfinite(highest_marks).sum(axis=2)
    return [
        MarkRates(
            reader=grid.readers[r],
            arm=grid.arms[a],
            n_cases=n_cases[a, r],
            n_lesions=n_lesions[a, r],
            sensitivity=hits[a, r] / n_lesions[a, r] if n_lesions[a, r] else None,
            false_marks_per_case=false_marks[a, r].sum() / n_cases[a, r],
        )
        for a, r in zip(*np.nonzero(n_cases), strict=True)
    ]
