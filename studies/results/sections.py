"""A study's results as the sections of its page and its report."""

from typing import Any

from studies.design.models import Phase
from studies.reports.document import ReportTable, Section
from studies.reports.formatting import EMPTY_CELL, format_mean_sd, format_number, format_percent
from studies.reports.html import render_document
from studies.reports.scores import MAX_EXPANDED_READERS, build_scores_section
from studies.reports.sections import build_question_section
from studies.results.block_measurements import build_measurement_sections
from studies.results.exclusions import describe_decision
from studies.results.methods import INSERTED_LESIONS, build_methods_paragraphs, describe_exclusions
from studies.results.population import StudyFlow
from studies.results.questions import QuestionResult
from studies.results.results import StudyResults
from studies.results.version_history import build_amendment_sections, get_version_warning
from studies.statistics.marks import NO_HITS
from studies.statistics.scores import ScoreAnalysis

FLOW_LABELS = {
    "readers_invited": "Readers invited",
    "readers_started": "Readers who started",
    "readers_finished": "Readers who finished",
    "readers_excluded": "Readers excluded from the analysis",
    "cases_drawn": "Cases drawn",
    "cases_withdrawn": "Cases withdrawn",
    "answers_scheduled": "Answers scheduled",
    "practice": "… in practice",
    "on_withdrawn_cases": "… on withdrawn cases",
    "by_excluded_readers": "… by excluded readers",
    "hidden_repeats": "… hidden repeats",
    "not_read": "… not read",
    "cannot_assess": "… “cannot assess”",
    "left_blank": "… optional, and left blank",
    "analysed": "… given, and analysed",
    "screens_corrected": "Screens corrected",
}
NO_HITS_WARNING = "No mark hit any lesion in “{title}”. Check the truth and its coordinates."
DISPLAY_CHECK_LABELS = {True: "passed", False: "failed", None: EMPTY_CELL}


def build_warning(results: StudyResults) -> str:
    """Return the caveats shown above the results, such as simulated data or excluded readers."""
    arms = ", ".join(
        dict.fromkeys(result.arm for result in results.models if result.trained_on_simulation)
    )
    exclusions, version_warning = describe_exclusions(results), get_version_warning(results)
    conditions = {
        version_warning: bool(version_warning),
        **{
            NO_HITS_WARNING.format(title=result.title): True
            for result in results.questions
            if result.analysis and NO_HITS in result.analysis.notes
        },
        "The readers are simulated.": results.simulated_readers,
        "The images are simulated.": results.simulated_images,
        INSERTED_LESIONS: results.inserted_lesions,
        f"Made by a model that was trained on simulated data: {arms}.": bool(arms),
        "Some images have not been measured yet. The measurements appear once all are done.": bool(
            results.measuring_jobs
        ),
        "These are pilot data.": results.phase == Phase.Kind.PILOT,
        exclusions: bool(exclusions),
    }
    return " ".join(sentence for sentence, applies in conditions.items() if applies)


def build_result_sections(phase: Phase, results: StudyResults) -> list[Section]:
    """Return the sections of `results`. While blinded, these hold only amendments and the flow."""
    if not results.unblinded:
        return [*build_amendment_sections(results), _build_participants_section(phase, results)]
    findings, sections = Section("Findings"), []
    any_primary = any(question.primary for question in results.questions)
    for question in results.questions:
        sections.append(section := _build_question_section(question, results.flow))
        if question.primary or not any_primary:
            lead = f"{question.title.rstrip('.')}{'' if question.title.endswith('?') else ':'}"
            findings.headlines += [f"{lead} {line}" for line in section.headlines]
            section.headlines = []
    return [
        *[findings] * bool(findings.headlines),
        *build_amendment_sections(results),
        *sections,
        *build_measurement_sections(results.measurements),
        _build_participants_section(phase, results),
        Section("Methods", parts=[*build_methods_paragraphs(phase, results)]),
    ]


def render_study_report(phase: Phase, results: StudyResults) -> str:
    """Return `results` as a self-contained HTML document."""
    notice = f"Readroom {results.readroom_version}. For research, not for diagnosis."
    subtitle = f"{build_warning(results)} {notice}"
    return render_document(results.study, subtitle.strip(), build_result_sections(phase, results))


