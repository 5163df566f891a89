"""Empirical operating characteristics, averaged over readers."""

import numpy as np

from studies.statistics.base import ResultModel
from studies.statistics.grid import compute_nan_mean, divide_or_nan
from studies.statistics.merit import RatingSample

POINTS = 201
MAX_THRESHOLDS = 11


class Curve(ResultModel):
    """The readers' mean share of lesions or diseased cases found, at each false-positive share."""

    x: list[float]
    y: list[float]


class OperatingPoint(ResultModel):
    """Means over readers, where a rating of `threshold` or more is called diseased."""

    arm: str
    threshold: float
    sensitivity: float
    specificity: float


def compute_mean_curve(high: RatingSample, low: RatingSample) -> Curve:
    """Return the readers' mean curve of the diseased ratings `high` against the others, `low`."""
    x = np.linspace(0, 1, POINTS)
    curves = []
    for reader in range(len(high.ratings)):
        ratings = np.concatenate([high.ratings[reader], low.ratings[reader]])
        thresholds = np.unique(ratings[~np.isnan(ratings)])[::-1]
        true, false = (_compute_share_at_least(side, reader, thresholds) for side in (high, low))
        if not np.isnan(true + false).any():
            curves.append(np.interp(x, np.append(0, false), np.append(0, true)))
    return Curve(x=[0, *x.tolist()], y=[0, *np.mean(curves, axis=0).tolist()])


def compute_operating_points(
    arm: str, high: RatingSample, low: RatingSample
) -> list[OperatingPoint]:
    """Return the mean sensitivity and specificity at each threshold of a discrete rating.

    A rating with more than `MAX_THRESHOLDS` thresholds counts as continuous, and gives none.
    """
    ratings = np.concatenate([high.ratings, low.ratings], axis=1)
    thresholds = np.unique(ratings[~np.isnan(ratings)])[1:]
    if len(thresholds) > MAX_THRESHOLDS:
        return []
    true, false = (
        compute_nan_mean(
            np.array([_compute_share_at_least(side, r, thresholds) for r in range(len(ratings))]), 0
        )
        for side in (high, low)
    )
    return [
        OperatingPoint(
            arm=arm,
            threshold=threshold,
            sensitivity=sensitivity,
            specificity=1 - false_positive_rate,
        )
        for threshold, sensitivity, false_positive_rate in zip(thresholds, true, false, strict=True)
        if not np.isnan(sensitivity + false_positive_rate)
    ]


def _compute_share_at_least(
    sample: RatingSample, reader: int, thresholds: np.ndarray
) -> np.ndarray:
    ratings = sample.ratings[reader]
    order = np.argsort(ratings)[: np.count_nonzero(~np.isnan(ratings))]
    running = np.append(0, np.broadcast_to(sample.weights, ratings.shape)[order].cumsum())
    return 1 - divide_or_nan(running[np.searchsorted(ratings[order], thresholds)], running[-1])
