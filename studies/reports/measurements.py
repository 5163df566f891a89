"""The report on measurements, such as SUVs and image metrics."""

from collections.abc import Sequence
from functools import partial

from studies.reports import formatting, plots
from studies.reports.document import Plot, ReportTable, Section
from studies.reports.formatting import (
    EMPTY_CELL,
    format_estimate,
    format_interval,
    format_mean_sd,
    format_number,
    format_p_value,
)
from studies.statistics.base import ALPHA, format_count
from studies.statistics.measurements import MeasurementAnalysis, MeasurementComparison


def build_measurements_section(analysis: MeasurementAnalysis) -> Section:
    """Return the section on one measure: tests, equivalence, limits of agreement and the fit."""
    measure = analysis.measure or "The value"
    headlines = [
        _format_headline(measure, comparison)
        for comparison in analysis.comparisons
        if comparison.n_pairs
    ]
    section = Section(analysis.measure or "Measurements", headlines)
    section.add_parts(
        _build_summary_table([analysis]),
        _build_tests_table([analysis]),
        _build_agreement_table(analysis),
    )
    _add_notes(section, [analysis])
    for comparison in analysis.comparisons:
        if comparison.n_pairs:
            caption = (
                f"{comparison.arm} against {comparison.reference}: identity plot, and "
                "Bland-Altman plot with the 95% limits of agreement and their intervals."
            )
            draw = partial(plots.draw_identity_and_bland_altman, comparison, analysis.measure)
            section.add_parts(Plot(caption, draw))
    if analysis.summaries and not analysis.comparisons:
        section.add_parts(_build_box_plot([analysis]))
    return section


def build_metrics_section(title: str, analyses: Sequence[MeasurementAnalysis]) -> Section:
    """Return a section on several measures: mean ± SD, box plots and paired tests."""
    section = Section(title)
    section.add_parts(_build_summary_table(analyses))
    if measured := [analysis for analysis in analyses if analysis.summaries]:
        section.add_parts(_build_box_plot(measured))
    section.add_parts(_build_tests_table(analyses))
    _add_notes(section, analyses)
    return section


def _build_box_plot(analyses: Sequence[MeasurementAnalysis]) -> Plot:
    caption = "Box plots by arm: median and quartiles, with whiskers to the extremes."
    return Plot(caption, partial(plots.draw_box_plots, analyses))


def _add_notes(section: Section, analyses: Sequence[MeasurementAnalysis]) -> None:
    for analysis in analyses:
        measure = f"{analysis.measure}, " if len(analyses) > 1 else ""
        if analysis.comparisons:
            section.add_parts(*analysis.notes)
        if analysis.n_missing:
            section.add_parts(
                f"{measure}{format_count(analysis.n_missing, 'row')} had no finite value."
            )
        for comparison in analysis.comparisons:
            unpaired = [
                f"Left out without a partner: {format_count(comparison.n_unpaired, 'value')}."
            ]
            if notes := comparison.notes + unpaired * bool(comparison.n_unpaired):
                section.add_parts(
                    f"{measure}{comparison.arm} against {comparison.reference}. {' '.join(notes)}"
                )
    if any(
        comparison.n_subjects < comparison.n_pairs for a in analyses for comparison in a.comparisons
    ):
        section.add_parts("Some subjects have several pairs. Every interval and p allows for that.")


def _format_headline(measure: str, comparison: MeasurementComparison) -> str:
    arm, reference = comparison.arm, comparison.reference
    pairs = format_count(comparison.n_pairs, "pair")
    sample = f"{pairs}, {format_count(comparison.n_subjects, 'subject')}"
    test, ratio = comparison.paired_t, comparison.equivalence
    if test is None:
        return f"{measure}, {arm} against {reference} ({sample}). {comparison.notes[0]}"
    direction, figures = formatting.format_difference(
        arm, reference, test.mean_difference, test.ci, None, preposition="in"
    )
    figures.append(formatting.format_p_phrase(test.p, comparison.p_holm))
    sentence = f"{measure} was {direction} ({', '.join(figures)}; {sample})."
    if ratio is None:
        return sentence
    return (
        f"{sentence} Equivalence of {arm} and {reference} within "
        f"{100 * (ratio.bounds[1] - 1):.3g}% was {'shown' if ratio.p < ALPHA else 'not shown'} "
        f"({arm} / {reference} = {format_number(ratio.geometric_mean_ratio, 3)}, "
        f"90% CI {format_interval(ratio.ci90, 3)}, {formatting.format_p_phrase(ratio.p)})."
    )


