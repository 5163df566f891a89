import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from readroom.wsgi_adapter import CHUNK_BYTES, WsgiToAsgiAdapter

DISCONNECT = {"type": "http.disconnect"}


class AsgiRequest:
    """One request, as an ASGI server would pass it on. At `/slow` it waits for `can_resume`."""

    def __init__(self, adapter, path, *messages, length=0):
        self.sent, self.inbox = [], asyncio.Queue()
        self.is_blocked, self.can_resume = asyncio.Event(), asyncio.Event()
        if path != "/slow":
            self.can_resume.set()
        for message in messages or [make_request_message(b"")]:
            self.inbox.put_nowait(message)
        scope = {"type": "http", "method": "POST", "path": path, "http_version": "1.1"}
        scope |= {"query_string": b"", "headers": [(b"content-length", b"%d" % length)]}
        self.done = asyncio.create_task(adapter(scope, self.inbox.get, self.send))

    async def send(self, message):
        self.sent.append(message)
        if "body" in message:
            self.is_blocked.set()
            await self.can_resume.wait()

    async def read_body(self):
        await asyncio.wait_for(self.done, 120)
        return b"".join(message.get("body", b"") for message in self.sent)


class ChunkedDownload:
    def __init__(self, chunks):
        self.chunks, self.chunk_count, self.closed = chunks, 0, Event()

    def __iter__(self):
        while self.chunk_count < self.chunks:
            self.chunk_count += 1
            yield bytes([self.chunk_count]) * (CHUNK_BYTES // 2)

    def close(self):
        self.closed.set()


def make_request_message(body, more=False):
    return {"type": "http.request", "body": body, "more_body": more}


def make_adapter(download=None, paths=None):
    """Return a one-thread adapter. `/slow` is the download, and any other path echoes."""

    def application(environ, start_response):
        start_response("201 Created", [("Set-Cookie", " a=b")])
        if paths is not None:
            paths.append(environ["PATH_INFO"])
        if environ["PATH_INFO"] == "/slow":
            return download
        return (chunk for chunk in [environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))])

    return WsgiToAsgiAdapter(application, thread_count=1)


def run_in_event_loop(run_scenario):
    """Run the scenario on a new thread, since Playwright may hold an event loop on this one."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, run_scenario()).result()


@pytest.mark.parametrize("size", [0, 10, CHUNK_BYTES, 3 * CHUNK_BYTES + 1])
def test_adapter_echoes_a_body_of_any_size(size):
    async def run_scenario():
        body = (bytes(range(256)) * (size // 256 + 1))[:size]
        request = AsgiRequest(
            make_adapter(),
            "/",
            make_request_message(body[:7], more=True),
            make_request_message(body[7:]),
            length=size,
        )
        assert await request.read_body() == body
        assert (request.sent[0]["status"], request.sent[0]["headers"]) == (
            201,
            [(b"set-cookie", b"a=b")],
        )
        assert not request.sent[-1]["more_body"]

    run_in_event_loop(run_scenario)


def test_slow_download_and_slow_form_block_no_thread():
    async def run_scenario():
        adapter = make_adapter(download := ChunkedDownload(40))
        slow = AsgiRequest(adapter, "/slow")
        form = AsgiRequest(adapter, "/", make_request_message(b"sc", more=True), length=5)
        await slow.is_blocked.wait()
        assert (
            await AsgiRequest(adapter, "/", make_request_message(b"quick"), length=5).read_body()
            == b"quick"
        )
        assert download.chunk_count == 2

        slow.can_resume.set()
        form.inbox.put_nowait(make_request_message(b"ore"))
        assert await slow.read_body() == b"".join(ChunkedDownload(40))
        assert download.closed.is_set()
        assert await form.read_body() == b"score"

    run_in_event_loop(run_scenario)


def test_download_stops_when_the_client_disconnects():
    download = ChunkedDownload(200)

    async def run_scenario():
        request = AsgiRequest(
            make_adapter(download), "/slow", make_request_message(b""), DISCONNECT
        )
        request.can_resume.set()
        await request.read_body()

    run_in_event_loop(run_scenario)
    assert download.closed.wait(120)
    assert download.chunk_count < 200


def test_truncated_small_body_reaches_no_view():
    async def run_scenario():
        request = AsgiRequest(
            make_adapter(paths=(paths := [])),
            "/",
            make_request_message(b"a=1", more=True),
            DISCONNECT,
            length=9,
        )
        assert await request.read_body() == b""
        assert paths == []

    run_in_event_loop(run_scenario)


def test_truncated_large_body_raises_in_the_view():
    async def run_scenario():
        request = AsgiRequest(
            make_adapter(),
            "/",
            make_request_message(b"a=1", more=True),
            DISCONNECT,
            length=2 * CHUNK_BYTES,
        )
        with pytest.raises(ConnectionResetError):
            await request.read_body()

    run_in_event_loop(run_scenario)
