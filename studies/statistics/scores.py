"""Ordinal scores: tests for each reader, the overall claim, and agreement."""

from collections import defaultdict
from functools import partial
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from studies.statistics.agreement import (
    Agreement,
    Repeatability,
    compute_agreement,
    compute_repeatability,
    get_categories,
    split_repeats,
)
from studies.statistics.base import (
    AnalysisOptions,
    ResultModel,
    UndefinedStatisticError,
    Zeros,
    format_count,
    try_compute,
)
from studies.statistics.claims import Claim, adjust_claims, compute_claim
from studies.statistics.grid import AnswerGrid, compute_nan_mean, get_arms, sort_reference_first
from studies.statistics.kappas import count_categories
from studies.statistics.merit import Merit, RatingSample, compute_auc_merit, compute_mean_merit
from studies.statistics.mrmc import Anova, compute_or_anova
from studies.statistics.ranks import (
    Friedman,
    SignedRank,
    compute_friedman_test,
    compute_signed_rank_test,
)
from studies.statistics.tracking import Tracking, correlate_metrics


class ScoreSummary(ResultModel):
    reader: str
    arm: str
    n: int
    mean: float
    sd: float | None
    median: float
    counts: list[int] | None
    """For each of the analysis's `categories`."""


class ScoreComparison(ResultModel):
    """`arm` minus `reference`, on each reader's complete pairs."""

    arm: str
    reference: str
    n_cases: int
    n_pairs: int
    n_unpaired: int
    """Scores left out because the same reader has none for that case in the other arm."""
    mean_difference: Claim | None
    vgc_auc: Claim | None
    """The chance that an image of `arm` is scored above one of `reference`; a tie is a half."""
    wilcoxon: dict[str, SignedRank]
    """For each reader."""
    wilcoxon_on_reader_mean: SignedRank
    """On each case's mean over readers, so readers are fixed."""
    notes: list[str]


class ScoreAnalysis(ResultModel):
    kind: Literal["scores"] = "scores"
    question: str = ""
    arms: list[str]
    """The reference comes first."""
    categories: list[float] | None
    zeros: Zeros
    n_readers: int
    n_cases: int
    n_scores: int
    n_missing: int
    """Rows without a score."""
    summaries: list[ScoreSummary]
    comparisons: list[ScoreComparison]
    anova: Anova | None = None
    """On the mean score, over the cases that each reader scored in every arm."""
    friedman: dict[str, Friedman] = {}
    """For each reader, where there are more than two arms."""
    friedman_on_reader_mean: Friedman | None = None
    agreement: list[Agreement]
    repeatability: list[Repeatability]
    metric_tracking: list[Tracking]
    notes: list[str]


def analyse_scores(
    frame: pd.DataFrame, options: AnalysisOptions, metrics: pd.DataFrame | None = None
) -> ScoreAnalysis:
    """Return the comparisons with the reference arm, summaries and agreement of ordinal scores.

    `frame` has `reader, case, arm, score`, and optionally `subject` and `repeat`. `metrics` has
    `case, arm, measure, value`.
    """
    notes: list[str] = []
    categories = get_categories(frame["score"].dropna().unique(), options.scale, notes)
    first, repeats = split_repeats(_add_partner_column(frame))
    grid = AnswerGrid.from_frame(
        first, "score", sort_reference_first(get_arms(first), options.reference)
    )
    scored = ~np.isnan(grid.values)
    comparisons = [_compare_arms(grid, arm) for arm in grid.arms[1:]]
    adjust_claims([comparison.mean_difference for comparison in comparisons])
    adjust_claims([comparison.vgc_auc for comparison in comparisons])
    if not comparisons:
        notes.append("No comparison: there is only one arm.")
    if unscored_reader_count := int((~scored.any(axis=(0, 2))).sum()):
        notes.append(f"{format_count(unscored_reader_count, 'reader')} gave no score.")
    if comparisons and grid.n_subjects < len(grid.cases):
        notes.append(
            "Some subjects have several cases. The overall claims allow for that; "
            "the rank tests and agreement treat cases as independent."
        )
    n_scores = int(first["score"].count())
    if averaged := n_scores > scored.sum():
        notes.append("Where a reader scored one image in several pairs, the tests use the mean.")
    repeatability = compute_repeatability(first, repeats, categories, notes)
    result = ScoreAnalysis(
        arms=grid.arms,
        categories=None if categories is None else categories.tolist(),
        zeros=options.zeros,
        n_readers=int(scored.any(axis=(0, 2)).sum()),
        n_cases=int(scored.any(axis=(0, 1)).sum()),
        n_scores=n_scores,
        n_missing=int(first["score"].isna().sum()),
        summaries=_summarise_scores(first, grid, categories),
        comparisons=comparisons,
        agreement=[
            compute_agreement(grid, arm, None if averaged else categories) for arm in grid.arms
        ],
        repeatability=repeatability,
        metric_tracking=[] if metrics is None else correlate_metrics(grid, metrics),
        notes=notes,
    )
    if comparisons:
        _compare_all_arms(grid.select_complete(*grid.arms), result)
    return result


