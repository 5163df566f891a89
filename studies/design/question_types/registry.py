"""The question types by kind: every concrete subclass of `Question` in this package."""

import inspect
import pkgutil
from functools import cache, reduce
from importlib import import_module
from operator import or_
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SerializeAsAny, TypeAdapter

from studies.design import question_types
from studies.design.question_types.base import Question


@cache
def get_question_types() -> dict[str, type[Question]]:
    """Import the modules of this package, and return their question classes by `kind`."""
    classes: dict[str, type[Question]] = {}
    for module_info in pkgutil.iter_modules(question_types.__path__):
        module = import_module(f"{question_types.__name__}.{module_info.name}")
        for _, member in inspect.getmembers(module, inspect.isclass):
            if issubclass(member, Question) and not inspect.isabstract(member):
                kind = member.model_fields["kind"].default
                if classes.setdefault(kind, member) is not member:
                    raise TypeError(f"{member} and {classes[kind]} both have the kind {kind!r}.")
    return classes


def parse_question(data: object) -> Question:
    """Return `data` as the class of its `kind`. An unknown kind raises `ValidationError`."""
    return _build_adapter(*get_question_types().values()).validate_python(data)


@cache
def _build_adapter(*classes: type[Question]) -> TypeAdapter[Question]:
    union: Any = reduce(or_, classes)
    return TypeAdapter(Annotated[union, Field(discriminator="kind")])


RegisteredQuestion = Annotated[SerializeAsAny[Question], BeforeValidator(parse_question)]
"""A field that is validated and serialised by the class of its `kind`."""
