"""Sends a stored payload with nothing that identifies it: no name, date or tag."""

import re
from typing import cast

from django.core.files.storage import default_storage
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from studies.core.storage import DurableFileSystemStorage

SINGLE_RANGE_PATTERN = re.compile(r"bytes=(\d{1,18})-(\d{0,18})|bytes=-(\d{1,18})")


def stream_payload(request: HttpRequest, name: str, layout_kind: str) -> HttpResponseBase:
    """Stream the file `name`. One byte range is supported (RFC 9110, section 14), to resume."""
    storage = cast(
        DurableFileSystemStorage, default_storage
    )  # or a Bucket, which reads in the same way
    size = storage.size(name)
    start, end = 0, size
    headers = {"Accept-Ranges": "bytes", "Cache-Control": "no-store, no-transform"}
    if range_match := SINGLE_RANGE_PATTERN.fullmatch(request.headers.get("Range", "")):
        first, last, suffix = range_match.groups()
        start = max(size - int(suffix), 0) if suffix else int(first)
        end = min(int(last) + 1, size) if last else size
        if start >= end:
            return HttpResponse(status=416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"

    return StreamingHttpResponse(
        () if request.method == "HEAD" else storage.read_part(name, start, end),
        status=206 if range_match else 200,
        content_type="video/mp4" if layout_kind == "video" else "application/octet-stream",
        headers=headers | {"Content-Length": str(end - start)},
    )
