"""Emails a reader's link."""

from django.utils import timezone

from studies.core.mail import send_mail
from studies.core.models import Site
from studies.design.links import get_personal_path
from studies.design.models import Identity


def send_link_email(reader_id: str) -> None:
    """Send an invitation, or a reminder if the reader has been emailed before."""
    identity = Identity.objects.filter(reader__pk=reader_id, reader__revoked_at=None).first()
    if identity is None:  # erased or revoked since the job was started
        return
    reader = identity.reader
    title, is_reminder = reader.phase.protocol.title, reader.emailed_at is not None
    context = {
        "name": identity.name,
        "title": title,
        "is_reminder": is_reminder,
        "link": Site.get_current().build_link(get_personal_path(reader)),
    }
    subject = f"{'Reminder' if is_reminder else 'Invitation'}: {title}"
    send_mail(identity.email, subject, "design/invitation.txt", context)
    reader.emailed_at = timezone.now()
    reader.save(update_fields=["emailed_at"])
