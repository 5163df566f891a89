"""Free text. The report lists it, and nothing analyses it."""

from typing import TYPE_CHECKING, Any, Literal

from studies.design.answers import Answer, strip_nul
from studies.design.question_types.base import GridLoader, Question, ResponseFields

if TYPE_CHECKING:
    from pandas import DataFrame


class TextQuestion(Question):
    kind: Literal["text"] = "text"
    required: bool = False

    widget = "text"
    allows_cannot_assess = False

    @property
    def summary(self) -> str:
        return "Free text"

    def parse_answer(self, answer: Answer, load_grid: GridLoader) -> ResponseFields | None:
        return {"text": strip_nul(answer.value)} if isinstance(answer.value, str) else None

    def restore_answer(self, stored: ResponseFields, load_grid: GridLoader) -> dict[str, Any]:
        return {"value": stored["text"] or None}

    def format_export_columns(self, rows: "DataFrame") -> dict[str, Any]:
        return {"text": rows["text"]}

    def describe_method(self) -> str:
        return "in free text"
