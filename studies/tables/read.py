"""Reads a table as people save it: any separator, a title above it, empty rows, other names."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice

from inference.errors import InputError
from studies.tables.numbers import NumberParseError, parse_numbers
from studies.tables.sheets import NumberedRow, TableSheet, UnreadableRowError, open_sheets
from studies.tables.write import FORMULA_STARTS

MAX_ROWS = 2_000_000
HEADER_WITHIN_ROWS = 100

_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\ufeff]")
_OTHER_LENGTH = re.compile(r"\b(c?m|px|pix\w*|vox\w*|index|slices?)\b", re.IGNORECASE)


class HeaderNotFoundError(InputError):
    """No row has all the required column names."""

    def __init__(self, required: Collection[str], seen: Collection[str]) -> None:
        self.missing_columns = [name for name in required if name not in seen]
        listed = ", ".join(f"“{name}”" for name in self.missing_columns)
        super().__init__(
            f"No header row was found. The table needs the columns {', '.join(required)}"
            + (f", and it lacks {listed}." if seen else ".")
        )


@dataclass(frozen=True)
class InputTable:
    """The cells of the known columns, as trimmed text, and the row of the file for each."""

    columns: dict[str, list[str]]
    row_numbers: list[int]
    separator: str

    def iter_records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield each row's number in the file, and its cells by column name."""
        for number, *cells in zip(self.row_numbers, *self.columns.values(), strict=True):
            yield number, dict(zip(self.columns, cells, strict=True))

    def parse_column(self, column: str) -> list[float]:
        """Return `column` as numbers, with NaN for an empty cell or a word such as “NA”."""
        cells = self.columns[column]
        try:
            values = parse_numbers(cells, separator=self.separator)
        except NumberParseError as error:
            raise self.create_row_error(
                cells.index(error.text), f"the {column} “{error.text[:40]}” {error}"
            ) from None
        return [values[cell] for cell in cells]

    def create_row_error(self, index: int, problem: str) -> InputError:
        """Return an error that gives `problem` and the file's row number for the row at `index`."""
        return InputError(f"Row {self.row_numbers[index]}: {problem}.")


def read_table(
    source: bytes | str, columns: Mapping[str, Sequence[str]], *, required: Collection[str]
) -> InputTable:
    """Read the columns that are present; the header is the first row with all required ones.

    `columns` gives each column's name and its aliases. Letter case, spaces, punctuation and a
    unit in brackets do not matter, and columns that are not asked for are ignored::

        table = read_table(upload, {"email": ["mail"], "name": ["reader"]}, required=["email"])
    """
    names = {
        _normalize_header(alias): name
        for name, aliases in columns.items()
        for alias in (*aliases, name)
    }
    headers = [_find_best_header(sheet, names, required) for sheet in open_sheets(source)]
    complete = [header for header in headers if header.names.issuperset(required)]
    if not complete:
        raise HeaderNotFoundError(required, max((h.names for h in headers), key=len, default=set()))
    if len(complete) > 1 and complete[0].sheet.name:
        listed = ", ".join(f"“{header.sheet.name}”" for header in complete)
        raise InputError(f"Several sheets hold such a table ({listed}). Put it all on one sheet.")
    return _read_body(max(complete, key=lambda header: len(header.names)), names)


@dataclass(frozen=True)
class _Header:
    sheet: TableSheet
    cells: list[str]
    names: set[str]
    rows_below: Iterator[NumberedRow]


def _find_best_header(
    sheet: TableSheet, names: dict[str, str], required: Collection[str]
) -> _Header:
    rows = sheet.rows()
    best = _Header(sheet, [], set(), rows)
    with suppress(UnreadableRowError):  # to be expected at the wrong separator
        for _, cells in islice(rows, HEADER_WITHIN_ROWS):
            matched_names = {names[key] for key in map(_normalize_header, cells) if key in names}
            if matched_names.issuperset(required):
                return _Header(sheet, cells, matched_names, rows)
            if len(matched_names) > len(best.names):
                best = _Header(sheet, cells, matched_names, rows)
    return best


def _locate_columns(header: list[str], names: dict[str, str]) -> dict[str, int]:
    candidates: dict[str, list[int]] = {}
    for position, key in enumerate(map(_normalize_header, header)):
        if key in names:
            candidates.setdefault(names[key], []).append(position)
    positions = {}
    for name, indices in candidates.items():
        indices = [
            index
            for index in indices
            if _normalize_header(header[index]) == _normalize_header(name)
        ] or indices
        if len(indices) > 1:
            listed = " and ".join(f"“{header[index].strip()}”" for index in indices)
            raise InputError(f"The columns {listed} could each be the {name}. Keep one of them.")
        positions[name], title = indices[0], header[indices[0]].strip()
        if name.endswith("_mm") and _OTHER_LENGTH.search(title):
            raise InputError(f"The column “{title[:40]}” must be in millimetres.")
    return positions


def _read_body(header: _Header, names: dict[str, str]) -> InputTable:
    positions, separator = _locate_columns(header.cells, names), header.sheet.separator
    width = max(index for index, cell in enumerate(header.cells) if cell.strip()) + 1
    clean = cache(clean_cell)
    header_cells = [clean(header.cells[index]) for index in positions.values()]
    rows, numbers = [], []
    for number, row in header.rows_below:
        if len(row) < width:
            row = row + [""] * (width - len(row))
        elif separator and "".join(row[width:]).strip():
            raise InputError(
                f"Row {number} has more cells than the header has names. "
                f"A cell that holds “{separator}” needs quotation marks around it."
            )
        cells = [clean(row[index]) for index in positions.values()]
        if any(cells) and cells != header_cells:  # files joined end to end repeat the header
            rows.append(cells)
            numbers.append(number)
        if number > MAX_ROWS:
            raise InputError(f"The table has more than {MAX_ROWS:,} rows.")
    if not rows:
        raise InputError("The table has a header but no rows.")
    columns = {name: [row[index] for row in rows] for index, name in enumerate(positions)}
    return InputTable(columns, numbers, separator)


def _normalize_header(name: str) -> str:
    name = unicodedata.normalize("NFKC", name[:200]).casefold()
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", name)


def clean_cell(cell: str) -> str:
    """Strip invisible characters, and the apostrophe that `write_csv` puts before a formula."""
    cell = unicodedata.normalize("NFC", _CONTROL.sub("", cell)).strip()
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
