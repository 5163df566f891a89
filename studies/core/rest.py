"""Base classes for every app's API."""

from typing import Any, ClassVar, TypeVar, cast

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.http import parse_etags, quote_etag
from rest_framework import exceptions, serializers, status, views, viewsets
from rest_framework.filters import BaseFilterBackend
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from inference.errors import InputError
from studies.core.access import STAFF_ROLES, filter_accessible, get_accessible_or_404
from studies.core.models import Role, User, UUIDModel
from studies.core.versions import compute_version, lock_row

R = TypeVar("R", bound=UUIDModel)


def handle_error(error: Exception, context: dict[str, Any]) -> Response | None:
    """Handle `error` as the REST framework does, with `InputError` as a 400."""
    if isinstance(error, InputError):
        error = exceptions.ParseError(str(error))
    return views.exception_handler(error, context)


class ParentIdFilter(BaseFilterBackend):
    """Filters a list by the foreign keys that the view names in `owners`: `?dataset=ID`."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        known = (*view.owners, "page", "page_size")
        if view.action == "list" and (unknown := request.query_params.keys() - known):
            # Ignoring the parameter would return an unfiltered list that looks filtered.
            raise InputError(f"This list takes only {', '.join(known)}, not {min(unknown)[:50]!r}.")
        for name in view.owners:
            if name in request.query_params:
                parent_id = serializers.UUIDField().run_validation(request.query_params[name])
                queryset = queryset.filter(**{name: parent_id})
        return queryset

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        schema = {"type": "string", "format": "uuid"}
        return [{"name": name, "in": "query", "schema": schema} for name in view.owners]


class PreconditionFailed(exceptions.APIException):
    status_code = status.HTTP_412_PRECONDITION_FAILED
    default_detail = (
        "Nothing was saved: If-Match is not the current ETag, so the object was changed after you "
        "read it. Get it again, reapply your change, and send it with the new ETag."
    )


class ProjectScopedViewSet(viewsets.GenericViewSet[R]):
    """Staff of a project may read its rows, and its coordinators may change them."""

    owners: ClassVar[tuple[str, ...]] = ()
    filter_backends = [ParentIdFilter]

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def get_queryset(self) -> QuerySet[R]:
        return filter_accessible(self.user, super().get_queryset())

    def get_object(self) -> R:
        roles = STAFF_ROLES if self.request.method in SAFE_METHODS else (Role.COORDINATOR,)
        return get_accessible_or_404(self.user, super().get_queryset(), self.kwargs["pk"], *roles)

    def validate_body(self, serializer: type[serializers.BaseSerializer]) -> dict[str, Any]:
        """Return the request body as validated by `serializer`, or raise a 400."""
        body = serializer(data=self.request.data, context=self.get_serializer_context())
        body.is_valid(raise_exception=True)
        return body.validated_data

    def validate_query(self, serializer: type[serializers.BaseSerializer]) -> dict[str, Any]:
        """Return the query parameters as validated by `serializer`, or raise a 400."""
        query = serializer(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        return query.validated_data


class VersionedViewSet(ProjectScopedViewSet[R]):
    """Sends an `ETag` with a row, and refuses a write whose `If-Match` names an older one."""

    edit_actions: ClassVar[tuple[str, ...]] = ()
    """The actions that overwrite stored values. They run with the row locked."""
    etag: str | None = None

    def get_edit_state(self, row: R) -> object:
        """Return all that `edit_actions` can overwrite in `row`, in a JSON-serialisable form."""
        raise NotImplementedError

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if self.action_map.get(str(request.method).lower()) not in self.edit_actions:
            return super().dispatch(request, *args, **kwargs)
        with transaction.atomic():
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if self.action == "retrieve":
            # Read before the body: an edit in between then causes a 412, never a lost update.
            self.etag = self.compute_etag(lock=False)
        elif self.detail and request.method not in SAFE_METHODS:
            self.check_if_match(lock=self.action in self.edit_actions)

    def check_if_match(self, *, lock: bool) -> None:
        """Raise `PreconditionFailed` for a stale `If-Match`. `lock` needs a transaction."""
        etag = self.compute_etag(lock=lock)
        # A proxy that compresses a response marks its ETag as weak.
        accepted = parse_etags(self.request.headers.get("If-Match", "*"))
        if not {"*", etag} & {tag.removeprefix("W/") for tag in accepted}:
            raise PreconditionFailed

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if status.is_success(response.status_code):
            if self.action in self.edit_actions:
                self.etag = self.compute_etag(lock=False)
            if self.etag:
                response["ETag"] = self.etag
        return super().finalize_response(request, response, *args, **kwargs)

    def compute_etag(self, *, lock: bool) -> str:
        row = get_accessible_or_404(self.user, self.get_queryset().model, self.kwargs["pk"])
        if lock:
            lock_row(row)
        return quote_etag(compute_version(self.get_edit_state(row)))
