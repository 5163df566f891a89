"""The state transitions of a study: draft, pilot, locked, closed and unblinded."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import Project, User, delete_with_dependents
from studies.datasets.models import Case
from studies.design import blinding_key
from studies.design.enrolment import enrol_readers
from studies.design.media.prepare import delete_prepared_media, start_media_preparation
from studies.design.models import FrozenStimulus, Phase, Reader, Study, Withdrawal
from studies.design.protocol import Protocol
from studies.design.renames import resolve_names
from studies.design.selection import BlockSelection, select_cases, select_frozen_cases
from studies.design.signals import case_withdrawn, phase_ended
from studies.design.validation import find_problems

PREVIEW_CASES = 3
State = Study.State


def lock_study_row(study: Study, *allowed_states: Study.State) -> None:
    """Reload and lock `study` until the transaction ends.

    Raise `InputError` if `allowed_states` is given and does not include its state.
    """
    study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))
    if allowed_states and study.state not in allowed_states:
        raise InputError(
            f"This study is {study.state}; that needs it {' or '.join(allowed_states)}."
        )


def get_selections(study: Study) -> list[BlockSelection]:
    """Return each block's cases and stimuli: the frozen ones, if `study` has been locked."""
    withdrawn = list(study.withdrawals.values_list("case", flat=True))
    if main_phase := study.main_phase:
        return select_frozen_cases(main_phase, withdrawn)
    return select_cases(study.project, study.protocol, withdrawn)


@transaction.atomic
def create_study(user: User, project: Project, name: str, protocol: Protocol) -> Study:
    """Create a draft study with `protocol`."""
    study = Study.objects.create(project=project, name=name, draft=protocol.as_json())
    log_audit_event(user, "created study", study)
    return study


def copy_study(user: User, study: Study) -> Study:
    """Create a draft with the protocol of `study`, under its datasets' and arms' current names."""
    name = f"Copy of {study.name}"[:150]
    return create_study(user, study.project, name, resolve_names(study))


@transaction.atomic
def update_draft(user: User, study: Study, change: Callable[[Protocol], Protocol]) -> None:
    """Replace the draft with `change(draft)`. The study must be a draft or in a pilot."""
    lock_study_row(study, State.DRAFT, State.PILOT)
    study.draft = change(study.protocol).as_json()
    study.save(update_fields=["draft"])
    log_audit_event(user, "edited protocol", study)


@transaction.atomic
def delete_study(user: User, study: Study) -> None:
    """Delete `study`, or raise `InputError` if a pilot or main phase has had readers."""
    lock_study_row(study)
    if study.phases.exclude(kind=Phase.Kind.PREVIEW).filter(readers__isnull=False).exists():
        raise InputError("This study has had readers, so it is kept.")
    log_audit_event(user, "deleted study", study)
    for phase in study.phases.all():
        _delete_phase(phase)
    delete_with_dependents(study)


@transaction.atomic
def start_preview(user: User, study: Study) -> Reader:
    """Return a preview reader, who gets a few cases and no washout and is never analysed."""
    lock_study_row(study)
    selections = _get_validated_selections(study) if study.editable else get_selections(study)
    if not any(selection.cases for selection in selections):
        raise InputError("Every case of this study was withdrawn, so there is nothing to preview.")
    selections = [
        replace(selection, cases=selection.cases[:PREVIEW_CASES]) for selection in selections
    ]
    protocol = study.protocol.replace_fields(washout_days=0)
    previews = study.phases.filter(kind=Phase.Kind.PREVIEW)
    phase = previews.filter(sha256=_compute_phase_hash(protocol, selections)).first()
    if phase is None:
        for outdated in previews:
            _delete_phase(outdated)
        phase = _freeze_phase(user, study, Phase.Kind.PREVIEW, protocol, selections)
    log_audit_event(user, "previewed study", study)
    return enrol_readers(phase)[0]


@transaction.atomic
def start_pilot(user: User, study: Study) -> Phase:
    """Validate the draft, and freeze it as a new pilot phase."""
    lock_study_row(study, State.DRAFT)
    phase = _freeze_phase(
        user, study, Phase.Kind.PILOT, study.protocol, _get_validated_selections(study)
    )
    _set_state(user, study, State.PILOT, "started pilot", sha256=phase.sha256)
    return phase


@transaction.atomic
def end_pilot(user: User, study: Study) -> None:
    """End the running pilot, and return `study` to the draft state."""
    lock_study_row(study, State.PILOT)
    _finish_phases(user, study)
    _set_state(user, study, State.DRAFT, "ended pilot")


@transaction.atomic
def lock_study(user: User, study: Study) -> Phase:
    """Validate the draft, end any pilot, and freeze the draft as the main phase."""
    lock_study_row(study, State.DRAFT, State.PILOT)
    selections = _get_validated_selections(study)
    _finish_phases(user, study)
    phase = _freeze_phase(user, study, Phase.Kind.MAIN, study.protocol, selections)
    _set_state(user, study, State.LOCKED, "locked study", sha256=phase.sha256)
    return phase


