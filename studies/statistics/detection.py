"""Detection studies: ROC, AFROC and weighted AFROC, under the same analysis as the scores."""

from collections.abc import Callable
from dataclasses import dataclass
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
    Estimate,
    ResultModel,
    clip_interval,
    compute_t_tail,
    try_compute,
)
from studies.statistics.claims import Claim, adjust_claims, compute_claim
from studies.statistics.curves import (
    Curve,
    OperatingPoint,
    compute_mean_curve,
    compute_operating_points,
)
from studies.statistics.grid import AnswerGrid, get_arms, sort_reference_first
from studies.statistics.merit import Merit, RatingSample, apply_delong_covariance, compute_auc_merit
from studies.statistics.mrmc import Anova, compute_or_anova

FigureName = Literal["ROC", "wAFROC", "AFROC", "HrAuc"]
SampleGetter = Callable[[AnswerGrid, str], tuple[RatingSample, RatingSample]]
"""The diseased and the non-diseased ratings of one arm, on the answers that a grid holds."""


class NonInferiority(ResultModel):
    """Shown, at a one-sided 2.5%, where the 95% interval lies above −margin."""

    margin: float
    p: float
    shown: bool


class AucComparison(ResultModel):
    arm: str
    reference: str
    difference: Claim
    non_inferiority: NonInferiority | None
    """Of `arm` to `reference`. Null without a stated reference, or without an interval."""


class FigureOfMerit(ResultModel):
    name: FigureName
    areas: dict[str, Estimate]
    """For each arm, on all its answers, with the interval of the overall claim."""
    curves: dict[str, Curve]
    comparisons: list[AucComparison]
    anova: Anova | None = None
    anova_delong: Anova | None = None
    """With DeLong's covariances: for ROC on complete data, with one case for each subject."""
    notes: list[str] = []


class MarkRates(ResultModel):
    reader: str
    arm: str
    n_cases: int
    n_lesions: int
    sensitivity: float | None
    """The share of lesions that were marked."""
    false_marks_per_case: float


class DetectionAnalysis(ResultModel):
    kind: Literal["detection"] = "detection"
    question: str = ""
    arms: list[str]
    """The reference comes first."""
    n_readers: int
    n_diseased: int
    n_healthy: int
    n_missing: int
    """Readings that were not made."""
    n_marks: int | None = None
    """For lesion marks: how many were made."""
    n_hits: int | None = None
    """For lesion marks: how many of them hit a lesion."""
    figures: list[FigureOfMerit]
    """The first is the primary one. Empty if a class of case is absent or no mark hit a lesion."""
    operating_points: list[OperatingPoint] = []
    """For case ratings."""
    mark_rates: list[MarkRates] = []
    """For lesion marks."""
    agreement: list[Agreement] = []
    """Of case ratings."""
    repeatability: list[Repeatability] = []
    notes: list[str]


@dataclass(frozen=True)
class CaseRatings:
    """One rating for each arm, reader and case, and which cases are diseased."""

    grid: AnswerGrid
    diseased: pd.Series

    def get_samples(self, subgrid: AnswerGrid, arm: str) -> tuple[RatingSample, RatingSample]:
        """Return the diseased and the non-diseased ratings of `arm` in `subgrid`."""
        is_diseased = self.diseased[subgrid.cases].to_numpy()
        ratings = subgrid.values[subgrid.arms.index(arm)]
        high, low = (
            RatingSample(ratings[:, side], subgrid.subjects[side])
            for side in (is_diseased, ~is_diseased)
        )
        return high, low

    def analyse_figures(
        self, options: AnalysisOptions, samples: dict[FigureName, SampleGetter]
    ) -> DetectionAnalysis:
        """Return the analysis of each figure of merit in `samples`; the first is primary."""
        is_read = ~np.isnan(self.grid.values)
        is_diseased = self.diseased[self.grid.cases].to_numpy()[is_read.any(axis=(0, 1))]
        has_both_classes = is_diseased.any() and not is_diseased.all()
        return DetectionAnalysis(
            arms=self.grid.arms,
            n_readers=int(is_read.any(axis=(0, 2)).sum()),
            n_diseased=int(is_diseased.sum()),
            n_healthy=int((~is_diseased).sum()),
            n_missing=int((~is_read).sum()),
            figures=[
                _analyse_figure(name, self.grid, get_samples, options)
                for name, get_samples in samples.items()
                if has_both_classes
            ],
            notes=[]
            if has_both_classes
            else ["No AUC: it needs both diseased and non-diseased cases."],
        )


