"""Parses numbers of any locale. A column is read with one decimal mark, or refused."""

import math
import re
import unicodedata
from collections.abc import Iterable

MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "–", "—", "."})
_OTHER = {".": ",", ",": "."}
_SPELLING = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([ '’{_OTHER[mark]}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark in _OTHER
}


class NumberParseError(ValueError):
    """The cell `text` is not a number, or its decimal mark is ambiguous."""

    def __init__(self, text: str, reason: str) -> None:
        super().__init__(reason)
        self.text = text


def parse_numbers(texts: Iterable[str], *, separator: str = "") -> dict[str, float]:
    """Return the value of each distinct text in one column, with NaN for those in `MISSING`.

    `separator` is the file's field separator, which helps to infer the decimal mark. Raise
    `NumberParseError` for a text that is invalid or ambiguous.
    """
    values: dict[str, float] = {}
    readings: dict[str, dict[str, float]] = {}
    for text in dict.fromkeys(texts):
        normalized = _normalize_text(text)
        if normalized.casefold() in MISSING:
            values[text] = math.nan
        elif candidates := _parse_by_decimal_mark(normalized):
            readings[text] = candidates
        else:
            raise NumberParseError(text, "is not a number")
    mark = _choose_decimal_mark(readings, separator)
    return values | {text: candidates[mark] for text, candidates in readings.items()}


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def _parse_by_decimal_mark(text: str) -> dict[str, float]:
    """Return the value of `text` for each decimal mark with which it is a valid number."""
    values = {}
    for mark, spelling in _SPELLING.items():
        if spelling.fullmatch(text):
            try:
                value = float(re.sub(f"[ '’{_OTHER[mark]}]", "", text).replace(",", "."))
            except ValueError:
                continue
            if math.isfinite(value):
                values[mark] = value
    return values


def _choose_decimal_mark(readings: dict[str, dict[str, float]], separator: str) -> str:
    evidence = {
        next(iter(candidates)): text
        for text, candidates in readings.items()
        if len(candidates) == 1
    }
    if len(evidence) == 2:
        raise NumberParseError(
            evidence[","], f"has a decimal comma, but “{evidence['.']}” has a point"
        )
    ambiguous = [
        text for text, candidates in readings.items() if len(set(candidates.values())) == 2
    ]
    if evidence:
        mark = next(iter(evidence))
        # 8.257 among decimal commas is 8257 only if the column has numbers near that size.
        grouped = [text for text in ambiguous if mark not in _normalize_text(text)]
        if not grouped or any(
            abs(readings[t][mark]) >= 100 for t in readings.keys() - {*ambiguous}
        ):
            return mark
        ambiguous = grouped
    elif not ambiguous:
        return "."
    else:
        marks = {"," if "," in _normalize_text(text) else "." for text in ambiguous}
        hundreds = any(abs(readings[text]["."]) >= 100 for text in readings.keys() - {*ambiguous})
        # Spreadsheets write semicolons where the decimal mark is a comma.
        if marks == {"."} and not (hundreds and separator == ";"):
            return "."
        if marks == {","} and separator == ";" and not hundreds:
            return ","
    raise NumberParseError(
        ambiguous[0],
        "could have a decimal mark or a thousands separator. "
        "Save the numbers with a decimal point and no thousands separator",
    )