def _build_question_section(question: QuestionResult, flow: StudyFlow) -> Section:
    if isinstance(question.analysis, ScoreAnalysis):
        section = build_scores_section(question.analysis, dict(enumerate(question.labels, start=1)))
    else:
        section = (
            build_question_section(question.analysis)
            if question.analysis
            else Section(question.title)
        )
    if question.primary:
        section.title += " (primary endpoint)"
    tallies = [
        [arm, *(f"{n:,} ({format_percent(n / sum(counts))})" if n else "0" for n in counts)]
        for arm, counts in question.tallies.items()
    ]
    declined = [[shown, f"{n:,}"] for shown, n in question.cannot_assess.items()]
    is_truncated = question.n_remarks > len(question.remarks)
    section.add_parts(
        ReportTable("Answers by arm", ["Arm", *question.labels], tallies),
        ReportTable("“Cannot assess”", ["Shown", "Answers"], declined),
        ReportTable(
            "Reasons for “cannot assess”" if declined else "Comments",
            ["Reader", "Case", "Shown", "Text"],
            [
                [remark.reader, remark.case, remark.shown, remark.text]
                for remark in question.remarks
            ],
            f"The export has all {question.n_remarks:,}." if is_truncated else "",
            detail=len(question.remarks) > 20,
        ),
    )
    nobody = "Nobody who is analysed" if flow.by_excluded_readers else "Nobody"
    section.add_parts("" if section.parts else f"{nobody} answered this question.")
    return section


def _format_change(change: dict[str, Any]) -> str:
    """Describe one protocol change. Text values are omitted, because they can be very long."""
    what, before, after = change["what"], change["before"], change["after"]
    return f"{what}: {before:g} to {after:g}" if type(after) in (int, float) else what


def _build_participants_section(phase: Phase, results: StudyResults) -> Section:
    section, cohort, study = Section("Readers, cases and flow"), results.cohort, phase.study
    sexes = ", ".join(f"{name} {n:,}" for name, n in cohort.sexes.items())
    section.add_parts(
        ReportTable(
            "Flow",
            ["Step", "Number"],
            [
                [label, f"{n:,}"]
                for name, label in FLOW_LABELS.items()
                if (n := getattr(results.flow, name))
            ],
        ),
        ReportTable(
            "Cohort",
            ["Characteristic", "Known for", "Mean ± SD", "Range"],
            [
                [
                    item.name,
                    f"{item.n:,}",
                    format_mean_sd(item.mean, item.sd, None),
                    f"{format_number(item.lowest, None)} to {format_number(item.highest, None)}",
                ]
                if item.mean is not None
                else [item.name, "0", EMPTY_CELL, EMPTY_CELL]
                for item in cohort.facts
            ],
            f"Subjects: {cohort.n_subjects:,}. Cases: {cohort.n_cases:,}. Sex: {sexes}.",
        ),
        ReportTable(
            "Readers",
            ["Reader", "Specialty", "Years of experience", "Display check", "Screens read"],
            [
                [
                    item.reader
                    + " (link revoked)" * item.link_revoked
                    + " (excluded)" * item.excluded,
                    item.specialty or EMPTY_CELL,
                    format_number(item.years_experience, 0),
                    DISPLAY_CHECK_LABELS[item.passed_display_check],
                    f"{item.screens_read:,} of {item.screens_scheduled:,}",
                ]
                for item in results.readers
            ],
            detail=len(results.readers) > MAX_EXPANDED_READERS,
        ),
        ReportTable(
            "Exclusions of readers",
            ["Reader", "Decision", "Date", "Reason"],
            [
                [
                    item.reader,
                    describe_decision(item.excluded, item.after_unblinding).capitalize(),
                    f"{item.decided_at:%Y-%m-%d}",
                    item.reason,
                ]
                for item in results.exclusions
            ],
        ),
        ReportTable(
            "Withdrawn cases",
            ["Case", "Date", "Reason"],
            [
                [item.case, f"{item.withdrawn_at:%Y-%m-%d}", item.reason]
                for item in results.withdrawals
            ],
        ),
        ReportTable(
            "Amendments",
            ["Number", "Date", "Changed", "Reason"],
            [
                [
                    str(item.number),
                    f"{item.created_at:%Y-%m-%d}",
                    "; ".join(map(_format_change, item.changes)),
                    item.reason,
                ]
                for item in study.amendments.all()
                if phase.kind == Phase.Kind.MAIN
            ],
        ),
    )
    return section
