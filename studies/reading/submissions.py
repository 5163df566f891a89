"""Stores a screen's answers atomically and idempotently, without overwriting earlier ones."""

from collections.abc import Sequence
from typing import Annotated
from uuid import UUID, uuid4

from django.db import IntegrityError
from pydantic import Field, StringConstraints

from inference.errors import InputError
from studies.design.answers import Answer
from studies.design.models import Presentation
from studies.design.schema import FrozenSchema
from studies.reading.answer_validation import AnswerValidator
from studies.reading.models import Submission
from studies.reading.persistence import store_submission
from studies.reading.progress import ReaderProgress
from studies.reading.schedule_cache import ScheduledPresentation, find_prepared_files

__all__ = [
    "Answer",
    "SubmissionConflictError",
    "SubmissionRequest",
    "accept_submission",
    "save_answers",
]

DisplayText = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00]*$")]
ANSWERED_ELSEWHERE = "That one was already answered in another window. The first answer stands."


class SubmissionConflictError(InputError):
    """The reader may not answer this screen now, whether or not the answers are valid."""


class SubmissionRequest(FrozenSchema):
    """The body of the request that saves a screen."""

    id: UUID
    replaces: int = Field(ge=0, le=10_000)
    """The revision that the reader saw: 0 for a screen without answers."""
    answers: list[Answer] = Field(max_length=100)
    active_ms: int = Field(ge=0, le=2**40)
    display: dict[DisplayText, bool | int | float | DisplayText] = Field(default={}, max_length=40)


def save_answers(
    presentation: Presentation, answers: Sequence[Answer], *, active_ms: int = 0, revision: int = 1
) -> None:
    """Validate and store `answers`, without checking the reading order or the washout.

    Raise `IntegrityError` if `revision` already exists.
    """
    responses = AnswerValidator(presentation.reader.phase.protocol, presentation).build_responses(
        answers
    )
    submission = Submission(
        presentation=presentation, revision=revision, key=uuid4(), active_ms=active_ms
    )
    store_submission(submission, responses)


def accept_submission(
    progress: ReaderProgress, handle: UUID, submitted: SubmissionRequest
) -> ScheduledPresentation:
    """Store `submitted` for the screen `handle`. Resending it does nothing.

    Raise `SubmissionConflictError` if the reader may not answer that screen now.
    """
    scheduled = progress.by_handle.get(handle)
    if scheduled is None:
        raise SubmissionConflictError("That case has been taken out of the study.")
    submission = Submission(
        presentation_id=scheduled.pk,
        revision=submitted.replaces + 1,
        key=submitted.id,
        active_ms=submitted.active_ms,
        display=submitted.display,
    )
    try:
        _check_screen_is_open(progress, scheduled, submitted.replaces)
        store_submission(
            submission,
            AnswerValidator(progress.protocol, scheduled).build_responses(submitted.answers),
        )
    except (SubmissionConflictError, IntegrityError) as error:
        if not Submission.objects.filter(presentation=scheduled.pk, key=submitted.id).exists():
            raise (
                error
                if isinstance(error, SubmissionConflictError)
                else SubmissionConflictError(ANSWERED_ELSEWHERE)
            ) from None
    return scheduled


def _check_screen_is_open(
    progress: ReaderProgress, scheduled: ScheduledPresentation, replaces: int
) -> None:
    if progress.has_ended:
        raise SubmissionConflictError("The study has closed, so that answer was not stored.")
    if not progress.has_consented:
        raise SubmissionConflictError("Please open your link again, and give your consent first.")
    if not progress.is_answered(scheduled):
        if replaces or scheduled != progress.current or not find_prepared_files(scheduled.left_id):
            raise SubmissionConflictError("That screen is not open yet.")
    elif replaces != Submission.objects.filter(presentation=scheduled.pk).count():
        raise SubmissionConflictError(ANSWERED_ELSEWHERE)
    elif not progress.may_correct(scheduled):
        raise SubmissionConflictError("That answer can no longer be changed.")
