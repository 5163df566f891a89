"""Selects a phase of a study, and tells whether it is unblinded."""

from datetime import datetime

from django.http import Http404

from inference.errors import InputError
from studies.design.models import Phase, Study


def list_phases(study: Study) -> list[Phase]:
    """Return the pilots of `study`, then its main phase."""
    return list(study.phases.exclude(kind=Phase.Kind.PREVIEW))


def get_phase(study: Study, phase_id: str | None = None) -> Phase:
    """Return the phase `phase_id`, by default the latest.

    Raise `Http404` if `study` lacks that phase, or `InputError` if it has no phase at all.
    """
    matches = [phase for phase in list_phases(study) if not phase_id or str(phase.pk) == phase_id]
    if phase_id and not matches:
        raise Http404
    if not matches:
        raise InputError("This study has not been read yet, so it has no results.")
    return matches[-1]


def is_unblinded(phase: Phase) -> bool:
    """Return whether the results of `phase` may name its arms now."""
    if phase.kind == Phase.Kind.MAIN:
        return phase.study.unblinded_at is not None
    return phase.ended_at is not None and phase.study.state != Study.State.PILOT


def get_unblinding_time(phase: Phase) -> datetime | None:
    """Return when the results first became visible, even if a later pilot hides them again."""
    return phase.ended_at if phase.kind == Phase.Kind.PILOT else phase.study.unblinded_at


def require_unblinded(phase: Phase) -> None:
    """Raise `InputError` unless `phase` is unblinded."""
    if not is_unblinded(phase):
        until = "the study is unblinded" if phase.kind == Phase.Kind.MAIN else "the pilot has ended"
        raise InputError(f"There are no results by arm until {until}.")
