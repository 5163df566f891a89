"""The truth of a detection study: from an uploaded table, or else the cases' lesion regions."""

from collections import defaultdict

import numpy as np
from django.db import transaction

from inference.errors import InputError
from studies.analysis.columns import POSITION
from studies.analysis.layouts import read_truth
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets.models import Case, Region
from studies.design.lesion_matching import Truth, TruthLesion
from studies.design.lifecycle import lock_study_row
from studies.design.models import Phase
from studies.design.protocol import Block
from studies.results.inputs import ResultInputs
from studies.results.models import TruthTable
from studies.results.phases import get_unblinding_time
from studies.results.truth_positions import validate_lesion_positions
from studies.results.truth_selection import TruthRows, find_truth_gaps, get_detection_questions
from studies.results.versions import amend_if_frozen, load_inputs
from studies.tables.labels import fold

BLINDED_UPLOAD_REASON = "A truth table was uploaded while the study was blinded."


def get_truth_table(inputs: ResultInputs) -> TruthTable | None:
    """Return the truth table that `inputs` use, or None if they use the lesion regions."""
    return TruthTable.objects.get(pk=inputs.truth_table_id) if inputs.truth_table_id else None


def load_truth(phase: Phase, inputs: ResultInputs, block: Block) -> Truth:
    """Return the lesions of each diseased case by its label, from the table or the regions."""
    truth: Truth = defaultdict(list)
    if table := get_truth_table(inputs):
        for row in filter(lambda row: row["truth"], table.rows):
            centre = np.array(row["centre_mm"], dtype=float)
            truth[row["case"]].append(TruthLesion(row["lesion"], row["weight"], centre))
        return dict(truth)
    case_ids = set(phase.stimuli.filter(block=block.key).values_list("case", flat=True))
    for region in inputs.regions:
        if region.kind == Region.Kind.LESION and region.case_id in case_ids:
            truth[inputs.cases[region.case_id].label].append(
                TruthLesion.from_region(region.to_region())
            )
    return dict(truth)


def upload_truth(user: User, phase: Phase, content: bytes, reason: str = "") -> None:
    """Validate and store the table in `content`, for a caller with no stale edit to detect."""
    store_truth_table(user, phase, read_truth_table(phase, content), reason)


def read_truth_table(phase: Phase, content: bytes) -> TruthRows:
    """Return the validated rows of `content`. It loads the scans, so call it outside a lock.

    Every case that is asked about must be listed; for marks, with each lesion's centre.
    """
    if not get_detection_questions(phase):
        raise InputError("This study asks no question about lesions, so it needs no truth.")
    rows = _parse_truth_rows(phase, content)
    if gap := next(find_truth_gaps(phase, rows, load_inputs(phase).withdrawn_case_ids), None):
        raise InputError(gap)
    validate_lesion_positions(phase, rows)
    return rows


@transaction.atomic
def store_truth_table(user: User, phase: Phase, rows: TruthRows, reason: str = "") -> None:
    """Make `rows` the truth of `phase`. After unblinding, that needs a `reason`."""
    lock_study_row(phase.study)
    phase.refresh_from_db(fields=["ended_at"])
    if not (reason or get_unblinding_time(phase)):
        reason = BLINDED_UPLOAD_REASON
    table = TruthTable.objects.create(study=phase.study, rows=rows)
    log_audit_event(user, "uploaded truth", phase.study, rows=len(rows))
    amend_if_frozen(user, phase, reason, truth_table_id=table.pk)


def _parse_truth_rows(phase: Phase, content: bytes) -> TruthRows:
    cases = Case.objects.filter(dataset__in=phase.stimuli.values("case__dataset"))
    labels = {fold(label): label for label in cases.values_list("label", flat=True)}
    frame = read_truth(content).reindex(columns=["case", "truth", "lesion", "weight", *POSITION])
    rows = [
        {
            "case": labels.get(fold(case), case),
            "truth": bool(diseased),
            "lesion": lesion or "1",
            "weight": 1 if np.isnan(weight) else weight,
            "centre_mm": [None if np.isnan(value) else value for value in centre],
        }
        for case, diseased, lesion, weight, *centre in frame.itertuples(index=False)
    ]
    if unknown_labels := {row["case"] for row in rows if row["truth"]} - set(labels.values()):
        raise InputError(
            f"The dataset has no case “{min(unknown_labels)}”. Correct or remove its rows."
        )
    return rows
