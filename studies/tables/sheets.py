"""Splits the bytes of a CSV or XLSX file into rows of cells, before the header is located."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from inference.errors import InputError

MAX_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
SEPARATORS = (",", ";", "\t", "|")

NumberedRow = tuple[int, list[str]]


class UnreadableRowError(InputError):
    pass


@dataclass(frozen=True)
class TableSheet:
    """One candidate source of rows: a worksheet, or the text split at one separator."""

    rows: Callable[[], Iterator[NumberedRow]]
    name: str = ""
    separator: str = ""


def read_file(path: Path) -> bytes:
    """Return the file's bytes, up to `MAX_BYTES` + 1, so that `open_sheets` can refuse more."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def open_sheets(source: bytes | str) -> list[TableSheet]:
    """Return each worksheet of an XLSX `source`, or a text's rows for each of `SEPARATORS`."""
    if len(source) > MAX_BYTES:
        raise InputError(f"The table is larger than {MAX_BYTES // 10**6} MB.")
    if isinstance(source, bytes):
        if source.startswith(b"PK\x03\x04"):
            return _open_worksheets(source)
        source = _decode_text(source)
    if not source.strip():
        raise InputError("The table is empty.")
    # An open quotation mark would swallow the rest unseen; it also swallows this empty last line.
    text = f"{source}\r\n\r\n".encode()
    return [TableSheet(partial(_iter_text_rows, text, mark), separator=mark) for mark in SEPARATORS]


def _decode_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"The table is neither an .xlsx workbook nor UTF-8 text (see line {line}). "
            "Save it as “CSV UTF-8” or as .xlsx."
        ) from None


def _iter_text_rows(text: bytes, separator: str) -> Iterator[NumberedRow]:
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    number, row = 0, [""]
    with suppress(csv.Error):
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            number += 1
            yield number, row
        if not row:
            return
    raise UnreadableRowError(
        f"Near row {number}, a quotation mark is left open or a cell is too long."
    )


def _open_worksheets(data: bytes) -> list[TableSheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError("The workbook unpacks to more than 1 GB. Save the table as CSV.")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if not book.worksheets:  # as in Excel's Strict Open XML
            raise ValueError
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, ParseError):
        raise InputError(
            "The file is not a readable .xlsx workbook. Save it as .xlsx or as “CSV UTF-8”."
        ) from None
    return [
        TableSheet(partial(_iter_worksheet_rows, sheet), name=sheet.title)
        for sheet in book.worksheets
    ]


def _iter_worksheet_rows(sheet: Any) -> Iterator[NumberedRow]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
    try:
        for number, row in enumerate(sheet.iter_rows(), start=1):
            yield number, [_format_cell(cell) for cell in row]
    except (zipfile.BadZipFile, ValueError, ParseError):
        raise InputError(f"The sheet “{sheet.title}” is damaged.") from None


def _format_cell(cell: Any) -> str:
    """Return the cell's text. An integer keeps its format's leading zeros, as in Patient IDs."""
    value = cell.value
    if cell.data_type != "n" or value is None or value % 1:
        return "" if value is None else str(value)
    number_format = cell.number_format
    return str(int(value)).zfill(0 if number_format.strip("0") else len(number_format))
