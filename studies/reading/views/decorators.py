"""Authenticates a request by the token in a reader's link."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

View = Callable[..., HttpResponseBase]

INVALID_LINK_MESSAGE = (
    "It may be incomplete, or the study team may have replaced or withdrawn it. Ask them for a new "
    "one: it will bring you back to where you were, and no answer is lost."
)


def require_link(
    resolve_token: Callable[[str], Any], *methods: str, is_page: bool = False
) -> Callable[[View], View]:
    """Return a decorator that passes `resolve_token(token)` and the token to the view.

    An invalid token gives a 404. No cookie authenticates these views, so they need no CSRF check.
    """

    def wrap_view(view: View) -> View:
        @wraps(view)
        def check_link(request: HttpRequest, token: str, **arguments: Any) -> HttpResponseBase:
            response: HttpResponseBase
            try:
                resolved = resolve_token(token)
            except Http404:
                if is_page:
                    response = render(
                        request, "reading/bad_link.html", {"why": INVALID_LINK_MESSAGE}, status=404
                    )
                else:
                    response = JsonResponse({"link_error": INVALID_LINK_MESSAGE}, status=404)
            else:
                response = view(request, resolved, token, **arguments)
            response["Referrer-Policy"] = "strict-origin"
            response["X-Robots-Tag"] = "noindex"
            return response

        return login_not_required(csrf_exempt(require_http_methods(list(methods))(check_link)))

    return wrap_view
