"""Edits to a draft. Each function returns a new protocol."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from typing import Any

from django.utils.text import slugify

from studies.design.protocol import Protocol
from studies.design.question_types.base import Question
from studies.design.validation import get_endpoint_choices


def make_unique_key(name: str, used_keys: Collection[str]) -> str:
    """Return a valid key that is derived from `name` and is not in `used_keys`."""
    stem = re.sub(r"^[^a-z]+", "", slugify(name).replace("-", "_"))[:34] or "item"
    candidates = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(key for key in candidates if key not in used_keys)


def set_block(protocol: Protocol, key: str | None, fields: Mapping[str, Any]) -> Protocol:
    """Set `fields` on the block `key`, or append a new block if `key` is None."""
    blocks = {block.key: dict(block) for block in protocol.blocks}
    key = key or make_unique_key(fields["name"], blocks)
    blocks[key] = blocks.get(key, {"key": key}) | dict(fields)
    return _replace_blocks(protocol, blocks.values())


def remove_block(protocol: Protocol, key: str) -> Protocol:
    """Remove the block `key`."""
    return _replace_blocks(protocol, (block for block in protocol.blocks if block.key != key))


def move_block_up(protocol: Protocol, key: str) -> Protocol:
    """Swap the block `key` with the block before it."""
    blocks = list(protocol.blocks)
    index = blocks.index(protocol.get_block(key))
    blocks.insert(max(index - 1, 0), blocks.pop(index))
    return _replace_blocks(protocol, blocks)


def add_questions(protocol: Protocol, block: str, new_questions: Iterable[Question]) -> Protocol:
    """Append `new_questions` to the block with the key `block`, making their keys unique."""
    used_keys = {question.key for _, question in protocol.iter_questions()}
    questions = list(protocol.get_block(block).questions)
    for question in new_questions:
        key = make_unique_key(question.key, used_keys)
        used_keys.add(key)
        questions.append(question.model_copy(update={"key": key}))
    return set_block(protocol, block, {"questions": questions})


def update_question(
    protocol: Protocol, block: str, key: str, fields: Mapping[str, Any] | None
) -> Protocol:
    """Set `fields` on the question `key`, or remove the question if `fields` is None."""
    questions = [
        dict(question) | dict(fields or {}) if question.key == key else question
        for question in protocol.get_block(block).questions
        if question.key != key or fields is not None
    ]
    return set_block(protocol, block, {"questions": questions})


def _replace_blocks(protocol: Protocol, blocks: Iterable[object]) -> Protocol:
    """Replace the blocks, and keep `primary` valid.

    The first eligible question that is added becomes the primary endpoint. If the endpoint is
    removed and several questions could replace it, `primary` is None until one is chosen.
    """
    had_endpoints = bool(get_endpoint_choices(protocol))
    protocol = protocol.replace_fields(blocks=list(blocks))
    if protocol.primary in get_endpoint_choices(protocol):
        return protocol
    if had_endpoints and len(get_endpoint_choices(protocol)) > 1:
        return protocol.replace_fields(primary=None)
    return protocol.replace_fields(primary=next(iter(get_endpoint_choices(protocol)), None))
