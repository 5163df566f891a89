"""Maps the stable name that a job's row stores to the function that runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from django.utils.module_loading import autodiscover_modules

from inference.errors import InputError
from studies.core.models import Queue

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class JobDefinition:
    name: str
    """Stored in `Job.function`, so changing it needs a data migration."""
    function: Callable[..., Any]
    queue: Queue


_definitions: dict[str, JobDefinition] = {}


def register_job(name: str, queue: Queue) -> Callable[[F], F]:
    """Register the decorated function as the job `name`, which runs on `queue`."""

    def register_function(function: F) -> F:
        if name in _definitions:
            raise ValueError(f"A job named {name!r} is already registered.")
        _definitions[name] = JobDefinition(name, function, queue)
        return function

    return register_function


def get_job_definition(name: str) -> JobDefinition:
    """Return the job registered as `name` by any app's `tasks` module."""
    if name not in _definitions:
        autodiscover_modules("tasks")
    if name not in _definitions:
        raise InputError(f"This worker has no job named {name!r}. Upgrade the worker.")
    return _definitions[name]
