import asyncio
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

from django.core.handlers.wsgi import WSGIRequest
from hypothesis import given
from hypothesis import strategies as st

from readroom.wsgi_request import build_environ, open_body_stream


def test_django_reads_the_request_from_the_environ():
    headers = [
        (b"content-type", b"text/plain"),
        (b"content-length", b"2"),
        *((b"cookie", cookie) for cookie in (b"a=1", b"b=2")),
        *((b"if-match", etag) for etag in (b'"x"', b'"y"')),
    ]
    scope = {"method": "PUT", "path": "/größe/", "query_string": b"q=%C3%BC", "headers": headers}
    scope |= {"http_version": "1.1", "scheme": "https"}
    scope |= {"client": ("127.0.0.2", 5000), "server": ("127.0.0.1", 8443)}
    request = WSGIRequest(build_environ(scope) | {"wsgi.input": BytesIO(b"ok")})
    assert (request.method, request.path, request.GET["q"]) == ("PUT", "/größe/", "ü")
    assert (request.content_type, request.body) == ("text/plain", b"ok")
    assert request.COOKIES == {"a": "1", "b": "2"}
    assert request.headers["If-Match"] == '"x","y"'
    assert request.build_absolute_uri("/") == "https://127.0.0.1:8443/"
    assert request.META["REMOTE_ADDR"] == "127.0.0.2"


@given(
    chunks=st.lists(st.text("a\n", max_size=9).map(str.encode), min_size=1),
    reads=st.lists(st.tuples(st.sampled_from(["read", "readline"]), st.integers(0, 20))),
)
def test_body_stream_reads_like_a_file_however_the_body_is_split(chunks, reads):
    def read_all(stream):
        return [getattr(stream, method)(size) for method, size in [*reads, ("read", -1)]]

    pending = chunks.copy()

    async def receive_message():
        return {"type": "http.request", "body": pending.pop(0), "more_body": bool(pending)}

    async def read_stream():
        return await asyncio.to_thread(read_all, open_body_stream(receive_message))

    with ThreadPoolExecutor(1) as pool:  # Playwright may hold an event loop on this thread
        actual = pool.submit(asyncio.run, read_stream()).result()
    assert actual == read_all(BytesIO(b"".join(chunks)))
