"""Converts an ASGI HTTP request to a WSGI one, after the ASGI specification and PEP 3333."""

import asyncio
import sys
from io import BufferedReader, BytesIO, RawIOBase
from typing import Any


def build_environ(scope: dict[str, Any]) -> dict[str, Any]:
    """Return the WSGI environ for `scope`, without `wsgi.input`. The site is served at `/`."""
    server_name, server_port = scope.get("server") or ("localhost", 80)
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": scope["path"].encode().decode("latin1"),  # WSGI strings hold raw bytes
        "QUERY_STRING": scope["query_string"].decode("latin1"),
        "SERVER_NAME": server_name,
        "SERVER_PORT": str(server_port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope.get("scheme", "http"),
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    if client := scope.get("client"):
        environ["REMOTE_ADDR"] = client[0]
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin1"), raw_value.decode("latin1")
        prefix = "" if name in ("content-length", "content-type") else "HTTP_"
        key = prefix + name.upper().replace("-", "_")
        if key in environ:
            value = ("; " if name == "cookie" else ",").join([environ[key], value])
        environ[key] = value
    return environ


async def read_body(receive: Any) -> BytesIO:
    """Return the whole request body. Raise `ConnectionResetError` if the client disconnects."""
    messages = [await _receive_body_message(receive)]
    while messages[-1].get("more_body"):
        messages.append(await _receive_body_message(receive))
    return BytesIO(b"".join(message.get("body", b"") for message in messages))


def open_body_stream(receive: Any) -> BufferedReader:
    """Return the request body as a blocking stream, for a thread other than the event loop's.

    A read raises `ConnectionResetError` if the client disconnects before the body ends.
    """
    return BufferedReader(_RawBodyStream(receive, asyncio.get_running_loop()))


class _RawBodyStream(RawIOBase):
    def __init__(self, receive: Any, loop: asyncio.AbstractEventLoop) -> None:
        self._receive, self._loop = receive, loop
        self._message_body, self._has_more = BytesIO(), True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (byte_count := self._message_body.readinto(buffer)) and self._has_more:
            coroutine = _receive_body_message(self._receive)
            message = asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
            self._message_body = BytesIO(message.get("body", b""))
            self._has_more = message.get("more_body", False)
        return byte_count


async def _receive_body_message(receive: Any) -> dict[str, Any]:
    """Raise on a disconnect, so that no view takes a truncated form for a complete one."""
    message = await receive()
    if message["type"] == "http.disconnect":
        raise ConnectionResetError("The client disconnected before it had sent the whole request.")
    return message
