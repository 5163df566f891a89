"""Selects the uploaded truth table that applies to a phase."""

from collections.abc import Collection, Iterator
from typing import Any
from uuid import UUID

from studies.design.models import Phase
from studies.design.protocol import Block
from studies.design.question_types.base import Question
from studies.results.models import TruthTable

TruthRows = list[dict[str, Any]]


def get_detection_questions(phase: Phase) -> list[tuple[Block, Question]]:
    """Return the analysed questions of `phase` that need a truth, each with its block."""
    return [
        (block, question)
        for block, question in phase.protocol.iter_questions()
        if question.needs_truth and not block.practice
    ]


def select_truth_table(phase: Phase, withdrawn_case_ids: Collection[UUID]) -> TruthTable | None:
    """Return the study's latest table that is complete for `phase`; a pilot's may not be."""
    if not get_detection_questions(phase):
        return None
    for table in phase.study.truth_tables.reverse():
        if not any(find_truth_gaps(phase, table.rows, withdrawn_case_ids)):
            return table
    return None


def find_truth_gaps(
    phase: Phase, rows: TruthRows, withdrawn_case_ids: Collection[UUID]
) -> Iterator[str]:
    """Yield an error message for each lesion centre or case that `phase` needs and `rows` lack."""
    questions = get_detection_questions(phase)
    if any(question.locates_lesions for _, question in questions):
        for row in rows:
            if row["truth"] and None in row["centre_mm"]:
                yield f"A lesion of case “{row['case']}” lacks one of x_mm, y_mm, z_mm."
    stimuli = phase.stimuli.filter(block__in=[block.key for block, _ in questions])
    labels = stimuli.exclude(case__in=withdrawn_case_ids).values_list("case__label", flat=True)
    for label in sorted(set(labels) - {row["case"] for row in rows}):
        yield f"The truth table lacks case “{label}”. List every case."
