"""Freezes the inputs of a phase's results when it ends, and amends them as numbered versions."""

from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.http import Http404

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.design.lifecycle import lock_study_row
from studies.design.models import Phase, Withdrawal
from studies.results.changes import describe_changes
from studies.results.frozen_measurements import freeze_measurements
from studies.results.inputs import (
    ResultInputs,
    capture_inputs,
    get_withdrawn_case_ids,
    parse_inputs,
)
from studies.results.measurement_jobs import ensure_study_measured
from studies.results.models import ResultVersion
from studies.results.phases import get_unblinding_time

MAX_REASON = 500


def get_versions(phase: Phase) -> QuerySet[ResultVersion]:
    """Return the versions since `phase` last ended: none while it is read, or once reopened."""
    return phase.result_versions.filter(phase_ended_at=F("phase__ended_at"))


def get_version_number(phase: Phase, number: int | None = None) -> int | None:
    """Return `number`, by default the latest or None; raise `Http404` if `phase` lacks it."""
    numbers = list(get_versions(phase).values_list("number", flat=True))
    if number is not None and number not in numbers:
        raise Http404(f"These results have no version {number}.")
    return number or max(numbers, default=None)


def load_inputs(phase: Phase, number: int | None = None) -> ResultInputs:
    """Return the inputs of version `number` (default: the latest), or live ones until frozen."""
    if (number := get_version_number(phase, number)) is None:
        return capture_inputs(phase)
    return parse_inputs(get_versions(phase).get(number=number))


def list_pending_changes(phase: Phase) -> list[str]:
    """Return the changes to the datasets and the study that the frozen results do not include."""
    latest = get_versions(phase).last()
    return describe_changes(parse_inputs(latest), capture_inputs(phase)) if latest else []


def freeze_results(*, phase: Phase, user: User, **_: Any) -> None:
    """Store version 1. Receives `phase_ended`."""
    reason = "The study was closed." if phase.kind == Phase.Kind.MAIN else "The pilot ended."
    _create_version(user, phase, capture_inputs(phase), reason, [])


def record_withdrawal(*, withdrawal: Withdrawal, user: User, **_: Any) -> None:
    """Amend the results of a closed study, but not of its pilots. Receives `case_withdrawn`."""
    if phase := withdrawal.study.main_phase:
        case_ids = get_withdrawn_case_ids(phase)
        amend_if_frozen(user, phase, withdrawal.reason, withdrawn_case_ids=case_ids)


@transaction.atomic
def amend_results(user: User, phase: Phase, reason: str) -> ResultVersion:
    """Store a new version that includes every pending change."""
    lock_study_row(phase.study)
    if (latest := get_versions(phase).last()) is None:
        raise InputError("These results are not frozen yet, so they follow the dataset.")
    inputs = capture_inputs(phase)
    if not (changes := describe_changes(parse_inputs(latest), inputs)):
        raise InputError("Nothing that these results depend on has changed.")
    return _create_version(user, phase, inputs, reason, changes)


def amend_if_frozen(user: User, phase: Phase, reason: str, **fields: Any) -> None:
    """Store a new version in which only `fields` differ. The caller has locked the study."""
    if latest := get_versions(phase).last():
        before = parse_inputs(latest)
        after = before.model_copy(update=fields)
        _create_version(user, phase, after, reason, describe_changes(before, after))


def _create_version(
    user: User, phase: Phase, inputs: ResultInputs, reason: str, changes: list[str]
) -> ResultVersion:
    if not reason.strip():
        raise InputError("These results are frozen, so a change needs a reason.")
    phase.refresh_from_db(fields=["ended_at"])
    assert phase.ended_at is not None
    number = get_versions(phase).count() + 1
    version = ResultVersion.objects.create(
        phase=phase,
        phase_ended_at=phase.ended_at,
        number=number,
        reason=reason,
        changes=changes,
        after_unblinding=number > 1 and get_unblinding_time(phase) is not None,
        inputs=inputs.model_dump(mode="json"),
    )
    freeze_measurements(phase, inputs)
    ensure_study_measured(phase, user)
    if number > 1:
        details = {"phase": phase.kind, "version": number, "reason": reason}
        log_audit_event(user, "amended results", phase.study, **details)
    return version
