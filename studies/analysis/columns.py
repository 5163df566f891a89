"""Parses and validates the columns of a user's table."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from inference.metrics.registry import get_metric_keys_by_column
from studies.tables.labels import choose_spellings, fold
from studies.tables.numbers import MISSING
from studies.tables.read import InputTable

METRIC_KEYS_BY_COLUMN = get_metric_keys_by_column()
POSITION = ("x_mm", "y_mm", "z_mm")
ALIASES: dict[str, Sequence[str]] = {
    "reader": ["reader id", "rater", "observer"],
    "case": ["case id"],
    "subject": ["subject id", "patient", "patient id"],
    "arm": ["treatment", "modality", "modality id"],
    "score": ["rating"],
    "truth": [],
    "lesion": ["lesion id"],
    "weight": [],
    "value": [],
    "arm_left": ["left", "left arm"],
    "arm_right": ["right", "right arm"],
    "chosen": ["choice"],
    "block": [],
    "question": [],
    "measure": [],
    "repeat": [],
    "excluded": [],
    "finished": [],
    "baseline_arm": [],
    "arm_order": [],
    **dict.fromkeys(METRIC_KEYS_BY_COLUMN, ()),
    **{name: [name[0]] for name in POSITION},
}
ARM_COLUMNS = ("arm", "arm_left", "arm_right", "chosen")
MAY_BE_EMPTY = ("subject", "truth", "lesion", "repeat", "excluded", "baseline_arm", "arm_order")
NO_ANSWER = {*MISSING, "n.a", "cannot assess"}
MAX_MAGNITUDE = 1e30
POSITIVE_WORDS = ("1", "1.0", "1,0", "true", "yes", "y", "diseased", "positive", "abnormal")
FALSE_WORDS = ("0", "0.0", "0,0", "false", "no", "n")
NEGATIVE_WORDS = (*FALSE_WORDS, "non-diseased", "negative", "normal", "healthy")
ANSWER_COLUMNS = {name: ALIASES[name] for name in ALIASES if name not in ("weight", *POSITION)}
TRUTH_COLUMNS = {
    name: ALIASES[name] for name in ("case", "subject", "truth", "lesion", "weight", *POSITION)
}


def build_frame(table: InputTable) -> pd.DataFrame:
    """Return `table` as a data frame, indexed from 0, with each label's most frequent spelling."""
    frame = pd.DataFrame(index=range(len(table.row_numbers)))
    arms = choose_spellings(
        chain.from_iterable(table.columns.get(name, ()) for name in ARM_COLUMNS)
    )
    for name, cells in table.columns.items():
        if name in ("score", "value", "weight", *METRIC_KEYS_BY_COLUMN, *POSITION):
            frame[name] = _parse_number_column(table, name)
        else:
            spellings = arms if name in ARM_COLUMNS else choose_spellings(cells)
            if name in MAY_BE_EMPTY:  # R writes an empty column back as NA
                spellings |= {cell: "" for cell in spellings if cell.casefold() in MISSING}
            codes, labels = pd.factorize(np.array(cells, dtype=object))
            frame[name] = pd.Categorical([spellings[label] for label in labels])[codes]
    return frame


def _parse_number_column(table: InputTable, name: str) -> np.ndarray:
    cells = table.columns[name]
    if unanswered := {cell for cell in set(cells) if cell.casefold() in NO_ANSWER}:
        cells[:] = ["" if cell in unanswered else cell for cell in cells]
    values = np.array(table.parse_column(name))
    if len(oversized := np.flatnonzero(np.abs(values) > MAX_MAGNITUDE)):
        raise table.create_row_error(
            oversized[0], f"the {name} {values[oversized[0]]:g} is too large to be real"
        )
    return values


def sort_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort `rows` by their key columns, so that even rounding errors ignore the file's order."""
    keys = ("reader", "case", "lesion", "arm", "arm_left", "arm_right", "repeat")
    return rows.sort_values([key for key in keys if key in rows])


def fold_labels(labels: pd.Series) -> pd.Series:
    """Return `labels` normalised for comparison by `fold`."""
    return labels.map(fold).astype(object)


def reject_rows(
    table: InputTable, rows: pd.DataFrame, is_invalid: pd.Series | np.ndarray, problem: str
) -> None:
    """Raise `InputError` for the first of `rows` where `is_invalid` is true.

    `problem` is a format string that may name that row's cells, as in “{arm}”.
    """
    if is_invalid.any():
        index = rows.index[np.argmax(is_invalid)]
        cells = {name: cells[index][:40] for name, cells in table.columns.items()}
        raise table.create_row_error(index, problem.format_map(cells))


def require_values(table: InputTable, rows: pd.DataFrame, *names: str) -> None:
    """Raise `InputError` for the first empty cell in any of the columns `names`."""
    for name in names:
        reject_rows(table, rows, rows[name] == "", f"the {name} is empty")


def reject_duplicates(
    table: InputTable, rows: pd.DataFrame, names: Sequence[str], advice: str
) -> None:
    """Raise `InputError`, ending in `advice`, if two rows are equal in the columns `names`."""
    keys = [name for name in names if name in rows]
    if (is_duplicate := rows.duplicated(keys)).any():
        index = rows.index[is_duplicate.argmax()]
        earlier = rows.index[(rows[keys] == rows.loc[index, keys]).all(axis=1).argmax()]
        key_description = ", ".join(
            f"{key} “{rows.loc[index, key]}”" for key in keys if key != "repeat"
        )
        raise table.create_row_error(
            index, f"row {table.row_numbers[earlier]} already has {key_description}. {advice}"
        )


def parse_flags(
    table: InputTable, rows: pd.DataFrame, name: str, *, blank_is_no: bool = False
) -> pd.Series:
    """Return the column `name` as booleans, or raise `InputError` for an unknown word."""
    words = fold_labels(rows[name])
    known = words.isin([*POSITIVE_WORDS, *NEGATIVE_WORDS, *([""] if blank_is_no else [])])
    reject_rows(table, rows, ~known, f"the {name} “{{{name}}}” is neither 1 nor 0")
    return words.isin(POSITIVE_WORDS)


def require_constant_per_case(table: InputTable, rows: pd.DataFrame, name: str) -> None:
    """Raise `InputError` if the column `name` has two values for one case."""
    firsts = rows.groupby("case", observed=True)[name].transform("first")
    reject_rows(
        table, rows, rows[name] != firsts, f"case “{{case}}” has another {name} in a row above"
    )
