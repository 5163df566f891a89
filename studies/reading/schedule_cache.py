"""In-memory caches of readers' schedules and prepared files, which spare each request a query."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import UUID

from studies.design.media.models import Prepared
from studies.design.models import Reader


class ScheduledPresentation(NamedTuple):
    """A presentation, and its position among those that are not withdrawn."""

    sitting: int
    position: int
    pk: UUID
    block: str
    case_id: UUID
    left_id: UUID
    right_id: UUID | None
    reference_id: UUID | None
    number: int
    """The position in its sitting, from 1."""
    sitting_size: int
    schedule_index: int
    """The index in the whole schedule, from 0."""


class PreparedFiles(NamedTuple):
    layout: dict[str, Any]
    payload: str
    ct: str


@lru_cache(maxsize=512)
def load_schedule(
    reader_id: UUID, _withdrawal_count: int
) -> tuple[list[ScheduledPresentation], dict[UUID, ScheduledPresentation]]:
    """Return the reader's presentations in order, and by id.

    Only a withdrawal changes a schedule, and none is undone, so their count is the cache's key.
    """
    reader = Reader.objects.select_related("phase").get(pk=reader_id)
    rows = reader.get_schedule().values_list(
        *ScheduledPresentation._fields[: ScheduledPresentation._fields.index("number")]
    )

    def iter_numbered_rows() -> Iterator[tuple[Any, ...]]:
        for _, group in groupby(rows, itemgetter(0)):
            sitting = list(group)
            yield from ((*row, number, len(sitting)) for number, row in enumerate(sitting, 1))

    schedule = [
        ScheduledPresentation._make((*row, index)) for index, row in enumerate(iter_numbered_rows())
    ]
    return schedule, {scheduled.pk: scheduled for scheduled in schedule}


def find_prepared_files(frozen_id: UUID) -> PreparedFiles | None:
    """Return the files of a frozen stimulus, or None until it has been prepared."""
    try:
        return _load_prepared_files(frozen_id)
    except Prepared.DoesNotExist:
        return None


@lru_cache(maxsize=4096)
def _load_prepared_files(frozen_id: UUID) -> PreparedFiles:
    columns = ("payload__bundle__layout", "payload__file", "payload__bundle__ct")
    return PreparedFiles(*Prepared.objects.values_list(*columns).get(frozen=frozen_id))
