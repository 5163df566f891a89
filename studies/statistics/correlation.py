"""Association of two arms' measurements: the linear fit, Pearson's r and Lin's concordance."""

import math

import numpy as np
import scipy  # its `stats` takes half a second to load, and loads when first used

from studies.statistics.base import (
    NEGLIGIBLE,
    Interval,
    ResultModel,
    UndefinedStatisticError,
    compute_t_interval,
    compute_t_test,
)

MIN_CLUSTERS = 4


class LinearFit(ResultModel):
    """Least squares of the arm on the reference."""

    slope: float
    slope_ci: Interval | None
    intercept: float
    intercept_ci: Interval | None
    r2: float
    pearson_r: float
    pearson_ci: Interval | None
    pearson_p: float | None


class Ccc(ResultModel):
    """Lin's concordance correlation coefficient."""

    ccc: float
    ci: Interval | None
    bias_correction: float


def fit_line(x: np.ndarray, y: np.ndarray, subjects: np.ndarray) -> LinearFit:
    """Return the least-squares fit of `y` on `x`, with Pearson's r.

    Where a subject has several pairs, the intervals come from a jackknife over subjects.
    """
    _validate_pairs(x, y)
    fit, n = scipy.stats.linregress(x, y), len(x)
    variances, df = np.square([fit.stderr, fit.intercept_stderr]), n - 2
    pearson_ci = _compute_fisher_interval(fit.rvalue, 1 / (n - 3) if n > 3 else math.nan, math.inf)
    p = fit.pvalue if pearson_ci else None
    if subjects.max() + 1 < n:
        slopes, intercepts, r, _ = _fit_without_each_subject(x, y, subjects)
        variances, df = (
            np.array(
                [_compute_jackknife_variance(slopes), _compute_jackknife_variance(intercepts)]
            ),
            len(r) - 1,
        )
        pearson_ci, p = compute_jackknife_interval(fit.rvalue, r), None
        if pearson_ci:
            p = compute_t_test(
                math.atanh(fit.rvalue), _compute_jackknife_variance(np.arctanh(r)), df
            ).p
    slope_ci = compute_t_test(fit.slope, np.nan_to_num(variances[0]), df).ci
    return LinearFit(
        slope=fit.slope,
        slope_ci=slope_ci,
        intercept=fit.intercept,
        intercept_ci=slope_ci and compute_t_interval(fit.intercept, math.sqrt(variances[1]), df),
        r2=fit.rvalue**2,
        pearson_r=fit.rvalue,
        pearson_ci=pearson_ci,
        pearson_p=p,
    )


def compute_ccc(x: np.ndarray, y: np.ndarray, subjects: np.ndarray) -> Ccc:
    """Return Lin's concordance correlation coefficient (1989) of `x` and `y`.

    Its variance is as corrected in 2000, or a jackknife where a subject has several pairs.
    """
    _validate_pairs(x, y)
    n, r, shift = len(x), float(np.corrcoef(x, y)[0, 1]), y.mean() - x.mean()
    accuracy = 2 * x.std() * y.std() / (x.var() + y.var() + shift**2)
    ccc, u2 = r * accuracy, shift**2 / (x.std() * y.std())
    if subjects.max() + 1 < n:
        ci = compute_jackknife_interval(ccc, _fit_without_each_subject(x, y, subjects)[3])
    else:
        variance = (
            (1 - r**2) * accuracy**2 * (1 - ccc**2)
            + 2 * ccc**2 * accuracy * (1 - ccc) * u2
            - ccc**2 * accuracy**2 * u2**2 / 2
        ) / (n - 2)
        ci = _compute_fisher_interval(ccc, variance / max(1 - ccc**2, NEGLIGIBLE) ** 2, math.inf)
    return Ccc(ccc=ccc, ci=ci, bias_correction=accuracy)


def compute_jackknife_interval(r: float, left_out: np.ndarray) -> Interval | None:
    """Return the interval of `r` on Fisher's z scale, from its leave-one-out values `left_out`."""
    if not (np.abs(left_out) < 1 - NEGLIGIBLE).all():
        return None
    return _compute_fisher_interval(
        r, _compute_jackknife_variance(np.arctanh(left_out)), len(left_out) - 1
    )


def _compute_fisher_interval(r: float, z_variance: float, df: float) -> Interval | None:
    if not (z_variance > NEGLIGIBLE**2 and abs(r) < 1 - NEGLIGIBLE):
        return None
    low, high = np.tanh(compute_t_interval(math.atanh(r), math.sqrt(z_variance), df))
    return low, high


def _compute_jackknife_variance(left_out: np.ndarray) -> float:
    usable = len(left_out) >= MIN_CLUSTERS and np.isfinite(left_out).all()
    return (len(left_out) - 1) * float(left_out.var()) if usable else math.nan


def _fit_without_each_subject(x: np.ndarray, y: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Return the slope, intercept, r and CCC (rows) with each subject left out (columns)."""
    u, v = x - x.mean(), y - y.mean()
    sums = np.array(
        [np.bincount(subjects, w) for w in (np.ones_like(u), u, v, u * u, v * v, u * v)]
    )
    rest = sums.sum(axis=1, keepdims=True) - sums
    with np.errstate(all="ignore"):
        mu, mv, uu, vv, uv = rest[1:] / rest[0]
        var_x, var_y, cov = uu - mu**2, vv - mv**2, uv - mu * mv
        mean_x, mean_y, slope = mu + x.mean(), mv + y.mean(), cov / var_x
        ccc = 2 * cov / (var_x + var_y + (mean_y - mean_x) ** 2)
        return np.array([slope, mean_y - slope * mean_x, cov / np.sqrt(var_x * var_y), ccc])


def _validate_pairs(x: np.ndarray, y: np.ndarray) -> None:
    if len(x) < 3:
        raise UndefinedStatisticError("it needs three pairs")
    if any(np.ptp(values) <= NEGLIGIBLE * np.abs(values).max() for values in (x, y)):
        raise UndefinedStatisticError("the values of one arm are all the same")
