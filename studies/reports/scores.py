"""The report on an ordinal question."""

from collections.abc import Mapping
from functools import partial

from studies.reports import agreement, formatting, plots
from studies.reports.document import Plot, ReportTable, Section
from studies.reports.formatting import (
    format_interval,
    format_mean_sd,
    format_number,
    format_p_value,
)
from studies.statistics.base import adjust_holm, format_count
from studies.statistics.ranks import SignedRank
from studies.statistics.scores import ScoreAnalysis, ScoreComparison

MAX_BAR_SEGMENTS = 11
MAX_EXPANDED_READERS = 12


def build_scores_section(
    analysis: ScoreAnalysis, labels: Mapping[float, str] | None = None
) -> Section:
    """Return the section on one ordinal question. `labels` names the points of its scale."""
    section = Section(
        analysis.question or "Scores", [_format_headline(c) for c in analysis.comparisons]
    )
    section.add_parts(
        f"{format_count(analysis.n_scores, 'score')} from "
        f"{format_count(analysis.n_readers, 'reader')} on "
        f"{format_count(analysis.n_cases, 'case')}; {analysis.n_missing:,} missing."
    )
    means, areas = {}, {}
    for comparison in analysis.comparisons:
        if comparison.mean_difference and comparison.vgc_auc:
            means[f"{comparison.arm} − {comparison.reference}"] = comparison.mean_difference
            areas[f"{comparison.arm} over {comparison.reference}"] = comparison.vgc_auc
        if comparison.n_unpaired:
            section.add_parts(
                f"{comparison.arm} against {comparison.reference} uses "
                f"{format_count(comparison.n_pairs, 'complete pair')}, "
                f"leaving out {format_count(comparison.n_unpaired, 'score')} without a partner."
            )
    section.add_parts(
        formatting.build_claims_table("Difference in mean score", means, 2),
        formatting.build_claims_table(
            "Visual-grading AUC",
            areas,
            3,
            "The chance that an image of the first arm is scored above one of the second; "
            "0.5 is no difference.",
        ),
        *(note for claim in means.values() for note in claim.notes),
        *analysis.notes,
    )
    if analysis.summaries and analysis.categories and len(analysis.categories) <= MAX_BAR_SEGMENTS:
        draw = partial(plots.draw_likert_plot, analysis, labels or {})
        section.add_parts(Plot("Distribution of scores by reader and arm.", draw))
    if means:
        caption = "Difference in mean score, with its 95% interval. Grey dots are single readers."
        section.add_parts(
            Plot(caption, partial(plots.draw_forest_plot, means, 0, "Difference in mean score"))
        )
    section.add_parts(
        _build_reader_table(analysis),
        _build_wilcoxon_table(analysis),
        _build_friedman_table(analysis),
        formatting.build_models_table(means | areas, 3),
        formatting.build_anova_table(analysis.anova, "mean score", 3),
        *agreement.build_agreement_tables(analysis.agreement),
        agreement.build_repeatability_table(analysis.repeatability),
        _build_tracking_table(analysis),
    )
    return section


def _format_headline(comparison: ScoreComparison) -> str:
    claim = comparison.mean_difference
    if claim is None:
        return f"{comparison.arm} against {comparison.reference}. {comparison.notes[0]}"
    direction, figures = formatting.format_difference(
        comparison.arm, comparison.reference, claim.estimate, claim.ci, 2
    )
    return formatting.format_claim(
        claim, f"the mean score was {direction}", figures, comparison.n_cases
    )


def _build_reader_table(analysis: ScoreAnalysis) -> ReportTable:
    cells: dict[str, dict[str, str]] = {}
    for summary in analysis.summaries:
        cells.setdefault(summary.reader, {})[summary.arm] = (
            f"{format_mean_sd(summary.mean, summary.sd)} (n = {summary.n:,})"
        )
    return ReportTable(
        "Mean score ± SD for each reader",
        ["Reader", *analysis.arms],
        [
            [reader, *(reader_cells.get(arm, formatting.EMPTY_CELL) for arm in analysis.arms)]
            for reader, reader_cells in cells.items()
        ],
        detail=analysis.n_readers > MAX_EXPANDED_READERS,
    )


def _build_wilcoxon_table(analysis: ScoreAnalysis) -> ReportTable:
    by_reader: dict[str, dict[str, SignedRank]] = {}
    on_means = {}
    for entry in analysis.comparisons:
        for reader, test in entry.wilcoxon.items():
            by_reader.setdefault(reader, {})[f"{entry.arm} − {entry.reference}"] = test
        if len(entry.wilcoxon) > 1:
            on_means[f"{entry.arm} − {entry.reference}"] = entry.wilcoxon_on_reader_mean
    several, rows = len(analysis.comparisons) > 1, []
    for reader, tests in (*by_reader.items(), ("Mean of these readers", on_means)):
        sums = [test.get_rank_sums(analysis.zeros) for test in tests.values()]
        adjusted = adjust_holm([entry.p for entry in sums])
        for (name, test), rank_sums, p_holm in zip(tests.items(), sums, adjusted, strict=True):
            p = "no differences" if rank_sums.p is None else format_p_value(rank_sums.p)
            rows.append(
                [
                    reader,
                    name,
                    f"{test.n_pairs:,}",
                    f"{test.n_positive:,} / {test.n_zero:,} / {test.n_negative:,}",
                    format_number(rank_sums.rank_biserial),
                    f"{p} (normal approximation)" if rank_sums.p_exact != rank_sums.p else p,
                    *[format_p_value(p_holm)] * several,
                ]
            )
    header = [
        "Reader",
        "Comparison",
        "Pairs",
        "Higher / same / lower",
        "Rank-biserial r",
        "Exact p",
    ]
    zeros = "after ranking (Pratt)" if analysis.zeros == "pratt" else "before ranking (Wilcoxon)"
    return ReportTable(
        "Wilcoxon signed-rank test for each reader",
        header + ["Holm p"] * several,
        rows,
        f"Zero differences are dropped {zeros}.",
        detail=len(rows) > MAX_EXPANDED_READERS + 1,
    )


def _build_friedman_table(analysis: ScoreAnalysis) -> ReportTable:
    tests = [
        *analysis.friedman.items(),
        ("Mean of these readers", analysis.friedman_on_reader_mean),
    ]
    return ReportTable(
        "Friedman test of all arms for each reader",
        ["Reader", "Cases", "χ²", "df", "p", "Kendall’s W", "Pairs that differ (Holm p < 0.05)"],
        [
            [
                reader,
                f"{test.n:,}",
                format_number(test.chi2),
                str(test.df),
                format_p_value(test.p),
                format_number(test.kendall_w),
                "; ".join(test.list_differing_pairs()) or "none",
            ]
            for reader, test in tests
            if test
        ],
        detail=True,
    )


def _build_tracking_table(analysis: ScoreAnalysis) -> ReportTable:
    return ReportTable(
        "How objective metrics track the ratings",
        ["Metric", "Images", "Subjects", "Spearman’s ρ", "95% CI"],
        [
            [
                entry.metric,
                f"{entry.n_images:,}",
                f"{entry.n_subjects:,}",
                format_number(entry.rho),
                format_interval(entry.ci),
            ]
            for entry in analysis.metric_tracking
        ],
        " ".join(
            [
                "Each image’s metric against its mean rating; the interval is over subjects.",
                *dict.fromkeys(note for entry in analysis.metric_tracking for note in entry.notes),
            ]
        ),
    )
