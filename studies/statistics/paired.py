"""Tests on paired differences. `subjects` holds each pair's subject index, from 0 without gaps."""

import math
import warnings

import numpy as np
from scipy import special

from studies.statistics.base import (
    ALPHA,
    NEGLIGIBLE,
    Estimate,
    Interval,
    ResultModel,
    UndefinedStatisticError,
    compute_t_interval,
    compute_t_quantile,
    compute_t_tail,
    compute_t_test,
)


class PairedT(ResultModel):
    mean_difference: float
    se: float
    t: float
    df: int
    p: float
    ci: Interval


def compute_subject_means(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Return the mean of each subject's `values`."""
    return np.bincount(subjects, values) / np.bincount(subjects)


def compute_paired_t(differences: np.ndarray) -> PairedT:
    """Return the paired t-test. Raise `UndefinedStatisticError` if `differences` do not vary."""
    import pingouin  # slow to import, and analyses of readers' answers do not need it

    pingouin.options["round.column.CI95"] = None  # the default rounds to two decimals
    # `ttest` also computes a Bayes factor, which is not used, and which warns for a large t.
    warnings.filterwarnings("ignore", module="pingouin.bayesian")
    mean, se = _estimate_mean(differences)
    test = pingouin.ttest(differences / se, 0).iloc[0]
    low, high = test["CI95"] * se
    return PairedT(
        mean_difference=mean, se=se, t=test["T"], df=test["dof"], p=test["p_val"], ci=(low, high)
    )


def _estimate_mean(differences: np.ndarray) -> tuple[float, float]:
    """Return the mean and its standard error, or raise if that error is undefined or negligible."""
    if len(differences) < 2:
        raise UndefinedStatisticError("it needs two subjects")
    mean = float(differences.mean())
    scale = float(np.abs(differences).max()) or 1  # so that the threshold holds in any unit
    relative_se = math.sqrt((differences / scale).var(ddof=1) / len(differences))
    if relative_se <= NEGLIGIBLE:
        raise UndefinedStatisticError(
            "every difference is the same" if mean else "there are no differences"
        )
    return mean, relative_se * scale


class Equivalence(ResultModel):
    """Two one-sided tests (TOST) on log ratios."""

    bounds: Interval
    geometric_mean_ratio: float
    ci90: Interval
    t_lower: float
    t_upper: float
    df: int
    p_lower: float
    p_upper: float
    p: float
    equivalent: bool


def compute_tost(log_ratios: np.ndarray, bounds: Interval) -> Equivalence:
    """Test whether the geometric mean ratio lies within `bounds`, by two one-sided t-tests."""
    (mean, se), df = _estimate_mean(log_ratios), len(log_ratios) - 1
    t_lower, t_upper = (mean - np.log(bounds)) / se
    p_lower, p_upper = compute_t_tail(t_lower, df), compute_t_tail(-t_upper, df)
    with np.errstate(over="ignore"):
        low, high = np.exp(compute_t_interval(mean, se, df, 1 - 2 * ALPHA))
    if not np.isfinite(high):
        raise UndefinedStatisticError("the ratios are too far apart for an interval")
    return Equivalence(
        bounds=bounds,
        geometric_mean_ratio=math.exp(mean),
        ci90=(low, high),
        t_lower=t_lower,
        t_upper=t_upper,
        df=df,
        p_lower=p_lower,
        p_upper=p_upper,
        p=max(p_lower, p_upper),
        equivalent=max(p_lower, p_upper) < ALPHA,
    )


def compute_cluster_robust_mean(values: np.ndarray, subjects: np.ndarray) -> Estimate:
    """Return the mean over pairs, with the CR1 sandwich variance and subjects − 1 df."""
    residuals = np.bincount(subjects, values - values.mean())
    n = len(residuals)
    variance = n / max(n - 1, 1) * np.square(residuals).sum() / len(values) ** 2
    return compute_t_test(values.mean(), variance, n - 1)


class BlandAltman(ResultModel):
    n: int
    nested: bool
    """Whether some subjects have several pairs, and Zou's (2013) method was used."""
    bias: float
    sd: float
    bias_ci: Interval
    lower: float
    lower_ci: Interval
    upper: float
    upper_ci: Interval


def compute_bland_altman(
    differences: np.ndarray,
    subjects: np.ndarray,
    multiplier: float = 1.96,
    *,
    simplyagree: bool = False,
) -> BlandAltman:
    """Return the bias and the limits of agreement of `differences`, with their intervals.

    `simplyagree` follows that R package, whose `agree_nest` departs from Zou's paper: it gives a
    degree of freedom within subjects to each subject with one pair, which narrows the limits.
    """
    means = compute_subject_means(differences, subjects)
    (bias, se), n = _estimate_mean(means), len(differences)
    nested = len(means) < n
    if nested:
        multiplier = compute_t_quantile(math.inf)
        sd, inward, outward = _compute_mover_limits(
            differences, subjects, se, multiplier, simplyagree
        )
    else:
        sd = float(differences.std(ddof=1))
        inward = outward = compute_t_quantile(n - 1) * sd * math.sqrt(3 / n)
    lower, upper = bias - multiplier * sd, bias + multiplier * sd
    return BlandAltman(
        n=n,
        nested=nested,
        bias=bias,
        sd=sd,
        bias_ci=compute_t_interval(bias, se, math.inf if nested else n - 1),
        lower=lower,
        lower_ci=(lower - outward, lower + inward),
        upper=upper,
        upper_ci=(upper - inward, upper + outward),
    )


def _compute_mover_limits(
    differences: np.ndarray, subjects: np.ndarray, bias_se: float, z: float, simplyagree: bool
) -> tuple[float, float, float]:
    """Return the SD of one difference, and the inner and outer widths of a limit's interval.

    This is the method of variance estimates recovery (MOVER) of Zou (2013).
    """
    means, sizes = compute_subject_means(differences, subjects), np.bincount(subjects)
    dfs = np.array([len(means) - 1, len(differences) - len(means)])
    divisor = dfs[1] + simplyagree * np.count_nonzero(sizes == 1)
    within = np.square(differences - means[subjects]).sum() / divisor
    parts = np.array([means.var(ddof=1), (1 - (1 / sizes).mean()) * within])
    low, high = (
        np.linalg.norm(parts * (1 - dfs / special.chdtri(dfs, tail)))
        for tail in (ALPHA / 2, 1 - ALPHA / 2)
    )
    sd = math.sqrt(parts.sum())
    inward = z * math.hypot(bias_se, sd - math.sqrt(parts.sum() - low))
    outward = z * math.hypot(bias_se, math.sqrt(parts.sum() + high) - sd)
    return sd, inward, outward
