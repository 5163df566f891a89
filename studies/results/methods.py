"""Generates the methods section of a study's report from its stored data."""

from collections import defaultdict
from collections.abc import Iterator

from studies.analysis.services import QuestionAnalysis
from studies.design.amendments import get_shortest_washout_days
from studies.design.models import Phase
from studies.design.protocol import Block
from studies.design.question_types.base import Question
from studies.reports.sections import describe_statistical_methods
from studies.results.exclusions import describe_decision
from studies.results.phases import get_unblinding_time
from studies.results.questions import build_analysis_options
from studies.results.results import StudyResults
from studies.results.version_history import describe_freeze
from studies.statistics.base import format_count

INSERTED_LESIONS = "Synthetic lesions were inserted into the images."


def build_methods_paragraphs(phase: Phase, results: StudyResults) -> list[str]:
    """Return the paragraphs on the design, the conduct and the statistical methods."""
    parts: list[QuestionAnalysis] = [
        result.analysis for result in results.questions if result.analysis
    ]
    parts += [part for result in results.measurements for part in result.similarity + result.uptake]
    return [
        " ".join(_describe_design(phase, results)),
        " ".join(_describe_conduct(phase, results)),
        describe_statistical_methods(
            parts, build_analysis_options(phase.protocol), results.readroom_version
        ),
    ]


def describe_exclusions(results: StudyResults) -> str:
    """Return sentences on the readers who are excluded, or were reinstated after unblinding."""
    readers = defaultdict(list)
    for decision in {decision.reader: decision for decision in results.exclusions}.values():
        if decision.excluded or decision.after_unblinding:
            readers[describe_decision(decision.excluded, decision.after_unblinding)].append(
                decision.reader
            )
    return " ".join(
        f"{format_count(len(labels), 'reader')} ({', '.join(labels)}) "
        f"{'was' if len(labels) == 1 else 'were'} {description}."
        for description, labels in readers.items()
    )


def _describe_design(phase: Phase, results: StudyResults) -> Iterator[str]:
    protocol, flow, cohort = phase.protocol, results.flow, results.cohort
    readers = format_count(
        flow.readers_started, "simulated reader" if results.simulated_readers else "reader"
    )
    cases = format_count(cohort.n_cases, "simulated case" if results.simulated_images else "case")
    yield (
        f"{readers} read {cases} of {format_count(cohort.n_subjects, 'subject')} in a web browser, "
        f"blinded to the arm, each in their own random order (seed {protocol.seed})."
    )
    for block in protocol.blocks:
        if not block.practice:
            yield from _describe_block(block)
    if results.inserted_lesions:
        yield INSERTED_LESIONS
    for model in results.models:
        trained = ", which was trained on simulated data" * model.trained_on_simulation
        yield (
            f"The arm {model.arm} was made by the model {model.model} "
            f"(SHA-256 {model.sha256[:16]}…, {model.engine}, {model.precision}){trained}."
        )
    yield from _describe_spacing(phase)
    if any(question.needs_truth for _, question in protocol.iter_questions()):
        yield f"The truth came from {_describe_truth_source(phase, results)}."


def _describe_truth_source(phase: Phase, results: StudyResults) -> str:
    if (uploaded_at := results.truth_uploaded_at) is None:
        return "lesion regions"
    unblinded_at = get_unblinding_time(phase)
    is_late = unblinded_at is not None and uploaded_at > unblinded_at
    return f"a table uploaded on {uploaded_at:%Y-%m-%d}" + ", after unblinding" * is_late


def _describe_block(block: Block) -> Iterator[str]:
    layout = "in pairs, with left and right balanced" if block.paired else "singly"
    reference_clause = (
        f", beside the labelled reference ({block.reference})" if block.reference else ""
    )
    questions = "; ".join(map(_describe_question, block.questions))
    yield (
        f"In “{block.name}”, {block.kind}s of the arms {', '.join(block.arms)} were shown "
        f"{layout}{reference_clause}. Readers answered {questions}."
    )


def _describe_question(question: Question) -> str:
    return f"“{question.text}” ({question.describe_method()})"


def _describe_spacing(phase: Phase) -> Iterator[str]:
    protocol = phase.protocol
    if all(block.paired or len(block.arms) < 2 for block in protocol.blocks):
        return
    if protocol.crossover:
        yield (
            "Each case came once in a sitting, with a washout of at least "
            f"{get_shortest_washout_days(phase):g} days between sittings."
        )
    else:
        gap = format_count(protocol.min_gap, "screen")
        yield f"The protocol’s minimum gap between a case’s versions was {gap}."


def _describe_conduct(phase: Phase, results: StudyResults) -> Iterator[str]:
    study, flow = phase.study, results.flow
    subject = "This is a pilot. Its protocol" if phase.kind == Phase.Kind.PILOT else "The protocol"
    frozen = f"{phase.created_at:%Y-%m-%d} (SHA-256 {phase.sha256[:16]}…)"
    yield f"{subject} and stimuli were frozen on {frozen}."
    for question in results.questions:
        if question.primary:
            yield f"The primary endpoint was “{question.title}”."
    if phase.kind == Phase.Kind.MAIN:
        yield (
            f"Reading ended on {phase.ended_at:%Y-%m-%d}, and the study was unblinded on "
            f"{study.unblinded_at:%Y-%m-%d}."
        )
        if amendments := study.amendments.count():
            yield f"The protocol had {format_count(amendments, 'amendment')}."
    yield from describe_freeze(results)
    if flow.cases_withdrawn:
        yield f"Withdrawn from all arms: {format_count(flow.cases_withdrawn, 'case')}."
    if exclusions := describe_exclusions(results):
        yield exclusions
    if flow.screens_corrected:
        yield "Where a reader corrected an answer, the latest revision was used."
    if flow.practice:
        yield "Practice answers were not analysed."
    if flow.hidden_repeats:
        yield "Hidden repeats did not enter the comparisons."
    if missing := flow.not_read + flow.cannot_assess:
        yield f"Nothing was imputed for {format_count(missing, 'missing answer')}."
