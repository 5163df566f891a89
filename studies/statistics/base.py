"""Shared by all estimators: the options, the base model of results, and t intervals."""

import math
from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from scipy import special

ALPHA = 0.05
NEGLIGIBLE = 1e-12  # a spread this small, relative to the values, is rounding error

Interval = tuple[float, float]
Zeros = Literal["wilcoxon", "pratt"]
T = TypeVar("T")


class ResultModel(BaseModel):
    """A result holds no NaN and no infinity: what cannot be computed is null, with a note."""

    model_config = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True, extra="forbid")


class AnalysisOptions(ResultModel):
    reference: str | None = None
    """The arm that the others are compared with. Non-inferiority is tested only against it."""
    scale: tuple[int, int] | None = None
    """The lowest and highest score that could be given."""
    zeros: Zeros = "wilcoxon"
    """Whether zero differences are dropped before ranking (wilcoxon) or after (pratt)."""
    margin: float = Field(default=1.05, gt=1)
    """Measurements are equivalent if their ratio lies between 1 / margin and margin."""
    auc_margin: float = Field(default=0.05, gt=0, lt=1)
    """The loss of AUC that non-inferiority rules out."""
    effect: float | None = Field(default=None, gt=0)
    """The true difference that a next study is planned to detect."""


class UndefinedStatisticError(Exception):
    """The statistic is undefined for these data. The message is a clause that says why."""


def try_compute(notes: list[str], description: str, compute: Callable[[], T]) -> T | None:
    """Return `compute()`. If it is undefined, append the reason to `notes` and return None."""
    try:
        return compute()
    except UndefinedStatisticError as reason:
        notes.append(f"No {description}: {reason}.")
        return None


class Estimate(ResultModel):
    estimate: float
    se: float | None = None
    df: float | None = None
    """Degrees of freedom; null beside an interval means that the normal distribution was used."""
    ci: Interval | None = None
    """95% confidence interval."""
    p: float | None = None
    """Two-sided."""


def compute_t_quantile(df: float, level: float = 1 - ALPHA) -> float:
    """Return the half-width, in standard errors, of a two-sided t interval at `level`."""
    return float(special.stdtrit(df, (1 + level) / 2))


def compute_t_tail(t: float, df: float) -> float:
    """Return P(T > t) for Student's distribution with `df` degrees of freedom."""
    return float(special.stdtr(df, -t))


def compute_t_interval(centre: float, se: float, df: float, level: float = 1 - ALPHA) -> Interval:
    """Return the two-sided t interval around `centre` at `level`."""
    half_width = compute_t_quantile(df, level) * se
    return centre - half_width, centre + half_width


def compute_t_test(estimate: float, variance: float, df: float, null: float | None = 0) -> Estimate:
    """Return `estimate` with its t interval and its two-sided p-value against `null`.

    The interval and the p-value are None if `variance` is negligible or `df` is not positive. The
    p-value is also None if `null` is None.
    """
    se = math.sqrt(max(variance, 0))
    if df <= 0 or se <= NEGLIGIBLE * max(abs(estimate), 1):
        return Estimate(estimate=estimate)
    return Estimate(
        estimate=estimate,
        se=se,
        df=df if math.isfinite(df) else None,
        ci=compute_t_interval(estimate, se, df),
        p=None if null is None else 2 * compute_t_tail(abs(estimate - null) / se, df),
    )


def clip_interval(interval: Interval | None, low: float = 0, high: float = 1) -> Interval | None:
    """Return `interval` limited to [`low`, `high`], or None if it is None."""
    return (max(interval[0], low), min(interval[1], high)) if interval else None


def adjust_holm(p_values: list[float | None]) -> list[float | None]:
    """Return Holm-adjusted `p_values`. A None stays None, but counts towards the family's size."""
    adjusted: list[float | None] = [None] * len(p_values)
    largest = 0.0
    for rank, (p, index) in enumerate(
        sorted((p, i) for i, p in enumerate(p_values) if p is not None)
    ):
        largest = adjusted[index] = max(largest, min(p * (len(p_values) - rank), 1))
    return adjusted


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the plural unless `count` is 1, such as “2 readers”."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
