"""The six intraclass correlations of Shrout and Fleiss (1979), from mean squares."""

import numpy as np
from scipy import special

from studies.statistics.base import (
    ALPHA,
    NEGLIGIBLE,
    Interval,
    ResultModel,
    UndefinedStatisticError,
)

FORMS = {
    "ICC1": "ICC(1,1): one-way, single reader",
    "ICC2": "ICC(2,1): two-way random, absolute agreement, single reader",
    "ICC3": "ICC(3,1): two-way mixed, consistency, single reader",
    "ICC1k": "ICC(1,k): one-way, mean of readers",
    "ICC2k": "ICC(2,k): two-way random, absolute agreement, mean of readers",
    "ICC3k": "ICC(3,k): two-way mixed, consistency, mean of readers",
}


class Icc(ResultModel):
    form: str
    n: int
    icc: float | None
    """Null where a negative single-reader value leaves the mean's undefined."""
    f: float | None
    """Null, like p and the interval, where there is no disagreement to estimate error from."""
    df1: int
    df2: int
    p: float | None
    ci: Interval | None


def compute_icc(scores: np.ndarray) -> dict[str, Icc]:
    """Return each of the ICC `FORMS` for `scores`, which is cases × readers without NaN."""
    n, k = scores.shape
    if n < 2 or k < 2:
        raise UndefinedStatisticError("fewer than two cases were scored by every reader")
    cases, readers = scores.mean(axis=1, keepdims=True), scores.mean(axis=0)
    between, judges = k * cases.var(ddof=1), n * readers.var(ddof=1)
    if between <= NEGLIGIBLE * max(scores.var(), 1):
        raise UndefinedStatisticError("every case has the same mean score")
    df_within, df_error = n * (k - 1), (n - 1) * (k - 1)
    within = np.square(scores - cases).sum() / df_within
    error = np.square(scores - cases - readers + scores.mean()).sum() / df_error
    results = {}
    for name, noise, df, bias in (
        ("ICC1", within, df_within, 0.0),
        ("ICC2", error, df_error, k * (judges - error) / n),
        ("ICC3", error, df_error, 0.0),
    ):
        icc = (between - noise) / (between + (k - 1) * noise + bias)
        f = p = ci = None
        if noise > NEGLIGIBLE * between:
            f = between / noise
            p = special.fdtrc(n - 1, df, f)
            df_ci = _compute_agreement_df(icc, judges / error, n, k) if name == "ICC2" else df
            ci = _compute_interval(between, noise, bias, k, n - 1, df_ci)
        shared = {"n": n, "f": f, "df1": n - 1, "df2": df, "p": p}
        results[name] = Icc(form=FORMS[name], icc=icc, ci=ci, **shared)
        low, high = (_apply_spearman_brown(end, k) for end in ci) if ci else (None, None)
        results[f"{name}k"] = Icc(
            form=FORMS[f"{name}k"],
            icc=_apply_spearman_brown(icc, k),
            ci=None if low is None or high is None else (low, high),
            **shared,
        )
    return {name: results[name] for name in FORMS}


def _compute_agreement_df(icc: float, f_readers: float, n: int, k: int) -> float:
    readers, error = k * icc * f_readers, n * (1 + (k - 1) * icc) - k * icc
    with np.errstate(invalid="ignore"):
        return (k - 1) * (n - 1) * (readers + error) ** 2 / ((n - 1) * readers**2 + error**2)


def _compute_interval(
    between: float, noise: float, bias: float, k: int, df1: int, df2: float
) -> Interval | None:
    with np.errstate(all="ignore"):
        limits = between / special.fdtri(df1, df2, [1 - ALPHA / 2, ALPHA / 2])
        low, high = (limits - noise) / (limits + (k - 1) * noise + bias)
    return (low, high) if np.isfinite([low, high]).all() and low < high else None


def _apply_spearman_brown(icc: float, k: int) -> float | None:
    """Return the ICC of the mean of `k` readers, or None where it is undefined."""
    return k * icc / (1 + (k - 1) * icc) if 1 + (k - 1) * icc > NEGLIGIBLE else None