@transaction.atomic
def close_study(user: User, study: Study) -> None:
    """End the main phase, so that no more answers are accepted."""
    lock_study_row(study, State.LOCKED)
    _finish_phases(user, study)
    study.closed_at = timezone.now()
    _set_state(user, study, State.CLOSED, "closed study")


@transaction.atomic
def reopen_study(user: User, study: Study) -> None:
    """Accept answers again, or raise `InputError` if `study` was unblinded."""
    lock_study_row(study, State.CLOSED)
    if study.unblinded_at:
        raise InputError("A study that was unblinded cannot be reopened.")
    study.phases.filter(kind=Phase.Kind.MAIN).update(ended_at=None)
    study.closed_at = None
    _set_state(user, study, State.LOCKED, "reopened study")


@transaction.atomic
def unblind_study(user: User, study: Study) -> None:
    """Allow results by arm for a closed study. A second call does nothing."""
    lock_study_row(study, State.CLOSED)
    if not study.unblinded_at:
        study.unblinded_at = timezone.now()
        _set_state(user, study, State.CLOSED, "unblinded study")


def get_withdrawable_cases(study: Study) -> QuerySet[Case]:
    """Return the cases of `study` that have not been withdrawn."""
    cases = Case.objects.exclude(pk__in=study.withdrawals.values("case"))
    if main := study.main_phase:
        return cases.filter(pk__in=main.stimuli.values("case"))
    names = [block.dataset for block in study.protocol.blocks]
    return cases.filter(dataset__project=study.project, dataset__name__in=names)


@transaction.atomic
def withdraw_case(user: User, study: Study, case: Case, reason: str) -> None:
    """Remove `case` from every arm and schedule. Raise `InputError` after unblinding."""
    lock_study_row(study)
    if study.unblinded_at:
        raise InputError("The results are known, so no case can be withdrawn any more.")
    if not get_withdrawable_cases(study).contains(case):
        raise InputError(f"{case} is not a case of this study, or was withdrawn before.")
    withdrawal = Withdrawal.objects.create(study=study, case=case, reason=reason)
    case_withdrawn.send(Withdrawal, withdrawal=withdrawal, user=user)
    log_audit_event(user, "withdrew case", study, case=case.label, reason=reason)


def _set_state(user: User, study: Study, state: Study.State, action: str, **details: str) -> None:
    study.state = state
    study.save()
    log_audit_event(user, action, study, **details)


def _finish_phases(user: User, study: Study) -> None:
    for phase in study.phases.exclude(kind=Phase.Kind.PREVIEW).filter(ended_at=None):
        phase.ended_at = timezone.now()
        phase.save(update_fields=["ended_at"])
        phase_ended.send(Phase, phase=phase, user=user)


def _delete_phase(phase: Phase) -> None:
    delete_prepared_media(phase)
    delete_with_dependents(phase)


def _get_validated_selections(study: Study) -> list[BlockSelection]:
    selections = get_selections(study)
    blocking = [
        problem.text for problem in find_problems(study.protocol, selections) if problem.blocking
    ]
    if blocking:
        suffix = f" And {len(blocking) - 3} more." if len(blocking) > 3 else ""
        raise InputError(f"The study is not ready. {' '.join(blocking[:3])}{suffix}")
    return selections


def _compute_phase_hash(protocol: Protocol, selections: Sequence[BlockSelection]) -> str:
    stimuli = [
        [selection.block.key, case.label, arm, stimulus.sha256]
        for selection in selections
        for case in selection.cases
        for arm, stimulus in selection.get_stimuli(case).items()
    ]
    frozen = json.dumps({"protocol": protocol.as_json(), "stimuli": stimuli}, sort_keys=True)
    return hashlib.sha256(frozen.encode()).hexdigest()


def _freeze_phase(
    user: User,
    study: Study,
    kind: Phase.Kind,
    protocol: Protocol,
    selections: Sequence[BlockSelection],
) -> Phase:
    phase = Phase.objects.create(
        study=study,
        kind=kind,
        protocol_json=protocol.as_json(),
        sha256=_compute_phase_hash(protocol, selections),
        sealed_key=blinding_key.draw_key(protocol),
    )
    FrozenStimulus.objects.bulk_create(
        FrozenStimulus(
            phase_id=phase.pk,
            block=selection.block.key,
            case_id=case.pk,
            arm=arm,
            stimulus_id=stimulus.pk,
        )
        for selection in selections
        for case in selection.cases
        for arm, stimulus in selection.get_stimuli(case).items()
    )
    phase.preparation = start_media_preparation(phase, user)
    phase.save(update_fields=["preparation"])
    return phase
