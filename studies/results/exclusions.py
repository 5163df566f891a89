"""Excludes readers from the analysis, and reinstates them. No answer is deleted."""

from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.design.lifecycle import lock_study_row
from studies.design.models import Reader
from studies.results.inputs import get_exclusion_ids
from studies.results.models import Exclusion
from studies.results.phases import get_unblinding_time
from studies.results.versions import amend_if_frozen


def get_exclusion_decisions(exclusion_ids: list[UUID]) -> QuerySet[Exclusion]:
    """Return the decisions with `exclusion_ids`, by reader and in the order of their creation."""
    return Exclusion.objects.filter(pk__in=exclusion_ids).select_related("reader")


def list_excluded_readers(exclusion_ids: list[UUID]) -> list[str]:
    """Return the labels of the readers whose last decision among `exclusion_ids` excludes them."""
    latest = {
        decision.reader.label: decision.excluded
        for decision in get_exclusion_decisions(exclusion_ids)
    }
    return [label for label, excluded in latest.items() if excluded]


def describe_decision(excluded: bool, after_unblinding: bool) -> str:
    """Return a phrase such as "excluded before unblinding"."""
    when = "after" if after_unblinding else "before"
    return f"{'excluded' if excluded else 'reinstated'} {when} unblinding"


@transaction.atomic
def set_reader_exclusion(user: User, reader: Reader, reason: str, *, excluded: bool) -> None:
    """Store a decision to exclude or reinstate `reader`, and amend frozen results."""
    phase = reader.phase
    lock_study_row(phase.study)
    phase.refresh_from_db(fields=["ended_at"])
    if (reader.label in list_excluded_readers(get_exclusion_ids(phase))) == excluded:
        raise InputError(f"{reader} is {'already' if excluded else 'not'} excluded.")
    details = {"reason": reason, "after_unblinding": get_unblinding_time(phase) is not None}
    number = reader.exclusions.count() + 1
    Exclusion.objects.create(reader=reader, number=number, excluded=excluded, **details)
    action = "excluded reader" if excluded else "reinstated reader"
    log_audit_event(user, action, phase.study, reader=reader.label, phase=phase.kind, **details)
    amend_if_frozen(user, phase, reason, exclusion_ids=get_exclusion_ids(phase))
