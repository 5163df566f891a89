"""The requests that the reading room's script makes."""

from uuid import UUID

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from pydantic import ValidationError

from inference.errors import InputError
from studies.reading.feedback import build_feedback
from studies.reading.progress import ReaderProgress
from studies.reading.schedule_cache import ScheduledPresentation, find_prepared_files
from studies.reading.screens import ScreenSerializer, list_panes
from studies.reading.streaming import stream_payload
from studies.reading.submissions import (
    SubmissionConflictError,
    SubmissionRequest,
    accept_submission,
)
from studies.reading.views.decorators import require_link


@require_link(ReaderProgress.from_token, "GET", "HEAD")
def get_state(_request: HttpRequest, progress: ReaderProgress, token: str) -> JsonResponse:
    """Return the reader's progress and current screen."""
    return JsonResponse({"state": ScreenSerializer(progress, token).serialize_state()})


@require_link(ReaderProgress.from_token, "GET", "HEAD")
def get_screen(
    _request: HttpRequest, progress: ReaderProgress, token: str, handle: UUID
) -> JsonResponse:
    """Return the screen `handle`, or null if the reader may not see it now."""
    return JsonResponse(
        {
            "screen": ScreenSerializer(progress, token).serialize_screen(
                _find_visible_presentation(progress, handle)
            )
        }
    )


@require_link(ReaderProgress.from_token, "GET", "HEAD")
def download_image(
    request: HttpRequest,
    progress: ReaderProgress,
    _token: str,
    handle: UUID,
    pane: int | None = None,
) -> HttpResponseBase:
    """Stream the payload of `pane`, or the case's CT if `pane` is None."""
    scheduled, number = _find_visible_presentation(progress, handle), pane or 0
    panes = list_panes(scheduled) if scheduled else []
    files = find_prepared_files(panes[number][1]) if number < len(panes) else None
    if files and (name := files.ct if pane is None else files.payload):
        return stream_payload(request, name, files.layout["kind"])
    return JsonResponse({"error": "That image is not open now."}, status=404)


@require_link(ReaderProgress.from_token, "POST")
def submit_answers(
    request: HttpRequest, progress: ReaderProgress, token: str, handle: UUID
) -> JsonResponse:
    """Store a screen's answers, and return the next state or the reason for refusing them."""
    try:
        submitted = _parse_submission(request.body)
        keyed_answers = ScreenSerializer(progress, token).resolve_question_keys(
            progress.by_handle.get(handle), submitted.answers
        )
        scheduled = accept_submission(
            progress, handle, submitted.model_copy(update={"answers": keyed_answers})
        )
    except InputError as error:
        refusal = {
            "refusal": str(error),
            "state": ScreenSerializer(ReaderProgress.from_token(token), token).serialize_state(),
        }
        return JsonResponse(
            refusal, status=409 if isinstance(error, SubmissionConflictError) else 400
        )
    next_state = ScreenSerializer(progress.advance_past(scheduled), token).serialize_state()
    return JsonResponse(
        {"feedback": build_feedback(progress.protocol, scheduled), "state": next_state}
    )


def _find_visible_presentation(
    progress: ReaderProgress, handle: UUID
) -> ScheduledPresentation | None:
    scheduled = progress.by_handle.get(handle)
    return scheduled if scheduled and progress.may_see(scheduled) else None


def _parse_submission(body: bytes) -> SubmissionRequest:
    try:
        return SubmissionRequest.model_validate_json(body)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = " ".join(map(str, first_error["loc"]))[:100]
        raise InputError(
            f"The answers could not be read ({location}: {first_error['msg']})."
        ) from None
