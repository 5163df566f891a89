"""Figures of merit for each reader, with their jackknife over subjects, in linear time."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from studies.statistics.grid import AnswerGrid, divide_or_nan


@dataclass(frozen=True)
class Merit:
    """One figure for each reader: a mean score, an AUC, or a difference of two such."""

    readers: list[str]
    values: np.ndarray
    spread: np.ndarray
    """Readers × subjects, scaled so that `spread @ spread.T` is the covariance over cases."""
    n_units: int
    """How many independent units the case variance rests on."""
    sizes: np.ndarray
    """How many subjects each reader's figure rests on."""

    def __sub__(self, other: "Merit") -> "Merit":
        return replace(self, values=self.values - other.values, spread=self.spread - other.spread)

    def get_values_by_reader(self) -> dict[str, float]:
        """Return each reader's figure, by the reader's name."""
        return dict(zip(self.readers, self.values.tolist(), strict=True))


@dataclass(frozen=True)
class RatingSample:
    """The ratings on one side of an AUC: readers × items, NaN where an item was not read."""

    ratings: np.ndarray
    subjects: np.ndarray
    weights: np.ndarray | float = 1.0


def compute_mean_merit(
    grid: AnswerGrid, values: np.ndarray, weights: np.ndarray | float = 1.0
) -> Merit:
    """Return the weighted mean of each row of `values` (readers × cases), ignoring NaN."""
    reader, case = np.nonzero(~np.isnan(values))
    weight = np.broadcast_to(weights, values.shape)[reader, case]
    shape = len(grid.readers), grid.n_subjects
    cell = reader * shape[1] + grid.subjects[case]
    sums, counts = (
        _sum_by_cell(cell, weight * values[reader, case], shape),
        _sum_by_cell(cell, weight, shape),
    )
    total, count = sums.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)
    left_out = divide_or_nan(total - sums, count - counts)
    return _build_jackknife_merit(grid, divide_or_nan(total, count), left_out, counts, shape[1])


def compute_auc_merit(grid: AnswerGrid, high: RatingSample, low: RatingSample) -> Merit:
    """Return each reader's probability that an item of `high` outranks one of `low`.

    A tie counts half. The jackknife removes a subject's pairs from either side, and the pairs
    within that subject only once.
    """
    shape = len(grid.readers), grid.n_subjects
    ratings = np.concatenate([high.ratings.ravel(), low.ratings.ravel()])
    levels = np.unique(ratings[~np.isnan(ratings)])
    x, y = (
        _RankedItems.from_sample(high, levels, shape[1]),
        _RankedItems.from_sample(low, levels, shape[1]),
    )
    x_weight, y_weight = (
        _sum_by_cell(x.cell, x.weight, shape),
        _sum_by_cell(y.cell, y.weight, shape),
    )
    x_total, y_total = x_weight.sum(axis=1, keepdims=True), y_weight.sum(axis=1, keepdims=True)
    wins = _sum_by_cell(x.cell, x.weight * _sum_weights_below(x, y, shape[1]), shape)
    losses = y_weight * x_total - _sum_by_cell(
        y.cell, y.weight * _sum_weights_below(y, x, shape[1]), shape
    )
    within = _sum_by_cell(x.cell, x.weight * _sum_weights_below(x, y, 1), shape)
    total = wins.sum(axis=1, keepdims=True)
    left_out = divide_or_nan(
        total - wins - losses + within, (x_total - x_weight) * (y_total - y_weight)
    )
    rarer = min(int(weight.any(axis=0).sum()) for weight in (x_weight, y_weight))
    areas = divide_or_nan(total, x_total * y_total)
    return _build_jackknife_merit(
        grid, areas, left_out, x_weight + y_weight, min(shape[1], 2 * rarer)
    )


def apply_delong_covariance(merit: Merit, diseased: np.ndarray) -> Merit:
    """Return `merit` with DeLong's covariance, which is the jackknife within each class of case.

    This holds for complete data only.
    """
    n, n_class = len(diseased), np.where(diseased, diseased.sum(), (~diseased).sum())
    return replace(merit, spread=merit.spread * np.sqrt((n_class - 1) / n_class * n / (n - 1)))


@dataclass(frozen=True)
class _RankedItems:
    cell: np.ndarray  # reader × number of subjects + subject
    level: np.ndarray
    weight: np.ndarray
    n_levels: int

    @classmethod
    def from_sample(
        cls, sample: RatingSample, levels: np.ndarray, n_subjects: int
    ) -> "_RankedItems":
        reader, item = np.nonzero(~np.isnan(sample.ratings))
        return cls(
            reader * n_subjects + sample.subjects[item],
            np.searchsorted(levels, sample.ratings[reader, item]),
            np.broadcast_to(sample.weights, sample.subjects.shape)[item],
            len(levels),
        )


def _sum_weights_below(
    items: _RankedItems, others: _RankedItems, cells_in_group: int
) -> np.ndarray:
    """Return, for each item, the weight of the `others` in its group below it; ties count half."""
    keys = others.cell // cells_in_group * others.n_levels + others.level
    distinct, inverse = np.unique(keys, return_inverse=True)
    running = np.concatenate([[0], np.bincount(inverse, others.weight).cumsum()])
    start = items.cell // cells_in_group * items.n_levels
    before, below, through = (
        running[np.searchsorted(distinct, key)]
        for key in (start, start + items.level, start + items.level + 1)
    )
    return (below + through) / 2 - before


def _sum_by_cell(cell: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape)


def _build_jackknife_merit(
    grid: AnswerGrid, values: np.ndarray, left_out: np.ndarray, weights: np.ndarray, n_units: int
) -> Merit:
    """Return the merit of the readers who have a figure. A reader's only case is never left out."""
    has_figure = ~np.isnan(values[:, 0])
    shifts = np.nan_to_num(left_out - values)[has_figure]
    n = max(shifts.shape[1], 1)
    spread = (shifts - shifts.sum(axis=1, keepdims=True) / n) * np.sqrt((n - 1) / n)
    readers, sizes = (
        list(compress(grid.readers, has_figure)),
        np.count_nonzero(weights[has_figure], axis=1),
    )
    return Merit(readers, values[has_figure, 0], spread, int(n_units), sizes)
