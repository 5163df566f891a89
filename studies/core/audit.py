"""Writes the audit log."""

from typing import Any

from studies.core.access import get_project_id
from studies.core.models import AuditEntry, User, UUIDModel


def log_audit_event(user: User | None, action: str, target: UUIDModel, **details: Any) -> None:
    """Log `action`, such as "unblinded study", in the project of `target`.

    Entries are never erased, so neither `str(target)` nor `details` may identify a patient or a
    reader.
    """
    AuditEntry.objects.create(
        project_id=get_project_id(target),
        user=user,
        action=action,
        target=str(target),
        target_id=str(target.pk),
        details=details,
    )


def log_site_event(user: User | None, action: str, target: object = "", **details: Any) -> None:
    """Log an event that belongs to no project, such as a sign-in."""
    AuditEntry.objects.create(user=user, action=action, target=str(target), details=details)