def analyse_ratings(frame: pd.DataFrame, options: AnalysisOptions) -> DetectionAnalysis:
    """Return the ROC analysis of case ratings, with agreement and operating points.

    `frame` has `reader, case, arm, score, truth`; `subject` and `repeat` are optional.
    """
    scores, (frame, repeats) = frame["score"].dropna().unique(), split_repeats(frame)
    grid = AnswerGrid.from_frame(
        frame, "score", sort_reference_first(get_arms(frame), options.reference)
    )
    truth = frame.drop_duplicates("case")
    diseased = pd.Series(truth["truth"].to_numpy(dtype=bool), truth["case"].astype(str).to_numpy())
    ratings = CaseRatings(grid, diseased)
    result = ratings.analyse_figures(options, {"ROC": ratings.get_samples})
    categories = get_categories(scores, options.scale, result.notes)
    result.agreement = [compute_agreement(grid, arm, categories) for arm in grid.arms]
    result.repeatability = compute_repeatability(frame, repeats, categories, result.notes)
    if not result.figures:
        return result
    for arm in grid.arms:
        result.operating_points += compute_operating_points(arm, *ratings.get_samples(grid, arm))
    roc = result.figures[0]
    if roc.anova and not result.n_missing and grid.n_subjects == len(grid.cases):
        is_diseased = diseased[grid.cases].to_numpy()[np.argsort(grid.subjects)]
        merits = _compute_merits(grid, ratings.get_samples)
        delong = {arm: apply_delong_covariance(merit, is_diseased) for arm, merit in merits.items()}
        roc.anova_delong = try_compute(roc.notes, "DeLong test", lambda: _compute_anova(delong))
    return result


def _compute_merits(subgrid: AnswerGrid, samples: SampleGetter) -> dict[str, Merit]:
    return {arm: compute_auc_merit(subgrid, *samples(subgrid, arm)) for arm in subgrid.arms}


def _compute_anova(merits: dict[str, Merit]) -> Anova:
    anova = compute_or_anova(merits)
    for area in anova.arms.values():
        area.ci = clip_interval(area.ci)
    return anova


def _analyse_figure(
    name: FigureName, grid: AnswerGrid, samples: SampleGetter, options: AnalysisOptions
) -> FigureOfMerit:
    result = FigureOfMerit(name=name, areas={}, curves={}, comparisons=[])
    reference, notes = grid.arms[0], result.notes
    for arm in grid.arms:
        subgrid = grid.select_complete(arm)
        merit = _compute_merits(subgrid, samples)[arm]
        if readers_without_auc := [
            reader for reader in subgrid.readers if reader not in merit.readers
        ]:
            notes.append(
                f"No AUC in {arm} for {', '.join(readers_without_auc)}, who read one class of case."
            )
        if merit.readers:
            area = compute_claim(merit, null=0.5, proportion=True)
            result.areas[arm] = Estimate(**area.model_dump(include=set(Estimate.model_fields)))
            result.curves[arm] = compute_mean_curve(*samples(subgrid, arm))
    for arm in grid.arms[1:]:
        pair = _compute_merits(grid.select_complete(reference, arm), samples)
        if pair[arm].readers:
            difference = compute_claim(pair[arm] - pair[reference])
            difference.ci = clip_interval(difference.ci, -1)
            result.comparisons.append(
                AucComparison(
                    arm=arm,
                    reference=reference,
                    difference=difference,
                    non_inferiority=_assess_non_inferiority(difference, options.auc_margin)
                    if reference == options.reference
                    else None,
                )
            )
        else:
            notes.append(f"No comparison of {arm}: no reader read both classes in both arms.")
    adjust_claims([comparison.difference for comparison in result.comparisons])
    if len(grid.arms) > 1:
        merits = _compute_merits(grid.select_complete(*grid.arms), samples)
        result.anova = try_compute(notes, "F test of all arms", lambda: _compute_anova(merits))
    return result


def _assess_non_inferiority(difference: Claim, margin: float) -> NonInferiority | None:
    if difference.se is None or difference.ci is None:
        return None
    p = compute_t_tail((difference.estimate + margin) / difference.se, difference.df or np.inf)
    return NonInferiority(margin=margin, p=p, shown=difference.ci[0] > -margin)
