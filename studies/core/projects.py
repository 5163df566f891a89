"""Services that create projects and assign roles in them."""

from collections.abc import Iterable

from django.db import transaction

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import Membership, Project, Role, User


@transaction.atomic
def create_project(user: User, name: str) -> Project:
    """Create a project with `user` as its coordinator."""
    project = Project.objects.create(name=name)
    Membership.objects.create(project=project, user=user, role=Role.COORDINATOR)
    log_audit_event(user, "created project", project)
    return project


@transaction.atomic
def set_roles(actor: User, project: Project, member: User, roles: Iterable[str]) -> None:
    """Replace the roles of `member`. Empty `roles` remove them from the project."""
    Project.objects.select_for_update().get(pk=project.pk)
    roles = sorted(set(roles))
    project.memberships.filter(user=member).delete()
    Membership.objects.bulk_create(
        Membership(project=project, user=member, role=role) for role in roles
    )
    if not project.memberships.filter(role=Role.COORDINATOR).exists():
        raise InputError("A project needs at least one coordinator.")
    log_audit_event(actor, "set roles", project, member=member.email, roles=roles)


@transaction.atomic
def add_member(
    actor: User, project: Project, email: str, roles: Iterable[str]
) -> tuple[User, bool]:
    """Set the roles of the account `email`. Return it, and whether it was just created."""
    existing_user = User.objects.filter(email=email.lower()).first()
    member = existing_user or User.objects.create_user(email)
    set_roles(actor, project, member, roles)
    return member, existing_user is None
