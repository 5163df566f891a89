"""The sections of the report on a whole analysis, with its methods paragraph."""

from collections.abc import Iterator, Sequence
from functools import partial

from studies.analysis.services import Analysis, NextStudy, QuestionAnalysis, list_claims
from studies.reports import plots
from studies.reports.choices import build_choices_section
from studies.reports.detection import build_detection_section
from studies.reports.document import Plot, ReportTable, Section
from studies.reports.formatting import EMPTY_CELL, format_number, format_percent
from studies.reports.measurements import build_measurements_section
from studies.reports.scores import build_scores_section
from studies.statistics import claims
from studies.statistics.base import AnalysisOptions
from studies.statistics.choices import ChoiceAnalysis
from studies.statistics.detection import DetectionAnalysis
from studies.statistics.measurements import MeasurementAnalysis
from studies.statistics.planning import MAX_CASES, SampleSizePlan
from studies.statistics.scores import ScoreAnalysis


def build_analysis_sections(analysis: Analysis) -> list[Section]:
    """Return a section for each question and each sample-size plan, and then the methods."""
    sections = [build_question_section(part) for part in analysis.analyses]
    sections += map(_build_next_study_section, analysis.planning)
    methods = describe_statistical_methods(
        analysis.analyses, analysis.options, analysis.readroom_version
    )
    return [*sections, Section("Methods", parts=[methods, *analysis.notes])]


def build_question_section(part: QuestionAnalysis) -> Section:
    """Return the section on one question or measure, according to its kind of analysis."""
    match part:
        case ScoreAnalysis():
            return build_scores_section(part)
        case ChoiceAnalysis():
            return build_choices_section(part)
        case DetectionAnalysis():
            return build_detection_section(part)
    return build_measurements_section(part)


def _build_next_study_section(study: NextStudy) -> Section:
    title = "Planning a next study" + (f": {study.question}" if study.question else "")
    if study.readers_and_cases:
        return build_plan_section(title, study.readers_and_cases)
    assert study.subjects
    sentence = (
        f"A paired t-test needs {study.subjects.n:,} subjects for 80% power, if the true "
        "difference is the one planned for (by default, the one observed here)."
    )
    return Section(title, parts=[sentence])


def build_plan_section(title: str, plan: SampleSizePlan) -> Section:
    """Return a section with the power curves, cases needed and variances of `plan`."""
    aim = f"{100 * plan.target_power:g}% power to detect a true difference of {plan.effect:g}"
    rows = [
        [str(curve.readers), f"{curve.cases_needed:,}", format_percent(curve.power_at_cases_needed)]
        if curve.cases_needed
        else [str(curve.readers), f"more than {MAX_CASES:,}", EMPTY_CELL]
        for curve in plan.curves
    ]
    source = "From the stated variances"
    if plan.pilot_readers:
        source = (
            f"From a pilot of {plan.pilot_readers:,} readers and {plan.pilot_cases:,} cases, "
            "with its case mix"
        )
    variances = {
        "Arm × reader": plan.var_arm_reader,
        "Arm × case": plan.var_arm_case,
        "Residual": plan.var_residual,
    }
    note = (
        f"{source}; two-sided 5%, readers and cases random. Fewer than "
        f"{claims.MIN_RANDOM_CASES} cases are never proposed."
    )
    return Section(
        title,
        parts=[
            Plot(
                f"Power by cases and readers. Dots mark {aim}.",
                partial(plots.draw_power_curves, plan),
            ),
            ReportTable(f"Cases needed for {aim}", ["Readers", "Cases", "Power"], rows, note),
            ReportTable(
                "Variances that the plan uses",
                ["Component", "Variance", "SD"],
                [
                    [name, format_number(v, None), format_number(v**0.5, None)]
                    for name, v in variances.items()
                ],
                "For one arm, one reader and one case. More cases shrink the last two; only more "
                "readers shrink the first.",
            ),
            *plan.notes,
        ],
    )


def describe_statistical_methods(
    parts: Sequence[QuestionAnalysis], options: AnalysisOptions, version: str
) -> str:
    """Return a methods paragraph that names only the methods that were applied to `parts`."""
    sentences = dict.fromkeys(line for part in parts for line in _iter_methods(part, options))
    closing = f"Tests are two-sided at 5% unless stated. The analysis used Readroom {version}."
    return " ".join([*sentences, closing])


def _iter_methods(part: QuestionAnalysis, options: AnalysisOptions) -> Iterator[str]:
    if isinstance(part, MeasurementAnalysis):
        yield from _iter_measurement_methods(part, options)
        return
    main_claims = list_claims(part)
    if main_claims:
        yield from _iter_claim_methods(part)
        yield (
            "The overall claims use the Obuchowski-Rockette method, with a jackknife over "
            "subjects, Hillis’s degrees of freedom and each reader’s complete pairs."
        )
    for claim in main_claims:
        if claim.scope == "these_cases":
            yield "Where cases were few they were treated as fixed, so the claim is about them."
        elif claim.scope == "these_readers":
            yield "One or two readers were treated as fixed, so the claim is about them."
        else:
            yield "Readers and cases were treated as random."
            if claim.df != claim.models.random.df:
                yield "The degrees of freedom were lowered to allow for few readers or cases."
    if len(main_claims) > 1:
        yield "P-values were adjusted within each question by Holm’s method."
    if isinstance(part, ScoreAnalysis) and part.n_readers > 1:
        yield (
            "Agreement is given as Gwet’s AC2, Krippendorff’s alpha, weighted and Fleiss’s kappa, "
            "Kendall’s W and intraclass correlations (Shrout and Fleiss), where each is defined."
        )


def _iter_claim_methods(part: ScoreAnalysis | ChoiceAnalysis | DetectionAnalysis) -> Iterator[str]:
    if isinstance(part, ScoreAnalysis):
        zeros = "Pratt’s" if part.zeros == "pratt" else "Wilcoxon’s"
        yield (
            "Ordinal scores were compared by their mean and by the visual-grading AUC, and for "
            f"each reader by the exact Wilcoxon signed-rank test, with {zeros} handling of zeros."
        )
        if part.friedman:
            yield "More than two arms were also compared by Friedman’s test."
    elif isinstance(part, ChoiceAnalysis):
        yield (
            "Forced choices were summarised as the share for each arm, a tie counting half, and "
            "tested for each reader by the exact binomial test."
        )
        if part.bradley_terry:
            yield "Arms were ranked by Bradley-Terry scores, with errors from 1,000 resamples."
    elif part.figures[0].name == "ROC":
        yield "Detection was measured by the empirical ROC AUC."
    else:
        yield "Detection was measured by the empirical weighted AFROC area."


def _iter_measurement_methods(part: MeasurementAnalysis, options: AnalysisOptions) -> Iterator[str]:
    for comparison in part.comparisons:
        if comparison.paired_t:
            yield (
                "Measurements were compared by paired t-tests on each subject’s mean difference, "
                "with Bland-Altman limits, a least-squares fit and Lin’s concordance."
            )
        if comparison.equivalence:
            yield (
                "Equivalence was tested by two one-sided tests on log ratios, with bounds of "
                f"1/{options.margin:g} and {options.margin:g}."
            )
        if comparison.n_subjects < comparison.n_pairs:
            yield "Subjects with several lesions or scans were treated as clusters."
