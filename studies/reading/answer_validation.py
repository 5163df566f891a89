"""Converts between a screen's answers and their `Response` rows, through the question types."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from numpy.typing import ArrayLike

from inference.errors import InputError
from studies.datasets.arrays import Grid
from studies.design.answers import Answer, find_nearest_voxel, strip_nul
from studies.design.media.models import Bundle
from studies.design.models import Presentation
from studies.design.protocol import Protocol
from studies.design.question_types.base import Question, ResponseFields
from studies.reading.models import Response
from studies.reading.schedule_cache import ScheduledPresentation


@dataclass(frozen=True)
class ScreenItem:
    """One question, about one side of a pair or about the whole screen."""

    question: Question
    side: str


class AnswerValidator:
    """Validates the answers to the questions of one presentation."""

    def __init__(
        self, protocol: Protocol, presentation: Presentation | ScheduledPresentation
    ) -> None:
        self.presentation = presentation
        self.allows_declining = protocol.allow_cannot_assess
        block = protocol.get_block(presentation.block)
        self.items = [
            ScreenItem(question, side)
            for question in block.questions
            for side in question.list_sides(block)
        ]

    @cached_property
    def grid(self) -> Grid:
        """The grid of the volume that the reader received."""
        return Bundle.objects.get(payloads__uses__frozen=self.presentation.left_id).grid or {}

    def may_decline(self, item: ScreenItem) -> bool:
        """Return whether "cannot assess" is a valid answer to `item`."""
        return self.allows_declining and item.question.allows_cannot_assess

    def build_responses(self, answers: Sequence[Answer]) -> list[Response]:
        """Return unsaved rows for `answers`. Raise `InputError` if one is invalid or missing."""
        answers_by_key = {(answer.question, answer.side): answer for answer in answers}
        items_by_key = {(item.question.key, item.side): item for item in self.items}
        if len(answers_by_key) < len(answers) or answers_by_key.keys() - items_by_key.keys():
            raise InputError("The answers do not fit the questions. Please reload the page.")
        responses = []
        for key, item in items_by_key.items():
            answer = answers_by_key.get(key)
            if fields := self._parse_answer(item, answer) if answer else None:
                stimulus_id = self._get_stimulus_id(item.side or fields.get("choice", ""))
                responses.append(
                    Response(question=key[0], side=item.side, stimulus_id=stimulus_id, **fields)
                )
            elif item.question.required:
                raise InputError(f"“{item.question.text}” needs an answer.")
        return responses

    def to_answer(self, response: Response) -> Answer:
        """Return the answer from which `build_responses` made `response`."""
        question = next(
            item.question for item in self.items if item.question.key == response.question
        )
        content: ResponseFields = {"cannot_assess": response.cannot_assess}
        if not response.cannot_assess:
            content = question.restore_answer(vars(response), lambda: self.grid)
        return Answer(question=response.question, side=response.side, **content)

    def to_voxel(self, point_mm: ArrayLike) -> tuple[int, int, int]:
        """Return the voxel of the reader's volume that is nearest to `point_mm`."""
        return find_nearest_voxel(self.grid, point_mm)

    def _get_stimulus_id(self, side: str) -> UUID | None:
        left, right = self.presentation.left_id, self.presentation.right_id
        return {"left": left, "right": right}.get(side) if right else left

    def _parse_answer(self, item: ScreenItem, answer: Answer) -> ResponseFields | None:
        """Return the values to store, or None if `answer` is blank."""
        question = item.question
        match answer.value, answer.marks, answer.cannot_assess:
            case None | "", None, None:
                return None
            case None, None, str(reason) if self.may_decline(item):
                if not strip_nul(reason):
                    raise InputError(f"Say why “{question.text}” cannot be assessed.")
                return {"cannot_assess": strip_nul(reason)}
            case (_, None, None) | (None, _, None):
                if fields := question.parse_answer(answer, lambda: self.grid):
                    return fields
        raise InputError(f"That is not one of the answers to “{question.text}”.")
