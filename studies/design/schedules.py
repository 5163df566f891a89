"""A reader's schedule as rows of `Presentation`."""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db import connection

from studies.design.blinding_key import sort_arms_by_code
from studies.design.models import Phase, Presentation, Reader
from studies.design.selection import build_plan
from studies.scheduling.schedule import build_schedule

PresentationRow = tuple[Any, ...]

# A few hundred readers have 100,000 screens, for which `bulk_create` is many times slower.
INSERT_SQL = f"""
    INSERT INTO {Presentation._meta.db_table} (
        id, created_at, reader_id, sitting, position, block, repeat,
        case_id, left_id, right_id, reference_id, active_ms
    ) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, 0)"""


class ScheduleBuilder:
    def __init__(self, phase: Phase) -> None:
        self._cases: dict[str, dict[str, str]] = defaultdict(dict)
        self._stimuli: dict[tuple[str, str, str | None], str] = {}
        frozen = phase.stimuli.values_list("block", "case__label", "arm", "case", "pk")
        for block, label, arm, case_id, pk in frozen:
            self._cases[block][label] = case_id.hex
            self._stimuli[block, label, arm] = pk.hex
        self._references = {block.key: block.reference for block in phase.protocol.blocks}
        self._plan = build_plan(sort_arms_by_code(phase), self._cases)
        self.screens = self._plan.screens

    def build_rows(self, reader: Reader) -> list[PresentationRow]:
        """Return the parameters of `INSERT_SQL` for each presentation of `reader`.

        One reader's ids share a prefix, so that they are adjacent in the database's indexes.
        """
        slots, stimuli = build_schedule(self._plan, reader.number), self._stimuli
        id_prefix, id_suffixes = (
            secrets.token_hex(6),
            secrets.token_bytes(10 * len(slots)).hex(" ", 10).split(),
        )
        reader_values = connection.ops.adapt_datetimefield_value(reader.created_at), reader.pk.hex
        return [
            (
                id_prefix + id_suffix,
                *reader_values,
                sitting,
                position,
                block,
                repeat,
                self._cases[block][case],
                stimuli[block, case, arms[0]],
                stimuli[block, case, arms[1]] if arms[1:] else None,
                stimuli.get((block, case, self._references[block])),
            )
            for id_suffix, (sitting, position, block, case, arms, repeat) in zip(
                id_suffixes, slots, strict=True
            )
        ]


def store_rows(rows: Iterable[PresentationRow]) -> None:
    """Insert presentations from `ScheduleBuilder.build_rows`."""
    with connection.cursor() as cursor:
        cursor.executemany(INSERT_SQL, list(rows))
