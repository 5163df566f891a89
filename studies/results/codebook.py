"""What each column of the export means."""

from studies.design.blinding_key import get_arm_codes
from studies.design.models import Phase
from studies.design.protocol import Protocol
from studies.results.baseline import BASELINE_COLUMNS
from studies.results.exclusions import describe_decision, get_exclusion_decisions
from studies.results.inputs import ResultInputs
from studies.results.phases import is_unblinded

COLUMNS = {
    "reader": "The reader's pseudonym.",
    "case": "The case's label in its dataset.",
    "subject": "The patient or source volume. Its cases are not independent.",
    "block": "The block's key in the protocol.",
    "question": "The question's key in the protocol.",
    "arm": "The arm that the answer is about, or empty for a pair. A code until unblinding.",
    "side": "Where that arm was in a pair: left or right.",
    "arm_left": "The arm on the left, in a pair.",
    "arm_right": "The arm on the right, in a pair.",
    "score": "The answer on a scale, from 1.",
    "label": "The words of that score, or of a single choice.",
    "chosen": "The arm that was chosen in a forced choice, or tie.",
    "text": "A comment.",
    "marks": "Lesion marks as JSON: point_mm (patient coordinates, LPS) and rating. [] is none.",
    "sitting": "The sitting, from 1.",
    "position": "The screen's place in its sitting, from 1.",
    "repeat": "1 for a hidden repeat, which is used only for agreement within a reader.",
    "revision": "1 for a first answer, more after corrections. Only the latest is exported.",
    "time": "When that revision was saved, in UTC (ISO 8601).",
    "active_s": "Seconds of active time on the screen, over all its revisions.",
    "missing": "Why there is no answer: not read, cannot assess or left blank.",
    "reason": "The reader's reason for cannot assess.",
    "excluded": "Why the row is not analysed: practice, withdrawn case or excluded reader.",
    **BASELINE_COLUMNS,
}
HEADER = ["what", "name", "value", "meaning"]


def get_export_columns(protocol: Protocol) -> dict[str, str]:
    """Return the meaning of each column: `COLUMNS`, then those that the question types add."""
    columns = dict(COLUMNS)
    for _, question in protocol.iter_questions():
        columns.update(question.extra_export_columns)
    return columns


def build_codebook(phase: Phase, inputs: ResultInputs) -> list[list[object]]:
    """Return rows under `HEADER` for the columns, blocks, arm codes, questions and exclusions."""
    columns = get_export_columns(phase.protocol)
    rows: list[list[object]] = [["column", name, "", text] for name, text in columns.items()]
    for block in phase.protocol.blocks:
        rows.append(["block", block.key, "", block.name])
        for arm, code in get_arm_codes(phase, block.key).items():
            rows.append(["arm code", block.key, code, arm if is_unblinded(phase) else "(blinded)"])
        for question in block.questions:
            rows.append(["question", question.key, question.kind, question.text])
            labels = question.value_labels.items()
            rows += [["label", question.key, score, label] for score, label in labels]
    for decision in get_exclusion_decisions(inputs.exclusion_ids):
        rows.append(
            [
                "reader",
                decision.reader.label,
                describe_decision(decision.excluded, decision.after_unblinding),
                decision.reason,
            ]
        )
    return [*rows, ["protocol", "sha256", phase.sha256, f"Frozen for the {phase.kind} phase."]]
