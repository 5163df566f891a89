"""Formats numbers and claims as a paper would print them. None is printed as `EMPTY_CELL`."""

from collections.abc import Mapping, Sequence

from studies.reports.document import ReportTable
from studies.statistics.base import ALPHA, Estimate, Interval, format_count
from studies.statistics.claims import Claim
from studies.statistics.mrmc import Anova

EMPTY_CELL = "–"
SCOPES = {
    "population": "Readers and cases in general",
    "these_cases": "These cases",
    "these_readers": "These readers",
}


def format_number(value: float | None, digits: int | None = 2) -> str:
    """Return `value` with `digits` decimals, or three significant figures if `digits` is None."""
    if value is None:
        return EMPTY_CELL
    if digits is None:
        text = f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 else f"{value:#.3g}"
    else:
        text = f"{value:z.{digits}f}"
    return text.replace("-", "−")


def format_percent(value: float | None) -> str:
    """Return the fraction `value` as a percentage with one decimal."""
    return EMPTY_CELL if value is None else f"{100 * value:.1f}%"


def format_interval(interval: Interval | None, digits: int | None = 2) -> str:
    """Return `interval` as “low to high”."""
    return " to ".join(format_number(end, digits) for end in interval) if interval else EMPTY_CELL


def format_estimate(value: float | None, interval: Interval | None, digits: int | None = 2) -> str:
    """Return `value`, followed by `interval` in brackets if there is one."""
    return format_number(value, digits) + (
        f" ({format_interval(interval, digits)})" if interval else ""
    )


def format_mean_sd(mean: float, sd: float | None, digits: int | None = 2) -> str:
    """Return “mean ± sd”, or the mean alone if `sd` is None."""
    return format_number(mean, digits) + ("" if sd is None else f" ± {format_number(sd, digits)}")


def format_p_value(p: float | None) -> str:
    """Return `p` with three decimals; four if it would round to `ALPHA`, and at least “< 0.001”."""
    if p is None:
        return EMPTY_CELL
    if p < 0.001:
        return "< 0.001"
    return f"{p:.4f}" if round(p, 3) == ALPHA else f"{p:.3f}"


def format_p_phrase(p: float | None, adjusted: float | None = None) -> str:
    """Return a phrase such as “p = 0.012”, with the `adjusted` value if that differs from `p`."""
    if adjusted is not None and adjusted != p:
        return f"Holm-adjusted {format_p_phrase(adjusted)}"
    return f"p {format_p_value(p)}" if p is not None and p < 0.001 else f"p = {format_p_value(p)}"


def format_claim(claim: Claim, finding: str, figures: Sequence[str], n_cases: int) -> str:
    """Return the sentence that reports `claim`, with its scope, p-value and sample size.

    `finding` is a clause that starts in lower case; `figures` go first in the brackets.
    """
    if claim.scope != "population":
        n, noun = (n_cases, "case") if claim.scope == "these_cases" else (claim.n_readers, "reader")
        finding = f"for {f'these {noun}s' if n > 1 else f'this {noun}'}, {finding}"
    sample = f"{format_count(claim.n_readers, 'reader')}, {format_count(n_cases, 'case')}"
    finding = finding[0].upper() + finding[1:]
    if claim.p is None:
        return f"{finding} ({'; '.join([*figures, sample])}). {claim.notes[-1]}"
    verdict = ""
    if (claim.p_holm or claim.p) >= ALPHA:
        verdict = (
            f" {'Once adjusted, this' if claim.p < ALPHA else 'This'} does not show a difference."
        )
    test = ", ".join([*figures, format_p_phrase(claim.p, claim.p_holm)])
    return f"{finding} ({test}; {sample}).{verdict}"


def format_difference(
    arm: str,
    reference: str,
    estimate: float,
    interval: Interval | None,
    digits: int | None,
    preposition: str = "for",
) -> tuple[str, list[str]]:
    """Return the direction of `arm` minus `reference` in words, and its estimate and interval.

    The numbers keep the sign that they have in tables, plots and JSON.
    """
    comparative = "higher" if estimate > 0 else "lower"
    direction = f"{comparative} {preposition} {arm} than {preposition} {reference}"
    if format_number(abs(estimate), digits) == format_number(0, digits):
        direction = f"{'about ' * bool(estimate)}the same {preposition} {arm} and {reference}"
    figures = [f"{arm} − {reference} = {format_number(estimate, digits)}"]
    return direction, figures + [f"95% CI {format_interval(interval, digits)}"] * bool(interval)


def _format_test_cells(test: Estimate, digits: int) -> list[str]:
    df = "∞" if test.ci and test.df is None else format_number(test.df, 1)
    return [
        format_number(test.estimate, digits),
        format_interval(test.ci, digits),
        df,
        format_p_value(test.p),
    ]


def build_claims_table(
    title: str, claims: Mapping[str, Claim], digits: int, note: str = ""
) -> ReportTable:
    """Return a table with the estimate, interval, p-value and scope of each of `claims`."""
    holm = any(claim.p_holm != claim.p for claim in claims.values() if claim.p_holm is not None)
    return ReportTable(
        title,
        ["Comparison", "Estimate", "95% CI", "df", "p", *["Holm p"] * holm, "Readers", "Holds for"],
        [
            [
                name,
                *_format_test_cells(claim, digits),
                *[format_p_value(claim.p_holm)] * holm,
                str(claim.n_readers),
                SCOPES[claim.scope],
            ]
            for name, claim in claims.items()
        ],
        note,
    )


def build_models_table(claims: Mapping[str, Claim], digits: int) -> ReportTable:
    """Return a table of `claims` with both factors random, readers fixed and cases fixed."""
    names = {
        "random": "Both random",
        "fixed_readers": "Readers fixed",
        "fixed_cases": "Cases fixed",
    }
    return ReportTable(
        "The textbook test under each model",
        ["Comparison", "Model", "Estimate", "95% CI", "df", "p"],
        [
            [name, names[model], *_format_test_cells(test, digits)]
            for name, claim in claims.items()
            for model, test in claim.models
            if test.se is not None
        ],
        "For checking against other programs. Hillis’s degrees of freedom are not lowered here.",
        detail=True,
    )


def build_anova_table(anova: Anova | None, figure_name: str, digits: int) -> ReportTable:
    """Return the table of the F test of all arms; it has no rows if `anova` is None."""
    title = f"All arms together: {figure_name}"
    if anova is None:
        return ReportTable(title, [], [])
    return ReportTable(
        title,
        ["Arm or difference", "Estimate", "95% CI", "df", "p"],
        [
            [name, *_format_test_cells(test, digits)]
            for name, test in (*anova.arms.items(), *anova.differences.items())
        ],
        f"Obuchowski-Rockette with a pooled error, {format_count(anova.n_readers, 'reader')} "
        f"and cases random: F({anova.df1}, {format_number(anova.df2, 1) if anova.df2 else '∞'}) = "
        f"{format_number(anova.f, 3)}, {format_p_phrase(anova.p)}. "
        "These p-values are not adjusted.",
        detail=True,
    )
