"""Chance-corrected agreement on categories. Weights always come from the full scale."""

import math

import numpy as np

from studies.statistics.base import (
    NEGLIGIBLE,
    Interval,
    ResultModel,
    UndefinedStatisticError,
    clip_interval,
    compute_t_test,
)

ALL_SAME = "every score is the same, which leaves nothing to agree on beyond chance"


def compute_agreement_weights(categories: np.ndarray) -> dict[str, np.ndarray]:
    """Return the matrix of agreement weights between `categories` for each weighting scheme."""
    distance = np.abs(np.subtract.outer(categories, categories)).astype(float)
    steps = np.abs(np.subtract.outer(*[np.arange(len(categories))] * 2))
    penalties = {
        "unweighted": steps > 0,
        "linear": distance,
        "quadratic": distance**2,
        "ordinal": steps * (steps + 1),
    }
    return {name: 1 - penalty / (penalty.max() or 1) for name, penalty in penalties.items()}


def count_categories(scores: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """Return, for each row of `scores`, how many scores fall in each of `categories`."""
    row, column = np.nonzero(~np.isnan(scores))
    cell = row * len(categories) + np.searchsorted(categories, scores[row, column])
    return np.bincount(cell, minlength=len(scores) * len(categories)).reshape(len(scores), -1)


class Kappa(ResultModel):
    kappa: float
    se: float
    ci: Interval | None


class Cohen(ResultModel):
    n: int
    exact_agreement: float
    unweighted: Kappa
    linear: Kappa
    quadratic: Kappa


def compute_cohen_kappa(first: np.ndarray, second: np.ndarray, categories: np.ndarray) -> Cohen:
    """Return Cohen's kappa, unweighted and weighted, on the complete pairs of scores.

    The standard error is that of Fleiss, Cohen and Everitt (1969).
    """
    known = ~np.isnan(first + second)
    n, q = int(known.sum()), len(categories)
    if n < 2:
        raise UndefinedStatisticError("fewer than two cases were scored both times")
    rows, columns = np.searchsorted(categories, [first[known], second[known]])
    table = np.bincount(rows * q + columns, minlength=q * q).reshape(q, q) / n
    if table.diagonal().max() == 1:
        raise UndefinedStatisticError(ALL_SAME)
    weights = compute_agreement_weights(categories)
    kappas = {
        name: _compute_weighted_kappa(table, weights[name], n)
        for name in weights
        if name != "ordinal"
    }
    return Cohen(n=n, exact_agreement=table.trace(), **kappas)


def _compute_weighted_kappa(table: np.ndarray, weights: np.ndarray, n: int) -> Kappa:
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    chance = rows @ weights @ columns
    kappa = ((weights * table).sum() - chance) / (1 - chance)
    influence = weights - (1 - kappa) * np.add.outer(weights @ columns, rows @ weights)
    spread = (table * np.square(influence - (table * influence).sum())).sum()
    test = compute_t_test(kappa, spread / (n * (1 - chance) ** 2), math.inf)
    return Kappa(kappa=kappa, se=test.se or 0, ci=clip_interval(test.ci, -1))


class Fleiss(ResultModel):
    n: int
    kappa: float
    z: float


def compute_fleiss_kappa(counts: np.ndarray) -> Fleiss:
    """Return Fleiss's kappa. `counts` is cases × categories, with the same sum in every row."""
    n, m = len(counts), int(counts.sum(axis=1).max(initial=0))
    if n < 2 or m < 2:
        raise UndefinedStatisticError("fewer than two cases were scored by every reader")
    shares = counts.sum(axis=0) / (n * m)
    if shares.max() == 1:
        raise UndefinedStatisticError(ALL_SAME)
    pq = shares * (1 - shares)
    kappa = 1 - (counts * (m - counts)).sum() / (n * m * (m - 1) * pq.sum())
    # The variance under no agreement: Fleiss, Nee and Landis (1979).
    variance = 2 * (pq.sum() ** 2 - pq @ (1 - 2 * shares)) / (pq.sum() ** 2 * n * m * (m - 1))
    return Fleiss(n=n, kappa=kappa, z=kappa / math.sqrt(variance))


class Krippendorff(ResultModel):
    n: int
    nominal: float
    ordinal: float
    interval: float


def compute_krippendorff_alpha(counts: np.ndarray, categories: np.ndarray) -> Krippendorff:
    """Return Krippendorff's alpha for three metrics. `counts` is cases × categories."""
    counts = counts[_find_multiply_scored(counts)]
    totals = counts.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        raise UndefinedStatisticError(ALL_SAME)
    coincidences = (counts / (counts.sum(axis=1, keepdims=True) - 1)).T @ counts
    expected = np.outer(totals, totals) / (totals.sum() - 1)
    midranks = totals.cumsum() - totals / 2
    distances = {
        "nominal": 1 - np.eye(len(totals)),
        "ordinal": np.subtract.outer(midranks, midranks) ** 2,
        "interval": np.subtract.outer(categories, categories) ** 2,
    }
    alphas = {
        name: 1 - (coincidences * distance).sum() / (expected * distance).sum()
        for name, distance in distances.items()
    }
    return Krippendorff(n=len(counts), **alphas)


class Coefficient(ResultModel):
    value: float
    se: float
    ci: Interval | None
    pa: float
    """Observed agreement."""
    pe: float
    """Chance agreement."""


class Gwet(ResultModel):
    n: int
    ac1: Coefficient
    ac2_linear: Coefficient
    ac2_quadratic: Coefficient
    ac2_ordinal: Coefficient


def compute_gwet_ac(counts: np.ndarray, categories: np.ndarray) -> Gwet:
    """Return Gwet's AC1 and AC2. `counts` is cases × categories.

    The formulas, with the variance over cases, are from Gwet, Handbook of Inter-Rater Reliability
    (2014).
    """
    counts = counts[counts.any(axis=1)]
    is_multiply_scored = _find_multiply_scored(counts)
    if len(categories) < 2:
        raise UndefinedStatisticError(ALL_SAME)
    coefficients = {
        "ac1" if name == "unweighted" else f"ac2_{name}": _compute_gwet_coefficient(
            counts, is_multiply_scored, weights
        )
        for name, weights in compute_agreement_weights(categories).items()
    }
    return Gwet(n=len(counts), **coefficients)


def _compute_gwet_coefficient(
    counts: np.ndarray, is_multiply_scored: np.ndarray, weights: np.ndarray
) -> Coefficient:
    (n, q), scores = counts.shape, counts.sum(axis=1)
    agreed = (counts * (counts @ weights - 1)).sum(axis=1) / np.maximum(scores * (scores - 1), 1)
    case_shares = counts / scores[:, None]
    chances = weights.sum() / (q * (q - 1)) * case_shares @ (1 - case_shares.mean(axis=0))
    pa, pe = agreed[is_multiply_scored].mean(), chances.mean()
    if 1 - pe < NEGLIGIBLE:
        raise UndefinedStatisticError("chance alone would give full agreement")
    value = (pa - pe) / (1 - pe)
    case_values = (
        n / is_multiply_scored.sum() * (agreed - pe * is_multiply_scored)
        - 2 * (1 - value) * (chances - pe)
    ) / (1 - pe)
    test = compute_t_test(value, np.square(case_values - value).sum() / (n * (n - 1)), n - 1)
    return Coefficient(value=value, se=test.se or 0, ci=clip_interval(test.ci, -1), pa=pa, pe=pe)


def _find_multiply_scored(counts: np.ndarray) -> np.ndarray:
    """Return a mask of the cases with several scores; raise if there are fewer than two."""
    is_multiply_scored = counts.sum(axis=1) > 1
    if is_multiply_scored.sum() < 2:
        raise UndefinedStatisticError("fewer than two cases were scored by more than one reader")
    return is_multiply_scored
