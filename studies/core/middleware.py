import logging
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from inference.errors import InputError
from studies.core.storage import DISK_FULL_MESSAGE, is_disk_full

log = logging.getLogger(__name__)
RequestHandler = Callable[[HttpRequest], HttpResponse]

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def add_security_headers(get_response: RequestHandler) -> RequestHandler:
    """Middleware that sets a default Content-Security-Policy and disables caching."""

    def handle_request(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return handle_request


class InputErrorMiddleware(MiddlewareMixin):
    """Turns an `InputError` into a message on the referring page or a 400; a full disk into 507."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if is_disk_full(error):
            log.error("The disk is full: %s", type(error).__name__)
            if request.get_preferred_type(["application/json", "text/html"]) != "text/html":
                return JsonResponse({"detail": DISK_FULL_MESSAGE}, status=507)
            return render(request, "400.html", {"exception": DISK_FULL_MESSAGE}, status=507)
        if not isinstance(error, InputError):
            return None
        referer = request.headers.get("Referer")
        if request.method == "POST" and url_has_allowed_host_and_scheme(
            referer, {request.get_host()}
        ):
            messages.error(request, str(error))
            return redirect(str(referer))
        return render(request, "400.html", {"exception": str(error)}, status=400)
