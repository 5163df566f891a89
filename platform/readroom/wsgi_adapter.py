"""Runs a WSGI application under an ASGI server, without blocking a thread on a slow client.

A pool thread produces one chunk of a response and is released, while the event loop sends the
chunk. Nearly every response is one chunk, and so one thread switch: under load, a switch costs as
much as a small view. Only a large upload occupies its thread while it arrives.
"""

import asyncio
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any
from wsgiref.types import WSGIApplication

from readroom.wsgi_request import build_environ, open_body_stream, read_body

CHUNK_BYTES = 1 << 20

AsgiMessage = dict[str, Any]


class WsgiToAsgiAdapter:
    def __init__(self, application: WSGIApplication, thread_count: int) -> None:
        self.application = application
        self.pool = ThreadPoolExecutor(thread_count, "view")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        loop = asyncio.get_running_loop()
        environ = build_environ(scope)
        if 0 < int(environ.get("CONTENT_LENGTH", 0)) <= CHUNK_BYTES:
            try:
                environ["wsgi.input"] = await read_body(receive)
            except ConnectionResetError:
                return
        else:
            environ["wsgi.input"] = open_body_stream(receive)
        messages = self._iter_messages(environ)
        start, message = await loop.run_in_executor(
            self.pool, lambda: (next(messages), next(messages))
        )
        await send(start)
        await send(message)
        if not message["more_body"]:
            return
        disconnect_task = loop.create_task(_wait_for_disconnect(receive))
        try:
            while message["more_body"] and not disconnect_task.done():
                await send(message := await loop.run_in_executor(self.pool, next, messages))
        finally:
            disconnect_task.cancel()
            self.pool.submit(messages.close)

    def _iter_messages(self, environ: Any) -> Generator[AsgiMessage]:
        """Yield the head, then the body. The response is closed before the last message."""
        head: AsgiMessage = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]], _: object = None) -> Any:
            head["status"] = int(status[:3])
            head["headers"] = [
                (name.lower().encode(), value.strip().encode("latin1")) for name, value in headers
            ]

        def make_body_message(*, more: bool) -> AsgiMessage:
            return {
                "type": "http.response.body",
                "body": b"".join(buffered_chunks),
                "more_body": more,
            }

        response: Any = self.application(environ, start_response)
        buffered_chunks: list[bytes] = []
        size = 0
        with closing(response):
            yield head
            for chunk in response:
                buffered_chunks.append(chunk)
                if (size := size + len(chunk)) >= CHUNK_BYTES:
                    yield make_body_message(more=True)
                    buffered_chunks, size = [], 0
        yield make_body_message(more=False)


async def _wait_for_disconnect(receive: Any) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
