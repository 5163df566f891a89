"""The exact lower tail of a signed-rank sum, P(S ≤ L), where S = Σ rank × Binomial(ties, ½).

With few groups of ties, the distributions of two halves of that sum are enumerated and combined.
With many, the generating function E[z^S] is inverted. Both methods omit only terms that are
negligible once the probabilities are tilted by exp(-tilt × S) to centre on L, so a tiny P keeps its
relative precision.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft, special

LOG_TOLERANCE = 36
"""Each error is under exp(-NEGLECTED) of Chernoff's bound on P, which leaves ten digits or more."""
DIRECT_TERM_LIMIT = 30_000
MAX_POINTS = 2**26
STRIDE = 16

SumDistribution = tuple[np.ndarray, np.ndarray]
"""Sums, and their chances."""


@lru_cache(4096)
def compute_signed_rank_cdf(
    limit: int, ranks: tuple[int, ...], ties: tuple[int, ...]
) -> float | None:
    """Return P(S ≤ `limit`) for the distinct integer `ranks` with multiplicities `ties`.

    Return None if that would take too long, as for tens of thousands of distinct differences.
    """
    unit = math.gcd(*ranks)
    limit, rank, count = limit // unit, np.array(ranks) // unit, np.array(ties)
    tilt, log_bound, n_points = _find_saddle_point(limit, rank, count)
    if math.exp(log_bound) == 0:
        return 0
    heads = special.expit(-tilt * rank)
    variance = count * heads * (1 - heads)
    reach = LOG_TOLERANCE / 3 + np.sqrt(
        LOG_TOLERANCE**2 / 9 + 2 * LOG_TOLERANCE * variance
    )  # Bernstein's
    low, high = (np.clip(count * heads + side, 0, count).astype(int) for side in (-reach, reach))
    halves, terms = _split_groups(limit, rank, high - low + 1)
    if terms > DIRECT_TERM_LIMIT and n_points <= MAX_POINTS:
        points = _select_significant_points(n_points, rank, variance)
        if 8 * len(points) * len(rank) < terms:
            mean = _invert_generating_function(limit, rank, count, tilt, points, n_points)
            return math.exp(log_bound - tilt / 2) * mean
    elif terms > 100 * DIRECT_TERM_LIMIT:
        return None
    groups = list(map(_compute_binomial_pmf, rank, count, low, high))
    (sums, probabilities), (others, other_probabilities) = (
        _convolve_groups([groups[index] for index in half], limit) for half in halves
    )
    at_most = np.concatenate([[0], other_probabilities.cumsum()])
    partners = at_most[np.searchsorted(others, limit - sums, side="right")]
    return float(
        (probabilities * partners).sum()
    )  # as a dot product, it would wait on BLAS's threads


def _find_saddle_point(limit: int, rank: np.ndarray, count: np.ndarray) -> tuple[float, float, int]:
    """Return the tilt, the log of Chernoff's bound on P(S ≤ L + ½), and the inversion's size N.

    An inversion on N points has the aliasing error P(S ≤ L ± N) exp(∓ tilt N). The bounds at other
    tilts give an N that makes it negligible.
    """
    min_tilt = 0.1 / math.sqrt((count * rank.astype(float) ** 2).sum())
    tilts = np.exp(np.arange(math.log(min_tilt), math.log(50), 0.06))
    log_factors = np.log1p(np.exp(-np.minimum(np.outer(tilts, rank), 50))) - math.log(2)
    bounds = (count * log_factors).sum(axis=1) + tilts * (limit + 0.5)
    index = np.flatnonzero(bounds <= bounds.min() + 2)[-1]  # a steeper tilt needs fewer points
    required_points = max(
        ((bounds[side] - bounds[index] + LOG_TOLERANCE) / np.abs(tilts[side] - tilts[index])).min()
        for side in (slice(index), slice(index + 1, None))
    )
    strides = fft.next_fast_len(math.ceil(required_points / STRIDE / 2), real=True)
    return tilts[index], bounds[index], 2 * STRIDE * strides


