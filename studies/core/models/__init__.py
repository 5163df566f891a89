from studies.core.models.accounts import ApiToken, User
from studies.core.models.append_only import AppendOnly, DeletionPermit, delete_with_dependents
from studies.core.models.audit import AuditEntry
from studies.core.models.base import UUIDModel
from studies.core.models.jobs import Job, Queue, Worker
from studies.core.models.projects import Membership, Project, Role
from studies.core.models.rate_limits import RateLimitCounter
from studies.core.models.secret_key import KeyFingerprint
from studies.core.models.site import Site

__all__ = [
    "ApiToken",
    "AppendOnly",
    "AuditEntry",
    "DeletionPermit",
    "Job",
    "KeyFingerprint",
    "Membership",
    "Project",
    "Queue",
    "RateLimitCounter",
    "Role",
    "Site",
    "UUIDModel",
    "User",
    "Worker",
    "delete_with_dependents",
]
