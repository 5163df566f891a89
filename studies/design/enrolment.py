"""Adds readers to a phase, each with a link and a stored schedule."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from django.db import transaction

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.core.tokens import hash_token
from studies.design.links import derive_personal_token
from studies.design.models import Identity, Phase, Reader
from studies.design.schedules import PresentationRow, ScheduleBuilder, store_rows

MAX_READERS = 5000
SCREENS_PER_BATCH = 5000
"""Keeps each transaction short, since on SQLite it blocks every reader's answers."""


def enrol_readers(phase: Phase, count: int = 1, **reader_fields: bool) -> list[Reader]:
    """Enrol `count` anonymous readers, with `reader_fields` such as `simulated`."""
    return _enrol_in_batches(
        phase, [Identity() for _ in range(count)], reader_fields, lambda _: None
    )


def enrol_reader_list(user: User, phase: Phase, identities: Sequence[Identity]) -> list[Reader]:
    """Enrol `identities`, skipping addresses that `phase` already has.

    An interrupted list is resumed. Its earlier readers are returned with the new ones, since the
    interrupted call never returned them.
    """
    unfinished_by_contact = defaultdict(list)
    for reader in phase.readers.filter(list_unfinished=True).select_related("identity"):
        unfinished_by_contact[reader.email or reader.name].append(reader)
    resumed_readers, new_identities = [], []
    for identity in identities:
        if matches := unfinished_by_contact[identity.email or identity.name]:
            resumed_readers.append(matches.pop(0))
        else:
            new_identities.append(identity)

    def finish_list(added: list[Reader]) -> None:
        reader_ids = [reader.pk for reader in resumed_readers + added]
        phase.readers.filter(pk__in=reader_ids).update(list_unfinished=False)
        log_audit_event(user, "invited readers", phase, count=len(reader_ids))

    return resumed_readers + _enrol_in_batches(
        phase, new_identities, {"list_unfinished": True}, finish_list
    )


@transaction.atomic
def enrol_by_open_link(phase: Phase) -> Reader:
    """Enrol an anonymous reader, or raise `InputError` if the open link's cap is reached."""
    if lock_phase_row(phase).open_link_cap <= phase.readers.filter(by_open_link=True).count():
        raise InputError("This study has all the readers that it needs. Thank you for coming.")
    return enrol_readers(phase, by_open_link=True)[0]


def lock_phase_row(phase: Phase) -> Phase:
    """Return the current row of `phase`, locked until the transaction ends."""
    return Phase.objects.select_for_update(no_key=True).get(pk=phase.pk)


def _enrol_in_batches(
    phase: Phase,
    identities: Sequence[Identity],
    reader_fields: dict[str, bool],
    on_finish: Callable[[list[Reader]], None],
) -> list[Reader]:
    """Store each batch in its own transaction, and call `on_finish` inside the last one."""
    identities = list(_filter_new_identities(phase, identities))
    _get_next_reader_numbers(phase, len(identities))
    schedules, readers = ScheduleBuilder(phase), []
    batch_size = max(SCREENS_PER_BATCH // schedules.screens, 1)
    for start in range(0, len(identities) or 1, batch_size):
        batch, build_reader = (
            identities[start : start + batch_size],
            cache(partial(_build_reader, phase, schedules, reader_fields)),
        )
        for number in _get_next_reader_numbers(phase, len(batch)):
            build_reader(number)  # cached outside the lock, so other writers are not blocked
        with transaction.atomic():
            readers += _store_batch(phase, batch, build_reader)
            if start + batch_size >= len(identities):
                on_finish(readers)
    return readers


def _store_batch(
    phase: Phase,
    identities: Sequence[Identity],
    build_reader: Callable[[int], tuple[Reader, list[PresentationRow]]],
) -> list[Reader]:
    if lock_phase_row(phase).ended_at:
        raise InputError("This study has ended, and takes no more readers.")
    identities = list(_filter_new_identities(phase, identities))
    unsaved_readers = [
        build_reader(number) for number in _get_next_reader_numbers(phase, len(identities))
    ]
    readers = Reader.objects.bulk_create(reader for reader, _ in unsaved_readers)
    Identity.objects.bulk_create(
        Identity(reader=reader, name=identity.name, email=identity.email)
        for reader, identity in zip(readers, identities, strict=True)
        if identity.name or identity.email
    )
    store_rows(row for _, rows in unsaved_readers for row in rows)
    return readers


def _build_reader(
    phase: Phase, schedules: ScheduleBuilder, reader_fields: dict[str, bool], number: int
) -> tuple[Reader, list[PresentationRow]]:
    reader = Reader(phase=phase, number=number, **reader_fields)
    reader.link_digest = hash_token(derive_personal_token(reader))
    return reader, schedules.build_rows(reader)


def _get_next_reader_numbers(phase: Phase, count: int) -> range:
    enrolled_count = phase.readers.count()
    if enrolled_count + count > MAX_READERS:
        raise InputError(f"A study takes at most {MAX_READERS:,} readers.")
    return range(enrolled_count + 1, enrolled_count + count + 1)


def _filter_new_identities(phase: Phase, identities: Sequence[Identity]) -> Iterator[Identity]:
    addresses = {identity.email for identity in identities if identity.email}
    enrolled = Identity.objects.filter(reader__phase=phase, email__in=addresses)
    known_emails = set(enrolled.values_list("email", flat=True))
    for identity in identities:
        if not identity.email or identity.email not in known_emails:
            known_emails.add(identity.email)
            yield identity
