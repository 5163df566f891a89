"""Forced choices between two images: preference, Bradley-Terry scores and side bias."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from studies.statistics.agreement import Repeatability, compute_repeatability, split_repeats
from studies.statistics.base import (
    ALPHA,
    AnalysisOptions,
    Interval,
    ResultModel,
    UndefinedStatisticError,
    try_compute,
)
from studies.statistics.bradley_terry import BradleyTerry, fit_bradley_terry
from studies.statistics.claims import Claim, adjust_claims, compute_claim
from studies.statistics.grid import AnswerGrid, divide_or_nan, sort_reference_first
from studies.statistics.merit import compute_mean_merit

TIE = "tie"


class Binomial(ResultModel):
    """The exact test against a half, with the Clopper-Pearson interval. Ties are left out."""

    k: int
    n: int
    n_ties: int
    p: float | None
    ci: Interval | None


def compute_binomial_test(shares: np.ndarray) -> Binomial:
    """Return the exact binomial test of `shares` against 0.5.

    Each share is 1 for a choice of the arm, 0 for the other, 0.5 for a tie and NaN if missing.
    """
    k, lost, ties = (int(mask.sum()) for mask in (shares > 0.5, shares < 0.5, shares == 0.5))
    if k + lost == 0:
        return Binomial(k=0, n=0, n_ties=ties, p=None, ci=None)
    low = special.betaincinv(k, lost + 1, ALPHA / 2) if k else 0
    high = special.betaincinv(k + 1, lost, 1 - ALPHA / 2) if lost else 1
    p = min(2 * special.bdtr(min(k, lost), k + lost, 0.5), 1)
    return Binomial(k=k, n=k + lost, n_ties=ties, p=p, ci=(low, high))


class Preference(ResultModel):
    arm: str
    reference: str
    n_cases: int
    n_choices: int
    n_ties: int
    preference: Claim
    """The share of choices for `arm`; a tie counts half."""
    binomial: dict[str, Binomial]
    """For each reader."""


class ChoiceAnalysis(ResultModel):
    kind: Literal["choices"] = "choices"
    question: str = ""
    arms: list[str]
    """The reference comes first."""
    n_readers: int
    n_cases: int
    n_choices: int
    n_missing: int
    """Rows without a choice."""
    comparisons: list[Preference]
    bradley_terry: BradleyTerry | None
    """Where there are more than two arms."""
    side_bias: Claim | None
    """The share of choices for the left, with each arm weighted equally on either side."""
    repeatability: list[Repeatability]
    notes: list[str]


def analyse_choices(
    frame: pd.DataFrame, options: AnalysisOptions, order: Sequence[str] = ()
) -> ChoiceAnalysis:
    """Return the preferences, Bradley-Terry scores and side bias of forced choices.

    `frame` has `reader, case, arm_left, arm_right, chosen`; `subject` and `repeat` are optional.

    `chosen` is an arm, `TIE`, or null where no choice was made. `order` orders the arms.
    """
    presented_arms = pd.unique(frame[["arm_left", "arm_right"]].to_numpy().ravel())
    arms = sort_reference_first(list(dict.fromkeys([*order, *presented_arms])), options.reference)
    first, repeats = split_repeats(_convert_to_pair_scores(frame, arms))
    answered = first.dropna(subset="score")
    layers = sorted(answered["arm"].unique(), key=int)
    pairs = [divmod(int(layer), len(arms)) for layer in layers]
    grid = AnswerGrid.from_frame(answered, "score", layers)
    comparisons = [
        _compute_preference(grid.select_complete(layer), arms[b], arms[a])
        for layer, (a, b) in zip(layers, pairs, strict=True)
    ]
    adjust_claims([comparison.preference for comparison in comparisons])
    notes = [] if comparisons else ["No comparison: no choice was made."]
    if len(answered) > np.count_nonzero(~np.isnan(grid.values)):
        notes.append(
            "Where a reader chose twice between the same two images, the tests count that once, "
            "and as a tie if the choices differ."
        )
    scores = side_bias = None
    if comparisons:
        side_bias = try_compute(
            notes, "check of side bias", lambda: _compute_side_bias(answered, layers)
        )
    if comparisons and len(arms) > 2:
        scores = try_compute(
            notes, "Bradley-Terry scores", lambda: fit_bradley_terry(grid, pairs, arms)
        )
    repeatability = compute_repeatability(first, repeats, np.array([0, 0.5, 1]), notes)
    return ChoiceAnalysis(
        arms=arms,
        n_readers=len(grid.readers),
        n_cases=len(grid.cases),
        n_choices=len(answered),
        n_missing=len(first) - len(answered),
        comparisons=comparisons,
        bradley_terry=scores,
        side_bias=side_bias,
        repeatability=repeatability,
        notes=notes,
    )


def _convert_to_pair_scores(frame: pd.DataFrame, arms: list[str]) -> pd.DataFrame:
    """Return `frame` as scores: `arm` names the pair, and `score` is its later arm's share."""
    left, right, chosen = (
        pd.Index(arms).get_indexer(frame[column]) for column in ("arm_left", "arm_right", "chosen")
    )
    earlier, later = np.minimum(left, right), np.maximum(left, right)
    tied = frame["chosen"].notna().to_numpy()
    return frame.assign(
        arm=pd.Categorical(earlier * len(arms) + later).rename_categories(str),
        score=np.select([chosen == later, chosen == earlier, tied], [1, 0, 0.5], np.nan),
        later_on_left=left == later,
    )


def _compute_preference(grid: AnswerGrid, arm: str, reference: str) -> Preference:
    shares = grid.values[0]
    return Preference(
        arm=arm,
        reference=reference,
        n_cases=len(grid.cases),
        n_choices=int((~np.isnan(shares)).sum()),
        n_ties=int((shares == 0.5).sum()),
        preference=compute_claim(compute_mean_merit(grid, shares), null=0.5, proportion=True),
        binomial=dict(zip(grid.readers, map(compute_binomial_test, shares), strict=True)),
    )


def _compute_side_bias(answered: pd.DataFrame, layers: list[str]) -> Claim:
    """Return the share of choices for the left, with each arm weighted equally on either side.

    Without the weights, a preference for an arm that was more often on the left would count as side
    bias.
    """
    on_left = answered["later_on_left"]
    grids_by_side = [
        AnswerGrid.from_frame(answered.assign(left=left), "left", layers)
        for left in (answered["score"].where(on_left), 1 - answered["score"].where(~on_left))
    ]
    lefts = np.stack([grid.values for grid in grids_by_side])  # ways × pairs × readers × cases
    seen = ~np.isnan(lefts)
    counts = seen.sum(axis=3, keepdims=True)
    weights = seen * np.nan_to_num(divide_or_nan(counts.min(axis=0), counts))
    if not weights.any():
        raise UndefinedStatisticError("no reader saw the same two arms both ways round")
    total = weights.sum(axis=(0, 1))
    shares = divide_or_nan(np.nansum(weights * lefts, axis=(0, 1)), total)
    return compute_claim(
        compute_mean_merit(grids_by_side[0], shares, total), null=0.5, proportion=True
    )