def _build_summary_table(analyses: Sequence[MeasurementAnalysis]) -> ReportTable:
    cells: dict[str, list[str]] = {}
    for index, analysis in enumerate(analyses):
        for summary in analysis.summaries:
            row = cells.setdefault(summary.arm, [EMPTY_CELL] * len(analyses))
            row[index] = f"{format_mean_sd(summary.mean, summary.sd, None)} (n = {summary.n:,})"
    header = ["Arm", *(analysis.measure or "Value" for analysis in analyses)]
    return ReportTable("Mean ± SD", header, [[arm, *row] for arm, row in cells.items()])


def _build_tests_table(analyses: Sequence[MeasurementAnalysis]) -> ReportTable:
    several, holm = len(analyses) > 1, any(len(a.comparisons) > 1 for a in analyses)
    return ReportTable(
        "Paired t-tests",
        [*["Measure"] * several, "Comparison", "Subjects", "Difference", "95% CI", "t", "p"]
        + ["Holm p"] * holm,
        [
            [
                *[analysis.measure] * several,
                f"{comparison.arm} − {comparison.reference}",
                f"{comparison.n_subjects:,}",
                format_number(test.mean_difference, None),
                format_interval(test.ci, None),
                format_number(test.t),
                format_p_value(test.p),
                *[format_p_value(comparison.p_holm)] * holm,
            ]
            for analysis in analyses
            for comparison in analysis.comparisons
            if (test := comparison.paired_t)
        ],
        "Each subject counts once, with the mean of their differences.",
    )


def _build_agreement_table(analysis: MeasurementAnalysis) -> ReportTable:
    columns = {
        comparison.arm: _format_agreement_cells(comparison) for comparison in analysis.comparisons
    }
    reference = next(iter(analysis.arms), "")
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    return ReportTable(
        f"Equivalence, limits and fit against {reference}",
        ["Statistic", *columns],
        [[name, *(cells.get(name, EMPTY_CELL) for cells in columns.values())] for name in names],
        f"Differences are each arm minus {reference}, and ratios are each arm over it. "
        "Intervals are 95% unless stated.",
        detail=True,
    )


def _format_agreement_cells(comparison: MeasurementComparison) -> dict[str, str]:
    cells = {}
    if ratio := comparison.equivalence:
        cells["Geometric mean ratio (90% CI)"] = format_estimate(
            ratio.geometric_mean_ratio, ratio.ci90, 3
        )
        cells[f"TOST p, bounds {format_interval(ratio.bounds, 3)}"] = format_p_value(ratio.p)
    if limits := comparison.bland_altman:
        cells["Lower limit of agreement"] = format_estimate(limits.lower, limits.lower_ci, None)
        cells["Upper limit of agreement"] = format_estimate(limits.upper, limits.upper_ci, None)
    if fit := comparison.linear_fit:
        cells["Slope"] = format_estimate(fit.slope, fit.slope_ci, 3)
        cells["Intercept"] = format_estimate(fit.intercept, fit.intercept_ci, None)
        cells["R²"] = format_number(fit.r2, 4)
        cells["Pearson’s r"] = format_estimate(fit.pearson_r, fit.pearson_ci, 4)
    if ccc := comparison.lin_ccc:
        cells["Lin’s CCC"] = format_estimate(ccc.ccc, ccc.ci, 4)
    return cells
