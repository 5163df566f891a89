"""The Obuchowski-Rockette analysis (1995) with the degrees of freedom of Hillis (2007)."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy import special

from studies.statistics.base import (
    NEGLIGIBLE,
    Estimate,
    ResultModel,
    UndefinedStatisticError,
    compute_t_test,
)
from studies.statistics.merit import Merit


class Components(ResultModel):
    """The sources of variance in one figure for each reader."""

    ms_reader: float
    """The variance of the figure between readers."""
    var_error: float
    """The variance of one reader's figure over samples of cases."""
    cov2: float
    """The covariance of two readers' figures over samples of cases."""

    @classmethod
    def from_merit(cls, merit: Merit) -> "Components":
        """Estimate the variance components of `merit`."""
        n = len(merit.values)
        sum_of_squares = float(np.square(merit.spread).sum())
        between = float(np.square(merit.spread.sum(axis=0)).sum()) - sum_of_squares
        return cls(
            ms_reader=float(merit.values.var(ddof=1)) if n > 1 else 0,
            var_error=sum_of_squares / n,
            cov2=between / (n * (n - 1)) if n > 1 else 0,
        )

    @property
    def shared(self) -> float:
        """The covariance between readers, or zero if its estimate is negative."""
        return max(self.cov2, 0)

    @property
    def var_reader(self) -> float:
        """The variance between readers beyond their error. The estimate can be negative."""
        return self.ms_reader - self.var_error + self.shared


def compute_hillis_df(mean_square: float, shared: float, df: float) -> float:
    """Return Hillis's denominator degrees of freedom.

    `shared` is the case term of the test's denominator: readers × the covariance.
    """
    return df * (1 + shared / mean_square) ** 2 if mean_square > NEGLIGIBLE**2 else math.inf


class Models(ResultModel):
    """The textbook test under each choice of what is sampled."""

    random: Estimate
    """Readers and cases random."""
    fixed_readers: Estimate
    fixed_cases: Estimate

    @classmethod
    def from_merit(cls, merit: Merit, null: float | None) -> "Models":
        """Test the readers' mean of `merit` against `null` under each model."""
        n, mean, components = (
            len(merit.values),
            float(merit.values.mean()),
            Components.from_merit(merit),
        )
        df = compute_hillis_df(components.ms_reader, n * components.shared, n - 1) if n > 1 else 0
        fixed_variance = (components.var_error + (n - 1) * components.shared) / n
        return cls(
            random=compute_t_test(mean, components.ms_reader / n + components.shared, df, null),
            fixed_readers=compute_t_test(mean, fixed_variance, math.inf, null),
            fixed_cases=compute_t_test(mean, components.ms_reader / n, n - 1, null),
        )


class FixedReaders(ResultModel):
    chi2: float
    df: int
    p: float
    difference_se: float


class Anova(ResultModel):
    """All arms together, with a pooled error, as MRMCaov and RJafroc report it."""

    n_readers: int
    by_reader: dict[str, dict[str, float]]
    """Arm, then reader."""
    var_error: float
    cov1: float
    cov2: float
    cov3: float
    ms_arm: float
    ms_arm_reader: float
    f: float
    df1: int
    df2: float | None
    """Null for infinite."""
    p: float
    differences: dict[str, Estimate]
    """Named “A - B”; not adjusted for multiplicity."""
    arms: dict[str, Estimate]
    fixed_readers: FixedReaders | None


def compute_or_anova(merits: Mapping[str, Merit]) -> Anova:
    """Return the F test of all arms. Every arm's merit has the same readers and subjects."""
    values = np.stack([merit.values for merit in merits.values()])
    n_arms, n = values.shape
    if n < 2:
        raise UndefinedStatisticError("it needs two readers who answered in every arm")
    var, cov1, cov2, cov3 = _compute_covariances(
        np.stack([merit.spread for merit in merits.values()])
    )
    means, df1 = values.mean(axis=1), n_arms - 1
    ms_arm = n * float(means.var(ddof=1))
    residuals = values - means[:, None] - values.mean(axis=0) + values.mean()
    ms_arm_reader = float(np.square(residuals).sum()) / (df1 * (n - 1))
    shared = max(cov2 - cov3, 0)
    error, fixed_error = ms_arm_reader + n * shared, var - cov1 + (n - 1) * shared
    if error < NEGLIGIBLE * var + NEGLIGIBLE**2:
        raise UndefinedStatisticError("the differences between arms do not vary between readers")
    df2, f = compute_hillis_df(ms_arm_reader, n * shared, df1 * (n - 1)), ms_arm / error
    finite = math.isfinite(df2)
    arm_means = dict(zip(merits, means.tolist(), strict=True))
    return Anova(
        n_readers=n,
        by_reader={arm: merit.get_values_by_reader() for arm, merit in merits.items()},
        var_error=var,
        cov1=cov1,
        cov2=cov2,
        cov3=cov3,
        ms_arm=ms_arm,
        ms_arm_reader=ms_arm_reader,
        f=f,
        df1=df1,
        df2=df2 if finite else None,
        p=special.fdtrc(df1, df2, f) if finite else special.chdtrc(df1, df1 * f),
        differences={
            f"{b} - {a}": compute_t_test(arm_means[b] - arm_means[a], 2 * error / n, df2)
            for a, b in combinations(merits, 2)
        },
        arms={arm: Models.from_merit(merit, None).random for arm, merit in merits.items()},
        fixed_readers=FixedReaders(
            chi2=df1 * ms_arm / fixed_error,
            df=df1,
            p=special.chdtrc(df1, df1 * ms_arm / fixed_error),
            difference_se=math.sqrt(2 * fixed_error / n),
        )
        if fixed_error > NEGLIGIBLE * var + NEGLIGIBLE**2
        else None,
    )


def _compute_covariances(spread: np.ndarray) -> tuple[float, float, float, float]:
    """Return the mean covariances for the same reader and arm, reader only, arm only and neither.

    Squared sums give them without the covariance matrix, whose size is quadratic in readers.
    """
    arms, readers, _ = spread.shape
    same, reader, arm, total = (
        float(np.square(spread.sum(axis=axes)).sum()) for axes in ((), 0, 1, (0, 1))
    )
    cells = arms * readers
    return (
        same / cells,
        (reader - same) / (cells * (arms - 1)),
        (arm - same) / (cells * (readers - 1)),
        (total - reader - arm + same) / (cells * (arms - 1) * (readers - 1)),
    )
