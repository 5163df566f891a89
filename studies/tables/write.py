"""Writes CSV and XLSX in which text stays text: a spreadsheet never runs a cell as a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from inference.errors import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

Rows = Iterable[Sequence[object]]


def write_csv(header: Sequence[str], rows: Rows) -> bytes:
    """Return CSV in UTF-8 with a byte-order mark, without which Excel garbles accents.

    None becomes an empty cell. Text that a spreadsheet would evaluate as a formula gets a leading
    apostrophe.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_escape_formulas(header))
    writer.writerows(map(_escape_formulas, rows))
    return text.getvalue().encode("utf-8-sig")


def _escape_formulas(row: Sequence[object]) -> list[object]:
    return [
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" \n").startswith(FORMULA_STARTS)
        else cell
        for cell in row
    ]


def write_xlsx(sheets: Mapping[str, tuple[Sequence[str], Rows]]) -> bytes:
    """Return a workbook with a sheet for each (header, rows). Text is stored unchanged, as text."""
    from rustpy_xlsxwriter import write_worksheets

    file = io.BytesIO()
    try:
        write_worksheets(
            [(name, _iter_records(*table)) for name, table in sheets.items()],
            file,
            freeze_panes={"general": {"row": 1}},
            bold_headers=True,
            column_width={"general": 12},
        )
    except RuntimeError as error:  # too many rows for a sheet, or characters for a cell
        raise InputError(f"No workbook could be written, so use CSV. {error}") from None
    return file.getvalue()


def _iter_records(header: Sequence[str], rows: Rows) -> Iterator[dict[str, object]]:
    """Yield each row as a dict, and at least one, since the writer takes its header from it."""
    rows = iter(rows)
    for row in chain([next(rows, [None] * len(header))], rows):
        yield dict(zip(header, row, strict=True))
