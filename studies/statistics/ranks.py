"""Rank tests on paired ordinal scores.

SciPy's signed-rank test is exact only without ties, and scores are nearly all ties.
"""

import math
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from studies.statistics.base import ALPHA, ResultModel, UndefinedStatisticError, Zeros, adjust_holm
from studies.statistics.rank_sums import compute_signed_rank_cdf


class RankSums(ResultModel):
    """All but the sums are null where every difference is zero."""

    w_plus: float
    w_minus: float
    z: float | None = None
    p_exact: float | None = None
    """Conditional on the midranks. Null also for tens of thousands of differences."""
    p_asymptotic: float | None = None
    p_asymptotic_continuity: float | None = None
    rank_biserial: float | None = None

    @property
    def p(self) -> float | None:
        return self.p_asymptotic if self.p_exact is None else self.p_exact


class SignedRank(ResultModel):
    n_pairs: int
    n_zero: int
    n_positive: int
    n_negative: int
    drop_zeros: RankSums
    pratt: RankSums

    def get_rank_sums(self, zeros: Zeros) -> RankSums:
        """Return the test for the treatment of zero differences that `zeros` names."""
        return self.pratt if zeros == "pratt" else self.drop_zeros


def compute_signed_rank_test(differences: np.ndarray) -> SignedRank:
    """Return Wilcoxon's signed-rank test of `differences`, in which NaN is an incomplete pair."""
    known = _clean_differences(differences)
    return SignedRank(
        n_pairs=len(known),
        n_zero=np.count_nonzero(known == 0),
        n_positive=np.count_nonzero(known > 0),
        n_negative=np.count_nonzero(known < 0),
        drop_zeros=_compute_rank_sums(known, "wilcoxon"),
        pratt=_compute_rank_sums(known, "pratt"),
    )


def _clean_differences(differences: np.ndarray) -> np.ndarray:
    return np.round(differences[~np.isnan(differences)], 10)  # 0.3 - 0.1 ties with 0.4 - 0.2


def _compute_rank_sums(known: np.ndarray, zeros: Zeros) -> RankSums:
    nonzero = known[known != 0]
    if not len(nonzero):
        return RankSums(w_plus=0, w_minus=0)
    sizes, counts = np.unique(np.abs(nonzero), return_counts=True)
    rank_offset = len(known) - len(nonzero) if zeros == "pratt" else 0
    doubled_ranks = 2 * (rank_offset + counts.cumsum()) - counts + 1
    ranks = doubled_ranks / 2
    plus = float(ranks[np.searchsorted(sizes, nonzero[nonzero > 0])].sum())
    minus = float(ranks @ counts) - plus
    excess, sd = (plus - minus) / 2, math.sqrt(ranks**2 @ counts) / 2
    lower_tail = compute_signed_rank_cdf(
        round(2 * min(plus, minus)), tuple(doubled_ranks.tolist()), tuple(counts.tolist())
    )
    return RankSums(
        w_plus=plus,
        w_minus=minus,
        z=excess / sd,
        p_exact=None if lower_tail is None else min(2 * lower_tail, 1),
        p_asymptotic=2 * special.ndtr(-abs(excess) / sd),
        p_asymptotic_continuity=2 * special.ndtr(-max(abs(excess) - 0.5, 0) / sd),
        rank_biserial=(plus - minus) / (plus + minus),
    )


class Concordance(ResultModel):
    """Friedman's test, corrected for ties, and Kendall's W, which is its effect size."""

    n: int
    """The number of rankings."""
    chi2: float
    df: int
    p: float
    kendall_w: float


def compute_concordance(scores: np.ndarray) -> Concordance:
    """Return Friedman's test and Kendall's W. Each row of `scores`, without NaN, is one ranking."""
    n, k = scores.shape
    if n < 2 or k < 2:
        raise UndefinedStatisticError("there are too few complete sets of scores")
    centred = pd.DataFrame(scores).rank(axis=1).to_numpy() - (k + 1) / 2
    spread = float(np.square(centred).sum())
    if spread == 0:
        raise UndefinedStatisticError("the scores that it would rank are all tied")
    chi2 = (k - 1) * float(np.square(centred.sum(axis=0)).sum()) / spread
    p = special.chdtrc(k - 1, chi2)
    return Concordance(n=n, chi2=chi2, df=k - 1, p=p, kendall_w=chi2 / (n * (k - 1)))


class Friedman(Concordance):
    """With signed-rank tests for each pair of arms, named “A - B”, and Holm's adjustment."""

    p_exact: dict[str, float | None]
    p_exact_holm: dict[str, float | None]
    p_asymptotic: dict[str, float | None]
    p_asymptotic_holm: dict[str, float | None]

    def list_differing_pairs(self) -> list[str]:
        """Return the names of the pairs whose Holm-adjusted p-value is under `ALPHA`."""
        return [
            pair
            for pair, exact in self.p_exact_holm.items()
            if (p := self.p_asymptotic_holm[pair] if exact is None else exact) is not None
            and p < ALPHA
        ]


def compute_friedman_test(
    scores: np.ndarray, arms: list[str], zeros: Zeros = "wilcoxon"
) -> Friedman:
    """Return Friedman's test of `scores` (arms × cases), leaving out cases that have a NaN."""
    scores = scores[:, ~np.isnan(scores).any(axis=0)]
    overall = compute_concordance(scores.T)
    tests = {
        f"{arms[b]} - {arms[a]}": _compute_rank_sums(
            _clean_differences(scores[b] - scores[a]), zeros
        )
        for a, b in combinations(range(len(arms)), 2)
    }
    columns = {}
    for name in ("p_exact", "p_asymptotic"):
        p_values = [getattr(test, name) for test in tests.values()]
        columns[name] = dict(zip(tests, p_values, strict=True))
        columns[f"{name}_holm"] = dict(zip(tests, adjust_holm(p_values), strict=True))
    return Friedman(**overall.model_dump(), **columns)
