"""A study's design, as one value that is stored, exported and hashed as JSON.

It names datasets and arms, so that it can move between projects. A draft may be incomplete:
`validation` lists what prevents reading.
"""

import json
import secrets
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from inference.errors import InputError
from inference.validation_errors import format_validation_error
from studies.design.question_types.base import Question
from studies.design.question_types.registry import RegisteredQuestion
from studies.design.schema import FrozenSchema, Key, LongText, ShortText

MAX_FILE_BYTES = 1_000_000


class Block(FrozenSchema):
    key: Key
    name: ShortText
    """For the study team. Readers never see it, so it may name arms."""
    instructions: LongText = ""
    dataset: LongText = ""
    kind: Literal["volume", "still", "video"] = "volume"
    layout: Literal["single", "pair"] = "single"
    """With more than two arms, a block of pairs shows every pair of them."""
    arms: tuple[ShortText, ...] = Field(default=(), max_length=50)
    """The others are compared with the first."""
    reference: ShortText | None = None
    """An arm that is shown beside the others, labelled as the reference."""
    case_count: int | None = Field(default=None, ge=1, le=100_000)
    """How many cases are drawn by the seed. None takes them all."""
    repeats: int = Field(default=0, ge=0, le=1000)
    practice: bool = False
    window: tuple[float, float] | None = None
    """The grey window that every volume opens in. None takes the default for its units."""
    questions: tuple[RegisteredQuestion, ...] = Field(default=(), max_length=50)

    @model_validator(mode="after")
    def _validate_arms_and_window(self) -> Self:
        if len(set(self.arms)) < len(self.arms):
            raise ValueError("an arm is listed twice")
        if self.window and self.window[0] >= self.window[1]:
            raise ValueError("the window's lower end must be below its upper end")
        return self

    @property
    def paired(self) -> bool:
        return self.layout == "pair"

    @property
    def shown_arms(self) -> tuple[str, ...]:
        """The blinded arms and the reference."""
        return tuple(dict.fromkeys(filter(None, (*self.arms, self.reference))))


class Protocol(FrozenSchema):
    format: Literal["readroom-protocol-1"] = "readroom-protocol-1"
    title: ShortText
    """Readers see it."""
    instructions: LongText = ""
    consent: LongText = ""
    consent_version: int = Field(default=1, ge=1, le=1000)
    seed: int = Field(default_factory=lambda: secrets.randbelow(10**9), ge=0, lt=2**53)
    crossover: bool = False
    """Each case comes once in a sitting, with the washout between sittings."""
    washout_days: float = Field(default=14, ge=0, le=365)
    min_gap: int = Field(default=10, ge=0, le=1000)
    """Within a sitting, the least number of other screens between a case's versions."""
    corrections: Literal["none", "previous", "any"] = "previous"
    """Which answered screens of the current sitting a reader may revise."""
    allow_cannot_assess: bool = True
    break_every: int = Field(default=25, ge=0, le=1000)
    """A break is suggested after this many screens, or never with 0."""
    primary: Key | None = None
    """The key of the question that is the primary endpoint."""
    margin: float = Field(default=1.05, gt=1, le=2)
    """Measurements are equivalent if their ratio lies between 1/margin and margin."""
    auc_margin: float = Field(default=0.05, gt=0, lt=1)
    """An arm is not inferior in detection if its AUC is lower by less than this."""
    zeros: Literal["wilcoxon", "pratt"] = "wilcoxon"
    """Whether the signed-rank test drops equal scores before it ranks, or after."""
    blocks: tuple[Block, ...] = Field(default=(), max_length=50)

    @model_validator(mode="after")
    def _validate_unique_keys(self) -> Self:
        blocks = Counter(block.key for block in self.blocks)
        questions = Counter(question.key for _, question in self.iter_questions())
        for item_name, keys in (("blocks", blocks), ("questions", questions)):
            for key, count in keys.items():
                if count > 1:
                    raise ValueError(f"{count} {item_name} have the key “{key}”")
        return self

    def iter_questions(self) -> Iterator[tuple[Block, Question]]:
        """Yield every question with its block, in order."""
        return ((block, question) for block in self.blocks for question in block.questions)

    def get_block(self, key: str) -> Block:
        """Return the block `key`, or raise `KeyError`."""
        return {block.key: block for block in self.blocks}[key]

    def as_json(self) -> dict[str, Any]:
        """Return the JSON value that is stored, exported and hashed."""
        return self.model_dump(mode="json")

    def replace_fields(self, **changes: Any) -> "Protocol":
        """Return a validated copy with `changes`, or raise `InputError`."""
        return parse_protocol(dict(self) | changes)


def parse_protocol(data: object) -> Protocol:
    """Return `data` as a protocol, or raise `InputError` that names the first invalid field."""
    try:
        return Protocol.model_validate(data)
    except ValidationError as error:
        raise InputError(f"The protocol is not valid: {format_validation_error(error)}.") from None


def read_protocol_file(content: bytes) -> Protocol:
    """Parse the `content` of a JSON file, or raise `InputError`."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError("A protocol file is at most 1 MB.")
    try:
        data = json.loads(content, object_pairs_hook=_reject_duplicate_keys)
    except json.JSONDecodeError as error:
        raise InputError(
            f"A protocol file is JSON, and this is not, from line {error.lineno}, column "
            f"{error.colno} on. JSON has straight double quotes, a comma between entries but none "
            "after the last, and no comments."
        ) from None
    except (ValueError, RecursionError):
        raise InputError("A protocol file is JSON in UTF-8, and this is not.") from None
    return parse_protocol(data)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"The protocol gives “{key}” twice.")
    return dict(pairs)
