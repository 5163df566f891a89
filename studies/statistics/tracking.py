"""Correlation of an objective metric with the readers' ratings."""

import numpy as np
import pandas as pd

from studies.statistics.base import Interval, ResultModel
from studies.statistics.correlation import compute_jackknife_interval
from studies.statistics.grid import AnswerGrid, compute_nan_mean

MIN_SUBJECTS = 5
MAX_GROUPS = 50


class Tracking(ResultModel):
    """Spearman's correlation, over images, of a metric with the mean rating over readers."""

    metric: str
    n_images: int
    n_subjects: int
    rho: float | None = None
    ci: Interval | None = None
    """By a jackknife over subjects (in 50 groups if there are more), on Fisher's z scale."""
    notes: list[str] = []


def correlate_metrics(grid: AnswerGrid, metrics: pd.DataFrame) -> list[Tracking]:
    """Return Spearman's correlation of each metric with the mean ratings in `grid`.

    `metrics` has `case, arm, measure, value`; several values for one image are averaged.
    """
    ratings = compute_nan_mean(grid.values, axis=1)
    subjects = np.broadcast_to(grid.subjects, ratings.shape)
    results = []
    for name, rows in metrics.groupby("measure", sort=False, observed=True):
        table = rows.pivot_table("value", "arm", "case", observed=True)
        values = table.reindex(index=grid.arms, columns=grid.cases).to_numpy(dtype=float)
        known = np.isfinite(values + ratings)
        if known.any():
            results.append(
                _correlate_metric(str(name), values[known], ratings[known], subjects[known])
            )
    return results


def _correlate_metric(
    metric: str, values: np.ndarray, ratings: np.ndarray, subjects: np.ndarray
) -> Tracking:
    subjects = np.unique(subjects, return_inverse=True)[1]
    result = Tracking(metric=metric, n_images=len(values), n_subjects=int(subjects.max()) + 1)
    rho = _compute_spearman(values, ratings)
    if np.isnan(rho):
        result.notes.append("No correlation: it needs three images, and values that vary.")
        return result
    result.rho = rho
    if result.n_subjects >= MIN_SUBJECTS:
        groups = subjects % MAX_GROUPS
        left_out = [
            _compute_spearman(values[groups != g], ratings[groups != g]) for g in np.unique(groups)
        ]
        result.ci = compute_jackknife_interval(rho, np.array(left_out))
    if result.ci is None:
        result.notes.append("No interval: there are too few cases, or too little variation.")
    return result


def _compute_spearman(x: np.ndarray, y: np.ndarray) -> float:
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan
    return float(pd.DataFrame({"x": x, "y": y}).corr("spearman").to_numpy()[0, 1])
