"""The render process's HTTP server, which accepts only the web process's signed messages."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from typing import Any

from django.core import signing
from django.db import connections
from PIL import Image

from inference.errors import InputError
from studies.core.jobs.execution import format_job_error
from studies.scenes.live.messages import SALT, RenderMessage, get_address_path
from studies.scenes.live.sessions import RenderSessionManager

log = logging.getLogger(__name__)
MAX_MESSAGE_BYTES = 100_000
MAX_MESSAGE_AGE_S = 60


class RenderServer(ThreadingHTTPServer):
    def __init__(self, host: str, port: int) -> None:
        super().__init__((host, port), _RenderRequestHandler)
        self.sessions = RenderSessionManager()


class _RenderRequestHandler(BaseHTTPRequestHandler):
    server: RenderServer
    timeout = 30
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        try:
            length = min(max(int(self.headers.get("Content-Length", 0)), 0), MAX_MESSAGE_BYTES)
            signed = self.rfile.read(length).decode()
            text = signing.TimestampSigner(salt=SALT).unsign(signed, MAX_MESSAGE_AGE_S)
        except (ValueError, signing.BadSignature):
            detail = "The site and its render process must share one secret key and one clock."
            return self._send_json(HTTPStatus.FORBIDDEN, {"detail": detail})
        try:
            self._handle_message(RenderMessage.parse(text))
        except InputError as error:
            self._send_json(HTTPStatus.BAD_REQUEST, {"detail": str(error)})
        except Exception as error:
            log.exception("The live view failed")
            self._send_json(HTTPStatus.INTERNAL_SERVER_ERROR, {"detail": format_job_error(error)})
        finally:
            connections.close_all()
        return None

    def _handle_message(self, message: RenderMessage) -> None:
        sessions, request = self.server.sessions, message.request
        if request is None:
            self._send_json(HTTPStatus.OK, sessions.describe_volume(message.volume_id))
        elif live_frame := sessions.render_frame(message.user_id, message.volume_id, request):
            # At rest the picture is judged, so it is sent exactly.
            image_format, options = ("jpeg", _JPEG) if request.moving else ("png", _PNG)
            Image.fromarray(live_frame.picture).save(file := BytesIO(), image_format, **options)
            headers = {"X-Spp": live_frame.spp, "X-Finished": int(live_frame.finished)}
            self._send_body(
                HTTPStatus.OK, file.getvalue(), {"Content-Type": f"image/{image_format}"} | headers
            )
        else:
            self._send_body(HTTPStatus.NO_CONTENT, b"", {})

    def _send_json(self, status: HTTPStatus, content: dict[str, Any]) -> None:
        self._send_body(status, json.dumps(content).encode(), {"Content-Type": "application/json"})

    def _send_body(self, status: HTTPStatus, body: bytes, headers: dict[str, Any]) -> None:
        with suppress(ConnectionError):
            self.send_response_only(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)


_JPEG: dict[str, Any] = {"quality": 92, "subsampling": 0}
_PNG: dict[str, Any] = {"compress_level": 1}


@contextmanager
def open_render_server(host: str, port: int) -> Iterator[RenderServer]:
    """Yield a bound server, and write its address to the site's home. Port 0 is any free one."""
    with RenderServer(host, port) as server:
        reachable = "127.0.0.1" if host == "0.0.0.0" else host
        get_address_path().write_text(f"{reachable}:{server.server_port}")
        try:
            yield server
        finally:
            get_address_path().unlink(missing_ok=True)
