"""Compares current responses with released ones. Added keys and columns are allowed."""

import csv
import io
import json
import math

FREE_TEXT_KEYS = {"notes", "meaning"}
"""Explanatory sentences, which a later version may reword."""


def find_differences(expected, actual, path=""):
    """Yield a line for each value of `expected` that `actual` lacks or changes."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key not in actual:
                yield f"{path}.{key} is missing"
            elif key not in FREE_TEXT_KEYS:
                yield from find_differences(value, actual[key], f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{path} has {len(actual)} items, expected {len(expected)}"
        for index, (left, right) in enumerate(zip(expected, actual, strict=False)):
            yield from find_differences(left, right, f"{path}[{index}]")
    elif not is_equal(expected, actual):
        yield f"{path} is {actual!r}, expected {expected!r}"


def is_equal(expected, actual):
    """Compare floats with a tolerance, since their last digits depend on the processor."""
    if isinstance(expected, float) and isinstance(actual, int | float):
        return math.isclose(expected, actual, rel_tol=1e-9, abs_tol=1e-12)
    return expected == actual


def parse_csv(text):
    """Return the rows, with `marks` decoded: PostgreSQL reorders the keys of a JSON object."""
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    return [row | {"marks": json.loads(row["marks"])} if row.get("marks") else row for row in rows]
