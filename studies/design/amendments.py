"""Numbered changes to a locked protocol. Wording and policy may change; the design may not."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db import transaction

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.design.lifecycle import lock_study_row
from studies.design.models import Amendment, Phase, Study
from studies.design.protocol import Protocol

AMENDABLE_FIELDS = (
    "title",
    "instructions",
    "consent",
    "washout_days",
    "corrections",
    "allow_cannot_assess",
    "break_every",
)


@transaction.atomic
def amend_protocol(user: User, study: Study, proposed: Protocol, reason: str) -> Amendment:
    """Replace the locked protocol with `proposed`, and return the numbered amendment.

    Raise `InputError` if it changes the design or nothing. A new consent text gets a new version,
    to which every reader must agree.
    """
    lock_study_row(study, Study.State.LOCKED)
    current = study.protocol
    if (
        proposed.consent_version < current.consent_version
        and proposed.consent != current.consent
        and proposed.consent in _get_previous_values(study.amendments.all(), "consent")
    ):
        raise InputError(
            f"This protocol has consent_version {proposed.consent_version}, and would restore a "
            f"consent text that version {current.consent_version} replaced. Get the current "
            "protocol, and apply your change to it."
        )
    proposed = proposed.replace_fields(consent_version=current.consent_version)
    if _extract_frozen_design(proposed) != _extract_frozen_design(current):
        raise InputError(
            "An amendment can change wording and policy. The blocks, cases, arms, scales, order "
            "and primary endpoint are frozen: copy the study to change those."
        )
    previous_values = dict(_iter_amendable_values(current))
    changes = [
        {"what": setting, "before": previous_values[setting], "after": value}
        for setting, value in _iter_amendable_values(proposed)
        if value != previous_values[setting]
    ]
    if not changes:
        raise InputError("Nothing was changed.")
    if proposed.consent != current.consent:
        proposed = proposed.replace_fields(consent_version=current.consent_version + 1)
    study.phases.filter(kind=Phase.Kind.MAIN).update(protocol_json=proposed.as_json())
    amendment = Amendment.objects.create(
        study=study, number=study.amendments.count() + 1, user=user, reason=reason, changes=changes
    )
    log_audit_event(user, "amended study", study, number=amendment.number, reason=reason)
    return amendment


def get_shortest_washout_days(phase: Phase) -> float:
    """Return the shortest washout that has been in force for `phase`."""
    amendments = phase.study.amendments.all() if phase.kind == Phase.Kind.MAIN else []
    return min([phase.protocol.washout_days, *_get_previous_values(amendments, "washout days")])


def _get_previous_values(amendments: Iterable[Amendment], setting: str) -> list[Any]:
    changes = (change for amendment in amendments for change in amendment.changes)
    return [change["before"] for change in changes if change["what"] == setting]


def _iter_amendable_values(protocol: Protocol) -> Iterator[tuple[str, Any]]:
    for name in AMENDABLE_FIELDS:
        yield name.replace("_", " "), getattr(protocol, name)
    for block in protocol.blocks:
        yield f"instructions of {block.key}", block.instructions
    for _, question in protocol.iter_questions():
        yield f"wording of {question.key}", question.text


def _extract_frozen_design(protocol: Protocol) -> dict[str, Any]:
    design = {
        name: value for name, value in protocol.as_json().items() if name not in AMENDABLE_FIELDS
    }
    for block in design["blocks"]:
        del block["instructions"]
        for question in block["questions"]:
            if question["key"] != protocol.primary:
                del question["text"]
    return design
