"""Readers and cases needed, from a pilot (Hillis, Obuchowski and Berbaum 2011)."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from studies.statistics.base import ALPHA, ResultModel, UndefinedStatisticError
from studies.statistics.claims import MIN_RANDOM_CASES, Claim, compute_population_df

MAX_CASES = 2000
MAX_STANDARDISED_DIFFERENCE = 100  # the power is 1 here, and pingouin's is NaN far beyond it
READER_COUNTS = (3, 4, 5, 6, 8, 10, 14, 20)


class Variances(ResultModel):
    """Variance components of one arm's figure. Those of a difference are twice as large."""

    arm_reader: float
    arm_case: float
    """For one case: it is divided by the number of cases."""
    residual: float
    """For one reader and one case."""

    def compute_powers(self, effect: float, readers: int, cases: np.ndarray) -> np.ndarray:
        """Return the overall claim's power, noncentrality and df, a column for each of `cases`."""
        shared = 2 * self.arm_case / cases
        mean_square = 2 * (self.arm_reader + self.residual / cases)
        ncp = effect**2 / (mean_square / readers + shared)
        df = np.minimum(
            np.vectorize(compute_population_df, [float])(mean_square, shared, readers, cases), 1e6
        )
        return np.array([_compute_power(ncp, df), ncp, df])


class Pilot(ResultModel):
    """The variances that a plan uses. They do not tell which arm did better."""

    variances: Variances
    n_readers: int | None = None
    """None, like `n_cases`, if the variances are stated rather than estimated."""
    n_cases: int | None = None
    notes: list[str] = []

    @classmethod
    def from_claim(cls, claim: Claim) -> "Pilot":
        """Estimate the variances from `claim`; raise `UndefinedStatisticError` if it cannot."""
        components, n_cases = claim.components, claim.n_subjects
        if claim.n_readers < 2 or n_cases < 3:
            raise UndefinedStatisticError("a pilot needs at least two readers and three cases")
        if components.var_error < 1e-15:
            raise UndefinedStatisticError("the pilot’s answers do not vary between cases")
        variances = Variances(
            arm_reader=max(components.var_reader, 0) / 2,
            arm_case=components.shared * n_cases / 2,
            residual=max(components.var_error - components.shared, 0) * n_cases / 2,
        )
        notes = [
            "The pilot’s arm × reader variance was estimated below zero and is taken as zero, "
            "so these numbers may be too small. Allow for more readers."
        ] * (components.var_reader < 0)
        return cls(variances=variances, n_readers=claim.n_readers, n_cases=n_cases, notes=notes)


class PlanningSource(ResultModel):
    """A pilot as the sample-size page offers it."""

    label: str
    default_effect: float
    pilot: Pilot


def _compute_power(ncp: ArrayLike, df: ArrayLike) -> np.ndarray:
    """Return the power of an F test on 1 and `df` degrees of freedom, at noncentrality `ncp`."""
    type_ii_error = special.ncfdtr(1, df, np.minimum(ncp, 1e4), special.fdtri(1, df, 1 - ALPHA))
    return 1 - np.nan_to_num(type_ii_error)  # far past certain detection, SciPy's series underflows


class PowerCurve(ResultModel):
    readers: int
    cases_needed: int | None
    """Null if 2,000 cases are not enough."""
    power_at_cases_needed: float | None
    powers: list[float]
    """At each of the plan's `cases`."""


class SampleSizePlan(ResultModel):
    effect: float
    target_power: float
    pilot_readers: int | None
    """Null, like `pilot_cases`, if the variances are stated rather than estimated."""
    pilot_cases: int | None
    var_arm_reader: float
    """Of one arm's figure, like the next two."""
    var_arm_case: float
    """For one case."""
    var_residual: float
    """For one reader and one case."""
    cases: list[int]
    curves: list[PowerCurve]
    notes: list[str]


def plan_sample_size(
    pilot: Pilot, effect: float, power: float = 0.8, readers: tuple[int, ...] = READER_COUNTS
) -> SampleSizePlan:
    """Return the cases that each number of `readers` needs to detect a difference of `effect`."""
    case_counts = np.unique(np.geomspace(MIN_RANDOM_CASES, MAX_CASES, 60).round().astype(int))
    variances, curves = pilot.variances, []
    for n in readers:
        powers = variances.compute_powers(effect, n, case_counts)[0]
        curve = PowerCurve(
            readers=n, cases_needed=None, power_at_cases_needed=None, powers=powers.tolist()
        )
        if len(sufficient := np.flatnonzero(powers >= power)):
            cases = np.arange(
                case_counts[max(sufficient[0] - 1, 0)], case_counts[sufficient[0]] + 1
            )
            refined_powers = variances.compute_powers(effect, n, cases)[0]
            index = np.argmax(refined_powers >= power)
            curve.cases_needed, curve.power_at_cases_needed = (
                int(cases[index]),
                float(refined_powers[index]),
            )
        curves.append(curve)
    return SampleSizePlan(
        effect=effect,
        target_power=power,
        pilot_readers=pilot.n_readers,
        pilot_cases=pilot.n_cases,
        var_arm_reader=variances.arm_reader,
        var_arm_case=variances.arm_case,
        var_residual=variances.residual,
        cases=case_counts.tolist(),
        curves=curves,
        notes=pilot.notes,
    )


class PairedSampleSize(ResultModel):
    n_fractional: float
    n: int
    power_at_n: float


def compute_paired_sample_size(
    standardised_difference: float, power: float = 0.8
) -> PairedSampleSize:
    """Return the subjects that a paired t-test needs to reach `power`.

    `standardised_difference` is the true mean difference, in SDs of the differences.
    """
    import pingouin  # slow to import, and analyses of readers' answers do not need it

    effect = min(abs(standardised_difference), MAX_STANDARDISED_DIFFERENCE)
    solve = partial(pingouin.power_ttest, d=effect, contrast="paired")
    n = 2 if solve(n=2) >= power else solve(power=power)
    if math.isnan(n):  # pingouin searches up to ten million subjects
        raise UndefinedStatisticError("the difference is too small for any study to detect")
    return PairedSampleSize(n_fractional=n, n=math.ceil(n), power_at_n=solve(n=math.ceil(n)))
