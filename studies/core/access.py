"""Access control. Every page and endpoint looks up its objects through this module."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeVar
from uuid import UUID

from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest

from studies.core.models import Membership, Project, Role, User, UUIDModel

R = TypeVar("R", bound=UUIDModel)

STAFF_ROLES = (Role.COORDINATOR, Role.STATISTICIAN)
"""The default roles for read access. A reader must see no image or name that reveals an arm."""


class SignedInRequest(HttpRequest):
    """The request of a view that is not marked `login_not_required`."""

    user: User


def get_project_id(target: UUIDModel) -> UUID:
    """Return the id of the project that `target.PROJECT_PATH` leads to."""
    *parent_fields, last_field = target.PROJECT_PATH.split("__")
    return getattr(
        reduce(getattr, parent_fields, target),
        last_field if last_field == "pk" else f"{last_field}_id",
    )


def get_roles(user: User, project: Project | UUID) -> set[str]:
    """Return the roles that `user` has in `project`."""
    return set(Membership.objects.filter(user=user, project=project).values_list("role", flat=True))


def filter_accessible(user: User, source: type[R] | QuerySet[R], *roles: Role) -> QuerySet[R]:
    """Return the rows in projects where `user` has one of `roles` (default: `STAFF_ROLES`)."""
    rows: Any = source if isinstance(source, QuerySet) else source._default_manager.all()
    memberships = Membership.objects.filter(user=user.pk, role__in=roles or STAFF_ROLES)
    return rows.filter(**{f"{rows.model.PROJECT_PATH}__in": memberships.values("project")})


def get_accessible_or_404(
    user: User, source: type[R] | QuerySet[R], pk: UUID | str, *roles: Role
) -> R:
    """Return the accessible row `pk`. Raise 404 for a non-member, and 403 for another role."""
    try:
        row = filter_accessible(user, source, *roles).filter(pk=pk).first()
    except ValidationError as error:  # not a UUID
        raise Http404 from error
    if row is not None:
        return row
    if filter_accessible(user, source, *Role).filter(pk=pk).exists():
        raise PermissionDenied(f"This needs the role of {' or '.join(roles or STAFF_ROLES)}.")
    raise Http404


def get_all_accessible_or_404(
    user: User, rows: QuerySet[R], pks: Sequence[UUID], *roles: Role
) -> list[R]:
    """Return the rows `pks` in that order, checked as by `get_accessible_or_404`."""
    rows_by_pk = filter_accessible(user, rows, *roles).in_bulk(pks)
    return [rows_by_pk.get(pk) or get_accessible_or_404(user, rows, pk, *roles) for pk in pks]


def require_admin(user: User) -> None:
    """Raise `PermissionDenied` unless `user` is an administrator."""
    if not user.is_admin:
        raise PermissionDenied("Only an administrator can do this.")
