"""Parses a list of invitees, from a table with a header or from pasted lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from inference.errors import InputError
from studies.design.enrolment import MAX_READERS
from studies.tables.read import HeaderNotFoundError, clean_cell, read_table
from studies.tables.sheets import open_sheets

MAX_BYTES = 2_000_000
COLUMNS = {
    "email": ["mail", "email address", "mail address"],
    "name": ["reader", "full name", "physician", "reader name", "display name"],
    "first name": ["given name", "forename"],
    "last name": ["surname", "family name"],
}
_PUNCTUATION = " ,;|:<>\"'()\t"
_WORD = re.compile(r"[^\W_]")
_NUMBERING = re.compile(r"^\d+[.)]\s")
_WORD_PART = r"[^\s,;|:<>\"()]"
_ADDRESS = re.compile(rf"(?<!{_WORD_PART})(?={_WORD_PART}*@)({_WORD_PART}+)")


@dataclass(frozen=True)
class Invitee:
    name: str = ""
    email: str = ""


def read_reader_list(source: bytes | str) -> list[Invitee]:
    """Return the invitees in `source`, or raise `InputError` that names the invalid row."""
    if len(source) > MAX_BYTES:
        raise InputError("A list of readers is at most 2 MB.")
    rows = _read_rows_with_header(source) or _read_rows_without_header(source)
    invitees = [_validate_invitee(*row) for row in rows if _WORD.search(row[1] + row[2])]
    if not invitees:
        raise InputError("The list names nobody.")
    if len(invitees) > MAX_READERS:
        raise InputError(f"A study takes at most {MAX_READERS:,} readers.")
    return invitees


def _read_rows_with_header(source: bytes | str) -> list[tuple[int, str, str]] | None:
    for required in ("email", "last name", "name"):
        with suppress(HeaderNotFoundError):
            records = read_table(source, COLUMNS, required=[required]).iter_records()
            if required != "email" and any(email for _, _, email in _parse_lines(source)):
                raise InputError("Head the column of addresses “Email”.")
            return [
                (row_number, _get_full_name(row), row.get("email", ""))
                for row_number, row in records
            ]
    return None


def _get_full_name(row: dict[str, str]) -> str:
    """Join the name columns. If `row` has a first name, its “name” is the last name."""
    if "first name" in row:
        return f"{row['first name']} {row.get('last name') or row.get('name', '')}"
    name, last = row.get("name", ""), row.get("last name", "")
    return name if last in name else f"{name} {last}"


def _read_rows_without_header(source: bytes | str) -> list[tuple[int, str, str]]:
    rows = list(_parse_lines(source))
    if any(email for _, _, email in rows):
        for row_number, name, email in rows:
            if not email:
                raise InputError(
                    f"Row {row_number}: “{name[:60]}” has no email address, though others have. "
                    "Remove it, or head the columns “Name” and “Email”."
                )
    return rows


def _parse_lines(source: bytes | str) -> Iterator[tuple[int, str, str]]:
    for row_number, cells in open_sheets(source)[0].rows():
        line = _NUMBERING.sub("", ", ".join(filter(None, map(clean_cell, cells))))
        parts = _ADDRESS.split(line)
        between, addresses = parts[::2], parts[1::2]
        if len(addresses) < 2:
            names = ["".join(between)]
        elif not _WORD.search(between[-1]):  # as mail programs copy them
            names = between[:-1]
        elif not _WORD.search(between[0]):
            names = between[1:]
        else:
            raise InputError(f"Row {row_number}: whose name is whose is unclear. Give each a line.")
        if _WORD.search(line):
            for name, address in zip_longest(names, addresses, fillvalue=""):
                yield row_number, name, address


def _validate_invitee(row_number: int, name: str, email: str) -> Invitee:
    name = " ".join(name.replace("mailto:", "").strip(_PUNCTUATION).split())
    if len(addresses := _ADDRESS.findall(email)) == 1:  # “Name <address>”, or “mailto:address”
        email = addresses[0]
    email = email.lower().strip(_PUNCTUATION + ".")
    if len(name) > 150 or len(email) > 254 or "\0" in name:
        raise InputError(f"Row {row_number}: this is too long or odd to be a name and an address.")
    if email:
        try:
            validate_email(email)
        except ValidationError:
            raise InputError(f"Row {row_number}: “{email}” is not an email address.") from None
    return Invitee(name, email)
