"""A reader's position in their schedule, which decides the screens that they may access."""

import json
from bisect import bisect_right
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import Self
from uuid import UUID

from django.db import connection
from django.db.models import Max
from django.http import Http404
from django.utils import timezone

from studies.core.tokens import hash_token
from studies.design.models import Presentation
from studies.design.protocol import Protocol, parse_protocol
from studies.reading.models import Submission
from studies.reading.schedule_cache import ScheduledPresentation, load_schedule

CORRECTION_WINDOW = timedelta(minutes=10)
"""How long after a sitting's last answer it can still be corrected."""

SITTING_STRIDE = 1_000_000
# Every request of a reader runs this query. The ORM takes longer to build it than the
# database takes to run it and store the reader's response.
PROGRESS_SQL = f"""
    SELECT reader.id, reader.consent_version, reader.display_check IS NOT NULL,
        phase.ended_at IS NOT NULL, CAST(phase.protocol_json AS TEXT),
        (SELECT COUNT(*) FROM design_withdrawal WHERE study_id = phase.study_id),
        (SELECT MAX(sitting * {SITTING_STRIDE} + position) FROM design_presentation
            WHERE reader_id = reader.id AND completed_at IS NOT NULL)
    FROM design_reader reader JOIN design_phase phase ON phase.id = reader.phase_id
    WHERE reader.link_digest = %s AND reader.revoked_at IS NULL"""


@lru_cache(maxsize=64)
def _parse_protocol_cached(text: str) -> Protocol:
    return parse_protocol(json.loads(text))


@dataclass(frozen=True)
class ReaderProgress:
    """A snapshot of one reader's progress at the start of a request."""

    reader_id: UUID
    protocol: Protocol
    has_consented: bool
    """Whether the reader has consented to any version of the text."""
    is_admitted: bool
    has_ended: bool
    schedule: list[ScheduledPresentation]
    by_handle: dict[UUID, ScheduledPresentation]
    answered_count: int
    """The answered presentations are always a prefix of `schedule`."""

    @classmethod
    def from_token(cls, token: str) -> Self:
        """Load the reader's progress. Raise `Http404` if `token` is unknown or revoked."""
        with connection.cursor() as cursor:
            cursor.execute(PROGRESS_SQL, [hash_token(token)])
            row = cursor.fetchone()
        if row is None:
            raise Http404
        (
            pk,
            consent_version,
            checked_display,
            has_ended,
            protocol_text,
            withdrawal_count,
            last_answered,
        ) = row
        reader_id, protocol = UUID(str(pk)), _parse_protocol_cached(protocol_text)
        schedule, by_handle = load_schedule(reader_id, withdrawal_count)
        return cls(
            reader_id=reader_id,
            protocol=protocol,
            has_consented=consent_version is not None,
            is_admitted=consent_version == protocol.consent_version and bool(checked_display),
            has_ended=bool(has_ended),
            schedule=schedule,
            by_handle=by_handle,
            answered_count=bisect_right(
                schedule,
                divmod(last_answered or 0, SITTING_STRIDE),
                key=lambda scheduled: scheduled[:2],
            ),
        )

    def advance_past(self, answered: ScheduledPresentation) -> Self:
        """Return a copy in which `answered` counts as answered."""
        return replace(self, answered_count=max(self.answered_count, answered.schedule_index + 1))

    def is_answered(self, scheduled: ScheduledPresentation) -> bool:
        """Return whether `scheduled` has a submission."""
        return scheduled.schedule_index < self.answered_count

    @property
    def is_finished(self) -> bool:
        return self.answered_count == len(self.schedule)

    @cached_property
    def washout_ends_at(self) -> datetime | None:
        """When the next sitting opens, or None if it is open. A correction restarts the wait."""
        if (
            self.is_finished
            or not self.answered_count
            or self.schedule[self.answered_count].number > 1
        ):
            return None
        saved = Submission.objects.filter(
            presentation__reader=self.reader_id,
            presentation__sitting__lt=self.schedule[self.answered_count].sitting,
        )
        last_saved_at = saved.aggregate(at=Max("created_at", default=timezone.now()))["at"]
        ends_at = last_saved_at + timedelta(days=self.protocol.washout_days)
        return ends_at if ends_at > timezone.now() else None

    @property
    def current(self) -> ScheduledPresentation | None:
        if self.is_finished or self.has_ended or self.washout_ends_at:
            return None
        return self.schedule[self.answered_count]

    @property
    def following(self) -> ScheduledPresentation | None:
        """The presentation to prefetch, which is never in another sitting."""
        current = self.current
        is_last = current is None or current.number == current.sitting_size
        return None if is_last else self.schedule[self.answered_count + 1]

    def get_previous(self, scheduled: ScheduledPresentation) -> ScheduledPresentation | None:
        """Return the presentation before `scheduled` in its sitting, or None."""
        return self.schedule[scheduled.schedule_index - 1] if scheduled.number > 1 else None

    def may_correct(self, scheduled: ScheduledPresentation) -> bool:
        """Return whether `scheduled` is in the current sitting and within the policy's limit."""
        max_steps_back = {"none": 0, "previous": 1, "any": self.answered_count}[
            self.protocol.corrections
        ]
        if (
            self.has_ended
            or not self.answered_count - max_steps_back
            <= scheduled.schedule_index
            < self.answered_count
        ):
            return False
        return scheduled.sitting == (
            self.current.sitting if self.current else self._sitting_just_ended
        )

    def may_see(self, scheduled: ScheduledPresentation) -> bool:
        """Return whether the reader may download `scheduled` now."""
        is_open = scheduled in (self.current, self.following) or self.may_correct(scheduled)
        return self.is_admitted and is_open

    @cached_property
    def _sitting_just_ended(self) -> int | None:
        last = self.schedule[self.answered_count - 1]
        since = timezone.now() - CORRECTION_WINDOW
        is_recent = Presentation.objects.filter(pk=last.pk, completed_at__gt=since).exists()
        return last.sitting if is_recent else None
