"""The report on a forced choice."""

from functools import partial

from studies.reports import agreement, formatting, plots
from studies.reports.document import Plot, ReportTable, Section
from studies.reports.formatting import (
    format_interval,
    format_number,
    format_p_value,
    format_percent,
)
from studies.reports.scores import MAX_EXPANDED_READERS
from studies.statistics.base import format_count
from studies.statistics.choices import ChoiceAnalysis, Preference


def build_choices_section(analysis: ChoiceAnalysis) -> Section:
    """Return the section on one forced-choice question."""
    headlines = [_format_headline(entry) for entry in analysis.comparisons]
    section = Section(analysis.question or "Forced choice", headlines)
    claims = {
        f"{entry.arm} over {entry.reference}": entry.preference for entry in analysis.comparisons
    }
    section.add_parts(
        f"{format_count(analysis.n_choices, 'choice')} by "
        f"{format_count(analysis.n_readers, 'reader')} on "
        f"{format_count(analysis.n_cases, 'case')}; {analysis.n_missing:,} missing.",
        formatting.build_claims_table(
            "Share of choices", claims, 3, "A tie counts half; 0.5 is no preference."
        ),
        *(note for claim in claims.values() for note in claim.notes),
        *analysis.notes,
    )
    if claims:
        caption = "Share of choices, with its 95% interval. Grey dots are single readers."
        section.add_parts(
            Plot(caption, partial(plots.draw_forest_plot, claims, 0.5, "Share of choices"))
        )
    if scores := analysis.bradley_terry:
        rows = [
            [arm, format_number(entry.estimate), format_interval(entry.ci)]
            for arm, entry in scores.ability.items()
        ]
        note_text = f"Log odds of being chosen over {analysis.arms[0]}; intervals by resampling."
        header = ["Arm", "Score", "95% CI"]
        section.add_parts(
            ReportTable("Bradley-Terry scores", header, rows, " ".join([note_text, *scores.notes]))
        )
    if bias := analysis.side_bias:
        note = "0.5 is no bias. Each arm is weighted equally on either side."
        section.add_parts(
            formatting.build_claims_table("Side bias", {"Left over right": bias}, 3, note)
        )
    section.add_parts(
        _build_binomial_table(analysis),
        formatting.build_models_table(claims, 3),
        agreement.build_repeatability_table(analysis.repeatability),
    )
    return section


def _format_headline(entry: Preference) -> str:
    claim = entry.preference
    share = format_percent(claim.estimate)
    finding = f"the share of choices for {entry.arm} over {entry.reference} was {share}"
    figures = [f"95% CI {' to '.join(map(format_percent, claim.ci))}"] if claim.ci else []
    return formatting.format_claim(claim, finding, figures, entry.n_cases)


def _build_binomial_table(analysis: ChoiceAnalysis) -> ReportTable:
    rows = [
        [
            reader,
            f"{entry.arm} over {entry.reference}",
            f"{test.k:,} of {test.n:,}",
            f"{test.n_ties:,}",
            format_interval(test.ci),
            format_p_value(test.p) if test.n else "only ties",
        ]
        for entry in analysis.comparisons
        for reader, test in entry.binomial.items()
    ]
    return ReportTable(
        "Exact binomial test for each reader",
        ["Reader", "Comparison", "Chosen", "Ties", "95% CI", "p"],
        rows,
        "Ties are left out here. The intervals are Clopper and Pearson’s.",
        detail=len(rows) > MAX_EXPANDED_READERS,
    )
