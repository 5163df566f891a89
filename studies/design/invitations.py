"""Invites readers, and manages their links and identities."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Sum
from django.urls import reverse
from django.utils import timezone

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_batch
from studies.core.mail import require_mail_server
from studies.core.models import Job, User
from studies.core.tokens import hash_token
from studies.design.enrolment import enrol_reader_list
from studies.design.links import derive_open_token, derive_personal_token, find_link_path
from studies.design.models import Identity, Phase, Presentation, Reader, Study
from studies.design.reader_lists import Invitee


def get_open_phase(study: Study) -> Phase:
    """Return the running pilot or main phase, or raise `InputError` if there is none."""
    phase = study.current_phase
    if phase is None or phase.ended_at:
        raise InputError("A study takes readers only while it is locked or in a pilot.")
    return phase


def invite_readers(user: User, phase: Phase, invitees: Sequence[Invitee]) -> Sequence[Reader]:
    """Enrol `invitees`, skipping addresses that `phase` has, so that nobody reads twice."""
    return enrol_reader_list(
        user, phase, [Identity(name=invitee.name, email=invitee.email) for invitee in invitees]
    )


def annotate_progress(readers: QuerySet[Reader]) -> list[Reader]:
    """Return `readers` with `screens`, `completed`, `active_ms` and `last_read_at` set.

    None of these values depends on an arm.
    """
    ordered_readers = readers.select_related("identity", "phase__study").order_by("phase", "number")
    readers_by_id = {reader.pk: reader for reader in ordered_readers}
    for study in {reader.phase.study for reader in ordered_readers}:
        not_withdrawn = ~Q(case__in=study.withdrawals.values("case"))
        study_readers = [reader for reader in ordered_readers if reader.phase.study == study]
        totals = Presentation.objects.filter(reader__in=study_readers).values("reader")
        for progress in totals.annotate(
            screens=Count("sitting", filter=not_withdrawn),
            completed=Count("completed_at", filter=not_withdrawn),
            active_ms=Sum("active_ms"),
            last_read_at=Max("completed_at"),
        ):
            vars(readers_by_id[progress["reader"]]).update(progress)
    return list(ordered_readers)


def send_link_emails(user: User, phase: Phase, readers: Sequence[Reader]) -> Job:
    """Start a job that emails an invitation or a reminder to each unfinished reader."""
    require_mail_server()
    selected = phase.readers.filter(pk__in=[reader.pk for reader in readers], revoked_at=None)
    unread = Presentation.objects.filter(reader=OuterRef("pk"), completed_at=None).exclude(
        case__in=phase.study.withdrawals.values("case")
    )
    unfinished = list(selected.filter(Exists(unread), identity__email__contains="@"))
    if phase.ended_at or not unfinished:
        raise InputError("Nobody who has an email address is still to read.")
    if stale_labels := [reader.label for reader in unfinished if not find_link_path(reader)]:
        raise InputError(
            f"No email was sent: {len(stale_labels)} of the links, such as that of "
            f"{stale_labels[0]}, were made with another secret key. Reissue them first."
        )
    log_audit_event(user, "emailed readers", phase, count=len(unfinished))
    return start_batch(
        "design.email_reader",
        project=phase.study.project,
        user=user,
        title=f"Email the readers of {phase.study}",
        link=reverse("design:readers", args=[phase.study_id]),
        parts={reader.label: {"reader_id": reader.pk} for reader in unfinished},
    )


@transaction.atomic
def revoke_link(user: User, reader: Reader) -> None:
    """Disable the link of `reader`. Their answers are kept."""
    reader.revoked_at = timezone.now()
    reader.save(update_fields=["revoked_at"])
    log_audit_event(user, "revoked link", reader)


@transaction.atomic
def reissue_link(user: User, reader: Reader) -> None:
    """Replace the link of `reader`, who keeps their position and their answers."""
    reader.link_number += 1
    reader.link_digest = hash_token(derive_personal_token(reader))
    reader.revoked_at = reader.emailed_at = None
    reader.save(update_fields=["link_number", "link_digest", "revoked_at", "emailed_at"])
    log_audit_event(user, "reissued link", reader)


@transaction.atomic
def erase_identity(user: User, reader: Reader) -> None:
    """Delete the name and address of `reader`. Their answers and consents are kept."""
    Identity.objects.filter(reader=reader).delete()
    log_audit_event(user, "erased identity", reader)


@transaction.atomic
def set_open_link(user: User, phase: Phase, cap: int) -> None:
    """Set the open link's `cap`. A cap of 0 closes the link, and reopening creates a new one."""
    if not cap:
        phase.open_link_digest = ""
    elif not phase.open_link_digest:
        phase.open_link_number += 1
        phase.open_link_digest = hash_token(derive_open_token(phase))
    phase.open_link_cap = cap
    phase.save(update_fields=["open_link_number", "open_link_cap", "open_link_digest"])
    log_audit_event(user, "set open link", phase, cap=cap)
