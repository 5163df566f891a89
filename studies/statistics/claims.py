"""The overall claim: which test of a figure of merit is right for this many readers and cases.

The thresholds come from the null simulations in docs/statistics.md.
"""

from collections.abc import Sequence
from itertools import compress
from textwrap import shorten
from typing import Literal

from scipy import special

from studies.statistics.base import (
    Estimate,
    UndefinedStatisticError,
    adjust_holm,
    clip_interval,
    compute_t_test,
    format_count,
)
from studies.statistics.merit import Merit
from studies.statistics.mrmc import Components, Models, compute_hillis_df

MIN_RANDOM_READERS = 3
MIN_HILLIS_READERS = 4
MIN_RANDOM_CASES = 10
MIN_HILLIS_CASES = 30

Scope = Literal["population", "these_cases", "these_readers"]


class Claim(Estimate):
    """The mean over readers of one figure, tested against `null`."""

    null: float
    scope: Scope
    """Whom and what the claim is about: readers and cases in general, or only those studied."""
    p_holm: float | None = None
    """Adjusted over the comparisons of one question."""
    n_readers: int
    n_subjects: int
    by_reader: dict[str, float]
    components: Components
    models: Models
    notes: list[str]


def choose_scope(n_readers: int, n_units: int) -> Scope:
    """Return what a claim can generalise to, given its readers and independent units."""
    if n_readers < MIN_RANDOM_READERS and n_units > 1:
        return "these_readers"
    return "these_cases" if n_units < MIN_RANDOM_CASES else "population"


def compute_claim(merit: Merit, *, null: float = 0, proportion: bool = False) -> Claim:
    """Test the readers' mean of `merit` against `null`, under the model for the sample's size.

    With `proportion`, the interval is clipped to [0, 1]. Raise `UndefinedStatisticError` if `merit`
    has no reader.
    """
    n = len(merit.readers)
    if n == 0:
        raise UndefinedStatisticError("no reader gave the answers that it compares")
    components, scope = Components.from_merit(merit), choose_scope(n, merit.n_units)
    notes: list[str] = []
    if sparse_readers := _find_sparse_readers(merit):
        notes.append(
            f"Each reader has the same weight, though "
            f"{format_count(len(sparse_readers), 'reader')} "
            f"({shorten(', '.join(sparse_readers), 60, placeholder=' …')}) "
            "gave under half as many answers as the one who gave most."
        )
    variance, df = _estimate_variance(components, n, merit.n_units, notes)
    test = compute_t_test(float(merit.values.mean()), variance, df, null)
    if test.se is None:
        notes.append(
            "There is no interval or p-value: "
            + ("one reader and one case" if df == 0 else "answers that never vary")
            + " give no estimate of error."
        )
    elif scope == "population" and min(components.var_reader, components.cov2) < 0:
        notes.append(
            "A variance component was estimated below zero: "
            + (
                "the covariance between readers, which is taken as zero."
                if components.cov2 < 0
                else "readers differ less than chance alone would make them."
            )
        )
    return Claim(
        **test.model_dump() | {"ci": clip_interval(test.ci) if proportion else test.ci},
        null=null,
        scope=scope,
        n_readers=n,
        n_subjects=merit.spread.shape[1],
        by_reader=merit.get_values_by_reader(),
        components=components,
        models=Models.from_merit(merit, null),
        notes=notes,
    )


def _find_sparse_readers(merit: Merit) -> list[str]:
    """Return the readers who answered under half as many subjects as the one with most."""
    return list(compress(merit.readers, 2 * merit.sizes < merit.sizes.max()))


def _estimate_variance(
    components: Components, n: int, n_units: int, notes: list[str]
) -> tuple[float, float]:
    """Return the variance of the mean over `n` readers, and its degrees of freedom."""
    scope = choose_scope(n, n_units)
    if scope == "these_readers":
        notes.append(f"With {format_count(n, 'reader')}, readers are treated as fixed.")
        return (components.var_error + (n - 1) * components.shared) / n, n_units - 1
    if scope == "these_cases":
        notes.append("With so few cases, cases are treated as fixed.")
        return components.ms_reader / n, n - 1
    mean_square = components.ms_reader
    if n < MIN_HILLIS_READERS or mean_square < 1e-9 * components.var_error:
        mean_square -= min(components.var_reader, 0)  # no less than error alone would give
    if n < MIN_HILLIS_READERS:
        notes.append(
            f"With {n} readers, Hillis’s degrees of freedom give too many false positives, "
            "so a more cautious number is used."
        )
    return mean_square / n + components.shared, compute_population_df(
        mean_square, components.shared, n, n_units
    )


def compute_population_df(mean_square: float, shared: float, n_readers: int, n_units: int) -> float:
    """Return Hillis's degrees of freedom, lowered for few readers or few units."""
    df = n_readers - 1
    if n_readers < MIN_HILLIS_READERS:
        mean_square *= df / special.chdtri(df, 0.75)  # its upper 75% confidence limit
    hillis = compute_hillis_df(mean_square, n_readers * shared, df)
    return min(hillis, n_units - 1) if n_units < MIN_HILLIS_CASES else hillis


def adjust_claims(claims: Sequence[Claim | None]) -> None:
    """Set `p_holm` on each claim of one family."""
    for family_member, p in zip(
        claims,
        adjust_holm([family_member.p if family_member else None for family_member in claims]),
        strict=True,
    ):
        if family_member:
            family_member.p_holm = p
