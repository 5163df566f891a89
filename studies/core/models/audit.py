from django.db import models
from django.utils import timezone

from studies.core.models.accounts import User
from studies.core.models.append_only import AppendOnly
from studies.core.models.projects import Project


class AuditEntry(AppendOnly):
    """One audited action. An entry with no project concerns the site itself."""

    at = models.DateTimeField(default=timezone.now)
    project = models.ForeignKey(Project, models.PROTECT, null=True, related_name="audit_entries")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=100)
    target = models.TextField(blank=True)
    target_id = models.CharField(max_length=40, blank=True)
    details = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"
