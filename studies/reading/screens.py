"""The JSON that a reader's browser receives. `static/src/room/types.ts` has the same shapes.

Nothing here may depend on a presentation's arms, or on whether it is a repeat. Block names and
question keys may name arms, so questions are identified by their index.
"""

from typing import Any
from uuid import UUID

from studies.design.answers import Answer
from studies.reading.answer_validation import AnswerValidator
from studies.reading.models import Submission
from studies.reading.progress import ReaderProgress
from studies.reading.schedule_cache import ScheduledPresentation, find_prepared_files

Json = dict[str, Any]

BREAK_TEXT = (
    "Rest your eyes for a minute, or go straight on. You can also stop here and come back later."
)
IDLE_MESSAGES = {
    "closed": ("This study has closed", "Thank you. The answers that you saved are kept."),
    "finished": (
        "That was the last one. Thank you",
        "Every answer is saved. You can close this page.",
    ),
    "consent": ("The consent text has changed", "Reload this page to read it, and to go on."),
    "washout": (
        "This sitting is complete. Thank you",
        "Every answer is saved. The study needs a pause between sittings. "
        "Open your link again on or after",
    ),
    "preparing": (
        "The images are being prepared",
        "This page goes on by itself when they are ready. If that takes more than a few minutes, "
        "please tell the study team.",
    ),
}


def list_panes(scheduled: ScheduledPresentation) -> list[tuple[str, UUID]]:
    """Return each pane's label and frozen stimulus, from left to right.

    A reference is between the two images of a pair, so that it is equally near both.
    """
    reference = [("Reference", scheduled.reference_id)] if scheduled.reference_id else []
    if scheduled.right_id:
        return [("Left image", scheduled.left_id), *reference, ("Right image", scheduled.right_id)]
    return [("To assess" if reference else "", scheduled.left_id), *reference]


class ScreenSerializer:
    def __init__(self, progress: ReaderProgress, token: str) -> None:
        self.progress, self.protocol, self.root = progress, progress.protocol, f"/r/{token}/"

    def serialize_state(self) -> Json:
        """Return the progress, and the current and next screens or the reason that none is open."""
        progress = self.progress
        schedule, done = progress.schedule, progress.answered_count
        current = self.serialize_screen(progress.current) if progress.is_admitted else None
        state = {
            "done": 0,
            "total": 0,
            "sitting": "",
            "current": current,
            "next": self.serialize_screen(progress.following) if current else None,
            "rest": None if current else self._build_idle_state(),
        }
        if not schedule:
            return state
        position = schedule[done - 1 if progress.is_finished or progress.washout_ends_at else done]
        sittings = schedule[-1].sitting
        return state | {
            "done": position.number - (not progress.is_answered(position)),
            "total": position.sitting_size,
            "sitting": f"Sitting {position.sitting} of {sittings}" if sittings > 1 else "",
        }

    def serialize_screen(self, scheduled: ScheduledPresentation | None) -> Json | None:
        """Return the JSON of `scheduled`, or None while its images are not ready."""
        files = find_prepared_files(scheduled.left_id) if scheduled else None
        return self._build_screen(scheduled, files.layout) if scheduled and files else None

    def _build_screen(self, scheduled: ScheduledPresentation, layout: Json) -> Json:
        block = self.protocol.get_block(scheduled.block)
        validator = AnswerValidator(self.protocol, scheduled)
        previous = self.progress.get_previous(scheduled)
        latest = None
        if self.progress.is_answered(scheduled):
            latest = (
                Submission.objects.filter(presentation=scheduled.pk).order_by("revision").last()
            )
        responses = latest.responses.all() if latest else []
        numbers = {question.key: str(number) for number, question in enumerate(block.questions)}
        if block.window and layout["kind"] == "volume":
            layout = layout | {"window": block.window}
        url = f"{self.root}{scheduled.pk}/"
        return {
            "handle": scheduled.pk,
            "number": scheduled.number,
            "title": self._get_title(scheduled),
            "instructions": block.instructions,
            "introduction": self._build_introduction(scheduled, previous),
            "exhibit": {
                "layout": layout,
                "panes": [
                    {"label": label, "url": f"{url}{number}"}
                    for number, (label, _) in enumerate(list_panes(scheduled))
                ],
                "ct_url": f"{url}ct" if layout.get("ct") else None,
            },
            "items": [
                {
                    "question": numbers[item.question.key],
                    "side": item.side,
                    "kind": item.question.widget,
                    "prompt": item.question.text,
                    **item.question.get_widget_settings(),
                    "required": item.question.required,
                    "may_decline": validator.may_decline(item),
                }
                for item in validator.items
            ],
            "revision": latest.revision if latest else 0,
            "answers": [
                validator.to_answer(response).model_dump(exclude_none=True)
                | {"question": numbers.get(response.question)}
                for response in responses
            ],
            "previous": self._get_correctable_handle(previous),
        }

    def resolve_question_keys(
        self, scheduled: ScheduledPresentation | None, answers: list[Answer]
    ) -> list[Answer]:
        """Return `answers` with each question's index replaced by its key."""
        questions = self.protocol.get_block(scheduled.block).questions if scheduled else ()
        keys = {str(number): question.key for number, question in enumerate(questions)}
        return [
            answer.model_copy(update={"question": keys.get(answer.question)}) for answer in answers
        ]

    def _get_title(self, scheduled: ScheduledPresentation) -> str:
        parts = [block.key for block in self.protocol.blocks if not block.practice]
        if scheduled.block not in parts:
            return "Practice"
        return f"Part {parts.index(scheduled.block) + 1} of {len(parts)}" if len(parts) > 1 else ""

    def _build_introduction(
        self, scheduled: ScheduledPresentation, previous: ScheduledPresentation | None
    ) -> Json | None:
        block, break_interval = self.protocol.get_block(scheduled.block), self.protocol.break_every
        if previous and previous.block == scheduled.block:
            is_due = break_interval and previous.number % break_interval == 0
            return {"title": "Time for a break?", "text": BREAK_TEXT} if is_due else None
        note = ""
        if block.practice:
            note = "These cases are for getting used to the controls. They are not analysed."
        elif previous and self.protocol.get_block(previous.block).practice:
            note = "The practice is over. From here on, your answers count."
        if not (note or block.instructions or previous):
            return None
        text = f"{note}\n\n{block.instructions}".strip()
        return {"title": self._get_title(scheduled) or "The study", "text": text}

    def _get_correctable_handle(self, scheduled: ScheduledPresentation | None) -> UUID | None:
        progress = self.progress
        return (
            scheduled.pk
            if scheduled and progress.is_admitted and progress.may_correct(scheduled)
            else None
        )

    def _build_idle_state(self) -> Json:
        progress = self.progress
        reasons = {
            "finished": progress.is_finished,
            "closed": progress.has_ended,
            "washout": progress.washout_ends_at,
            "consent": not progress.is_admitted,
            "preparing": True,
        }
        reason = next(name for name, applies in reasons.items() if applies)
        title, text = IDLE_MESSAGES[reason]
        last = progress.schedule[progress.answered_count - 1] if progress.answered_count else None
        return {
            "reason": reason,
            "title": title,
            "text": text,
            "until": progress.washout_ends_at if reason == "washout" else None,
            "previous": self._get_correctable_handle(last),
        }