def _split_groups(limit: int, rank: np.ndarray, sizes: np.ndarray) -> tuple[list[list[int]], int]:
    """Return two sets of groups with similar numbers of sums, and the cost of enumerating them."""
    halves: list[list[int]] = [[], []]
    outcomes, spans, terms = [1, 1], [1, 1], 0
    for index in np.argsort(-sizes, kind="stable").tolist():
        half, size = int(outcomes[1] < outcomes[0]), int(sizes[index])
        halves[half].append(index)
        terms += outcomes[half] * size
        spans[half] += int(rank[index]) * (size - 1)
        outcomes[half] = min(outcomes[half] * size, spans[half], limit + 1)
    return halves, terms


def _compute_binomial_pmf(rank: int, count: int, low: int, high: int) -> SumDistribution:
    heads = np.arange(low, high + 1)
    log_ways = -special.betaln(heads + 1, count - heads + 1) - math.log(count + 1)
    return rank * heads, np.exp(log_ways - count * math.log(2))


def _convolve_groups(groups: list[SumDistribution], limit: int) -> SumDistribution:
    """Return the distribution of the groups' total, sorted. Sums over `limit` may be omitted."""
    sums: np.ndarray = np.zeros(1, dtype=np.int64)
    probabilities: np.ndarray = np.ones(1)
    for values, group_probabilities in groups:
        sums, probabilities = (
            np.add.outer(values, sums).ravel(),
            np.outer(group_probabilities, probabilities).ravel(),
        )
        if len(sums) > sums[-1] - sums[0]:
            probabilities = np.bincount(sums - sums[0], probabilities)[: limit - sums[0] + 1]
            sums = np.arange(sums[0], sums[0] + len(probabilities))
    order = np.argsort(sums)
    return sums[order], probabilities[order]


def _select_significant_points(n_points: int, rank: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the points of the upper half circle at which E[z^S] is not negligible.

    At angle a, |E[z^S]| has shrunk by exp(-decay) or more, where decay = Σ variance × (1 - cos(a ×
    rank)). One FFT gives the decay at every point, or at every `STRIDE`th point if there are very
    many. Between those, √(2 decay) changes by at most the SD of S per radian.
    """
    stride = STRIDE if n_points > 10 * DIRECT_TERM_LIMIT else 1
    coarse = n_points // stride
    decay = variance.sum() - fft.rfft(np.bincount(rank % coarse, variance, coarse)).real
    slack = math.sqrt((variance * rank * rank).sum()) * 2 * np.pi * (stride // 2) / n_points
    near = np.flatnonzero(2 * decay < (math.sqrt(2 * LOG_TOLERANCE) + slack) ** 2)
    points = np.add.outer(stride * near, np.arange(stride) - stride // 2).ravel()
    return points[(points >= 0) & (2 * points <= n_points)]


def _invert_generating_function(
    limit: int, rank: np.ndarray, count: np.ndarray, tilt: float, points: np.ndarray, n_points: int
) -> float:
    """Return P(S ≤ L), divided by the value of E[z^S] z^-L at z = exp(-tilt).

    P(S ≤ L) is the mean of E[z^S] z^-L / (1 - z) over the circle |z| = exp(-tilt) (Abate and Whitt
    1992).
    """
    heads, step = special.expit(-tilt * rank), 2 * np.pi / n_points
    angles = step * (np.outer(points, rank) % n_points)
    decay = (count * heads * (1 - heads) * (1 - np.cos(angles))).sum(axis=1)
    points, angles = points[decay < LOG_TOLERANCE], angles[decay < LOG_TOLERANCE]
    logs = (count * np.log(1 - heads + heads * np.exp(1j * angles))).sum(axis=1)
    terms = np.exp(logs - 1j * step * (points * limit % n_points))
    terms /= -np.expm1(1j * step * points - tilt)
    return float((np.where(2 * points % n_points, 2, 1) * terms.real).sum()) / n_points