def _summarise_scores(
    rows: pd.DataFrame, grid: AnswerGrid, categories: np.ndarray | None
) -> list[ScoreSummary]:
    groups = rows.dropna(subset="score").groupby(["reader", "arm"], observed=True)["score"]
    scores_by_cell = {
        (str(reader), str(arm)): scores.to_numpy() for (reader, arm), scores in groups
    }
    return [
        ScoreSummary(
            reader=reader,
            arm=arm,
            n=len(scores),
            mean=scores.mean(),
            sd=scores.std(ddof=1) if len(scores) > 1 else None,
            median=np.median(scores),
            counts=None
            if categories is None
            else count_categories(scores[None], categories)[0].tolist(),
        )
        for reader, arm in product(grid.readers, grid.arms)
        if (scores := scores_by_cell.get((reader, arm))) is not None
    ]


def _add_partner_column(frame: pd.DataFrame) -> pd.DataFrame:
    """Add the column `beside`, the arm on the other side, if images were scored in pairs."""
    if "arm_left" not in frame or "arm_right" not in frame:
        return frame
    arm, left, right = (frame[name].to_numpy() for name in ("arm", "arm_left", "arm_right"))
    return frame.assign(beside=np.where(arm == left, right, left))


def compute_difference_merit(pairs: AnswerGrid) -> Merit:
    """Return each reader's mean score in the second arm minus that in the first."""
    return compute_mean_merit(pairs, pairs.values[1] - pairs.values[0])


def compute_vgc_merit(pairs: AnswerGrid) -> Merit:
    """Return each reader's visual-grading AUC (Båth and Månsson 2007), second arm over first."""
    reference, test = (RatingSample(scores, pairs.subjects) for scores in pairs.values)
    return compute_auc_merit(pairs, test, reference)


def _compare_arms(grid: AnswerGrid, arm: str) -> ScoreComparison:
    pairs = grid.select_complete(grid.arms[0], arm)
    differences = pairs.values[1] - pairs.values[0]
    n_pairs = int((~np.isnan(differences)).sum())
    n_scores = int((~np.isnan(grid.values[[0, grid.arms.index(arm)]])).sum())
    notes = [] if n_pairs else ["No comparison: no reader scored a case in both arms."]
    return ScoreComparison(
        arm=arm,
        reference=grid.arms[0],
        n_cases=len(pairs.cases),
        n_pairs=n_pairs,
        n_unpaired=n_scores - 2 * n_pairs,
        mean_difference=compute_claim(compute_difference_merit(pairs)) if n_pairs else None,
        vgc_auc=compute_claim(compute_vgc_merit(pairs), null=0.5, proportion=True)
        if n_pairs
        else None,
        wilcoxon=dict(zip(pairs.readers, map(compute_signed_rank_test, differences), strict=True)),
        wilcoxon_on_reader_mean=compute_signed_rank_test(compute_nan_mean(differences, axis=0)),
        notes=notes,
    )


def _compare_all_arms(complete_grid: AnswerGrid, result: ScoreAnalysis) -> None:
    notes, arms = result.notes, complete_grid.arms
    merits = {
        arm: compute_mean_merit(complete_grid, rows)
        for arm, rows in zip(arms, complete_grid.values, strict=True)
    }
    result.anova = try_compute(notes, "F test of all arms", lambda: compute_or_anova(merits))
    if len(arms) == 2:
        return
    test = partial(compute_friedman_test, arms=arms, zeros=result.zeros)
    readers_by_reason = defaultdict(list)
    for reader, scores in zip(
        complete_grid.readers, complete_grid.values.swapaxes(0, 1), strict=True
    ):
        try:
            result.friedman[reader] = test(scores)
        except UndefinedStatisticError as reason:
            readers_by_reason[str(reason)].append(reader)
    notes += [
        f"No Friedman test for {', '.join(readers)}: {message}."
        for message, readers in readers_by_reason.items()
    ]
    means = compute_nan_mean(complete_grid.values, axis=1)
    result.friedman_on_reader_mean = try_compute(notes, "Friedman test", partial(test, means))
