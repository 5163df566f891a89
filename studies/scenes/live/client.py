"""The web process's client of the render process."""

import os
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from django.core import signing
from django.http import HttpResponse, JsonResponse

from studies.scenes.live.messages import SALT, RenderMessage, get_address_path

TIMEOUT_S = 120  # the first use compiles the kernel, and may load a large volume
FORWARDED_HEADERS = ("Content-Type", "X-Spp", "X-Finished")


def send_render_request(message: RenderMessage) -> HttpResponse:
    """Sign and send `message`. Return the reply, or a 503 if the render process is down."""
    body = signing.TimestampSigner(salt=SALT).sign(message.model_dump_json())
    try:
        address = os.environ.get("READROOM_LIVE_ADDRESS") or get_address_path().read_text()
        with closing(HTTPConnection(address, timeout=TIMEOUT_S)) as connection:
            connection.request("POST", "/", body.encode())
            reply = connection.getresponse()
            headers = {
                name: reply.headers[name] for name in FORWARDED_HEADERS if name in reply.headers
            }
            return HttpResponse(reply.read(), status=reply.status, headers=headers)
    except (OSError, HTTPException):
        detail = (
            "The render process does not answer. `readroom serve` or `readroom live` starts it."
        )
        return JsonResponse({"detail": detail}, status=503)
