"""Responses that a browser saves as files."""

from collections.abc import Sequence

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import get_valid_filename

from studies.tables.write import Rows, write_csv


def make_download_response(name: str, content: bytes | str, content_type: str) -> HttpResponse:
    """Return `content` as an attachment. `name` is sanitised, so it may hold users' text."""
    disposition = content_disposition_header(as_attachment=True, filename=get_valid_filename(name))
    return HttpResponse(content, content_type, headers={"Content-Disposition": disposition})


def make_csv_response(stem: str, header: Sequence[str], rows: Rows) -> HttpResponse:
    """Return `rows` as the attachment `stem`.csv."""
    return make_download_response(f"{stem}.csv", write_csv(header, rows), "text/csv; charset=utf-8")
