"""Helpers for the views of every app."""

from typing import Any
from uuid import UUID

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from studies.core.access import STAFF_ROLES, R, SignedInRequest, get_accessible_or_404
from studies.core.models import Role


def get_editable_or_404(request: SignedInRequest, model: type[R], pk: UUID) -> R:
    """Return the row `pk`. Any staff role may GET it, and only a coordinator may POST."""
    roles = (Role.COORDINATOR,) if request.method == "POST" else STAFF_ROLES
    return get_accessible_or_404(request.user, model, pk, *roles)


def get_page(
    request: HttpRequest, rows: QuerySet[Any], size: int, key: str = "page"
) -> "Page[Any]":
    """Return the page of `rows` that the query parameter `key` selects."""
    return Paginator(rows, size).get_page(request.GET.get(key))
