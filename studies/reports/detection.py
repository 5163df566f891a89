"""The report on a detection study."""

from functools import partial

from studies.reports import agreement, formatting, plots
from studies.reports.document import Plot, ReportTable, Section
from studies.reports.formatting import (
    format_estimate,
    format_number,
    format_p_value,
    format_percent,
)
from studies.statistics.base import format_count
from studies.statistics.detection import AucComparison, DetectionAnalysis, FigureOfMerit
from studies.statistics.marks import NO_HITS

NAMES = {
    "ROC": "ROC AUC",
    "wAFROC": "wAFROC area",
    "AFROC": "AFROC area",
    "HrAuc": "highest-mark ROC AUC",
}


def build_detection_section(analysis: DetectionAnalysis) -> Section:
    """Return the section on one detection question, of case ratings or lesion marks."""
    headlines = [note for note in analysis.notes if note == NO_HITS]
    section = Section(analysis.question or "Detection", headlines)
    hits = f" Marks on a lesion: {analysis.n_hits or 0:,} of {analysis.n_marks or 0:,}."
    section.add_parts(
        f"{format_count(analysis.n_readers, 'reader')}; {analysis.n_diseased:,} diseased and "
        f"{analysis.n_healthy:,} non-diseased cases; "
        f"{format_count(analysis.n_missing, 'reading')} missing."
        + hits
        * (analysis.n_marks is not None),
        *(note for note in analysis.notes if note not in headlines),
        _build_areas_table(analysis),
    )
    for figure in analysis.figures:
        name, primary = NAMES[figure.name], figure is analysis.figures[0]
        claims = {
            f"{comparison.arm} − {comparison.reference}": comparison.difference
            for comparison in figure.comparisons
        }
        section.add_parts(
            formatting.build_claims_table(f"Difference in {name}", claims, 3),
            *(note for claim in claims.values() for note in claim.notes),
            *figure.notes,
        )
        if primary:
            n_cases = analysis.n_diseased + analysis.n_healthy
            section.headlines = [
                _format_headline(name, comparison, n_cases) for comparison in figure.comparisons
            ]
            section.add_parts(
                _build_non_inferiority_table(figure), formatting.build_models_table(claims, 4)
            )
        if primary and claims:
            caption = f"Difference in {name}, with its 95% interval. Grey dots are single readers."
            section.add_parts(
                Plot(caption, partial(plots.draw_forest_plot, claims, 0, f"Difference in {name}"))
            )
        if figure.curves:
            caption = f"Empirical curves behind the {name}, averaged over readers."
            section.add_parts(Plot(caption, partial(plots.draw_operating_curves, figure)))
        section.add_parts(
            formatting.build_anova_table(figure.anova, name, 4),
            formatting.build_anova_table(figure.anova_delong, f"{name}, DeLong’s covariances", 4),
        )
    section.add_parts(
        _build_thresholds_table(analysis),
        _build_marks_table(analysis),
        *agreement.build_agreement_tables(analysis.agreement),
        agreement.build_repeatability_table(analysis.repeatability),
    )
    return section


def _format_headline(name: str, comparison: AucComparison, n_cases: int) -> str:
    claim = comparison.difference
    direction, figures = formatting.format_difference(
        comparison.arm, comparison.reference, claim.estimate, claim.ci, 3
    )
    sentence = formatting.format_claim(claim, f"the {name} was {direction}", figures, n_cases)
    if test := comparison.non_inferiority:
        sentence += (
            f" Non-inferiority of {comparison.arm} to {comparison.reference} within "
            f"{test.margin:g} was {'shown' if test.shown else 'not shown'}."
        )
    return sentence


def _build_areas_table(analysis: DetectionAnalysis) -> ReportTable:
    def format_cell(figure: FigureOfMerit, arm: str) -> str:
        area = figure.areas.get(arm)
        return format_estimate(area.estimate, area.ci, 3) if area else formatting.EMPTY_CELL

    return ReportTable(
        "Area under the curve, with its 95% interval",
        ["Arm", *(NAMES[merit.name].replace("highest", "Highest") for merit in analysis.figures)],
        [
            [arm, *(format_cell(figure, arm) for figure in analysis.figures)]
            for arm in analysis.arms
            if analysis.figures
        ],
    )


def _build_non_inferiority_table(figure: FigureOfMerit) -> ReportTable:
    return ReportTable(
        f"Non-inferiority in {NAMES[figure.name]}",
        ["Arm", "Reference", "Margin", "One-sided p", "Shown"],
        [
            [
                comparison.arm,
                comparison.reference,
                f"{test.margin:g}",
                format_p_value(test.p),
                "yes" if test.shown else "no",
            ]
            for comparison in figure.comparisons
            if (test := comparison.non_inferiority)
        ],
        "Shown where the one-sided p is under 0.025, so that the 95% interval of the difference "
        "rules out a loss of the margin or more. Not adjusted for the number of arms.",
    )


def _build_thresholds_table(analysis: DetectionAnalysis) -> ReportTable:
    return ReportTable(
        "Sensitivity and specificity at each threshold",
        ["Arm", "Rating at least", "Sensitivity", "Specificity"],
        [
            [
                point.arm,
                f"{point.threshold:g}",
                format_percent(point.sensitivity),
                format_percent(point.specificity),
            ]
            for point in analysis.operating_points
        ],
        "Means over readers.",
        detail=True,
    )


def _build_marks_table(analysis: DetectionAnalysis) -> ReportTable:
    return ReportTable(
        "Lesions found and false marks for each reader",
        ["Arm", "Reader", "Cases", "Lesions", "Sensitivity", "False marks for each case"],
        [
            [
                rates.arm,
                rates.reader,
                f"{rates.n_cases:,}",
                f"{rates.n_lesions:,}",
                format_percent(rates.sensitivity),
                format_number(rates.false_marks_per_case),
            ]
            for rates in analysis.mark_rates
        ],
    )
