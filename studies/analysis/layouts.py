"""Recognises a table of scores, choices, measurements or marks, and validates its rows."""

import numpy as np
import pandas as pd

from inference.errors import InputError
from studies.analysis import columns
from studies.analysis.columns import (
    fold_labels,
    parse_flags,
    reject_duplicates,
    reject_rows,
    require_values,
)
from studies.statistics.choices import TIE
from studies.tables.numbers import MISSING
from studies.tables.read import HeaderNotFoundError, InputTable, read_table

LAYOUTS = {
    "scores": ("reader", "case", "arm", "score"),
    "forced choices": ("reader", "case", "arm_left", "arm_right", "chosen"),
    "measurements": ("case", "arm", "value"),
}
TIE_WORDS = (TIE, "equal", "same", "both", "neither", "no preference", "no difference")
DUPLICATE_ADVICE = "Keep one of them, or mark a second reading with 1 in a column named “repeat”"


def read_answers(source: bytes | str) -> tuple[InputTable, pd.DataFrame]:
    """Return the table and its data frame, for the first of `LAYOUTS` whose columns it has.

    Raise `InputError`, which names the closest layout's missing columns, if none matches.
    """
    closest = []
    for layout, required in LAYOUTS.items():
        try:
            table = read_table(source, columns.ANSWER_COLUMNS, required=required)
        except HeaderNotFoundError as error:
            closest.append(
                (len(error.missing_columns) / len(required), layout, error.missing_columns)
            )
        else:
            return table, _validate_subjects(table, _drop_placeholders(columns.build_frame(table)))
    share, layout, missing_columns = min(closest)
    known = "; ".join(
        f"{name} need {', '.join(column_names)}" for name, column_names in LAYOUTS.items()
    )
    if share > 0.5:
        raise InputError(f"No header row was found: {known}.")
    listed = " and ".join(f"“{name}”" for name in missing_columns)
    raise InputError(f"The table looks like {layout}, but has no column {listed} ({known}).")


def _drop_placeholders(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop rows without case and answer, which an open study exports for its unread screens."""
    cells = frame.filter(["case", "score", "chosen", "value"])
    blank = cells.isna() | cells.isin(["", "NA"])
    return frame[~blank.all(axis=1)]


def _validate_subjects(table: InputTable, frame: pd.DataFrame) -> pd.DataFrame:
    require_values(table, frame, "case")
    if "subject" in frame and (frame["subject"] == "").all():
        return frame.drop(columns="subject")
    if "subject" in frame:
        require_values(table, frame, "subject")
        columns.require_constant_per_case(table, frame, "subject")
    return frame


def _parse_repeats(table: InputTable, rows: pd.DataFrame) -> pd.DataFrame:
    if "repeat" not in rows:
        return rows
    rows = rows.assign(repeat=parse_flags(table, rows, "repeat", blank_is_no=True))
    reject_rows(
        table, rows, np.array([rows["repeat"].all()]), "this is a repeat, and so is every row"
    )
    return rows


def validate_scores(
    table: InputTable, rows: pd.DataFrame, scale: tuple[int, int] | None
) -> pd.DataFrame:
    """Return `rows` with `repeat` and `truth` as booleans, or raise `InputError` if invalid."""
    require_values(table, rows, "reader", "arm")
    _check_scale(table, rows, scale)
    rows = _parse_repeats(table, rows)
    reject_duplicates(
        table, rows, ["reader", "case", "arm", "arm_left", "arm_right", "repeat"], DUPLICATE_ADVICE
    )
    if "truth" in rows and (rows["truth"] == "").all():
        return rows.drop(columns="truth")
    return _parse_truth(table, rows) if "truth" in rows else rows


def _check_scale(table: InputTable, rows: pd.DataFrame, scale: tuple[int, int] | None) -> None:
    if scale:
        outside = (rows["score"] < scale[0]) | (rows["score"] > scale[1])
        problem = f"the score {{score}} is outside the scale {scale[0]}-{scale[1]}"
        reject_rows(table, rows, outside, problem)


def _parse_truth(table: InputTable, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(truth=parse_flags(table, rows, "truth"))
    columns.require_constant_per_case(table, rows, "truth")
    return rows


def validate_choices(table: InputTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with `chosen` as an arm, `TIE` or None, or raise `InputError` if invalid."""
    require_values(table, rows, "reader", "arm_left", "arm_right")
    left, right, chosen = (rows[name].astype(object) for name in LAYOUTS["forced choices"][2:])
    reject_rows(table, rows, left == right, "“{arm_left}” is on both sides")
    reject_rows(table, rows, (left == TIE) | (right == TIE), f"an arm cannot be named “{TIE}”")
    word, named = fold_labels(rows["chosen"]), (chosen == left) | (chosen == right)
    sides = [word == "left", word == "right", word.isin(TIE_WORDS)]
    known = named | np.any(sides, axis=0) | word.isin(columns.NO_ANSWER)
    problem = "the choice “{chosen}” is not “{arm_left}”, “{arm_right}” or “tie”"
    reject_rows(table, rows, ~known, problem)
    picked = np.select([named, *sides], [chosen, left, right, TIE], np.array(None))
    rows = _parse_repeats(table, rows.assign(chosen=picked))
    reject_duplicates(
        table, rows, ["reader", "case", "arm_left", "arm_right", "repeat"], DUPLICATE_ADVICE
    )
    return rows


def validate_measurements(table: InputTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows`, or raise `InputError` for an empty arm or a duplicate measurement."""
    require_values(table, rows, "arm")
    advice = "Tell them apart in a column named “lesion” or “measure”"
    reject_duplicates(table, rows, ["case", "lesion", "arm"], advice)
    return rows


def read_truth(source: bytes | str) -> pd.DataFrame:
    """Return a truth table with one row for each lesion, and one for each case without lesions."""
    try:
        table = read_table(source, columns.TRUTH_COLUMNS, required=("case", "truth"))
        rows = _parse_truth(table, _validate_subjects(table, columns.build_frame(table)))
        rows = rows.assign(lesion=_normalize_lesions(rows), weight=rows.get("weight", np.nan))
        reject_duplicates(table, rows, ["case", "lesion"], "List each lesion once")
        healthy = ~rows["truth"] & (rows["lesion"] != "")
        reject_rows(table, rows, healthy, "case “{case}” has a lesion, but its truth is 0")
        unnamed = (rows["lesion"] == "") & rows.duplicated("case", keep=False)
        reject_rows(table, rows, unnamed, "case “{case}” has several rows, so each needs a lesion")
        weights, cases = rows["weight"].where(rows["truth"]), rows["case"]
        has_weights = weights.notna().groupby(cases, observed=True).transform("any")
        reject_rows(
            table,
            rows,
            has_weights & ~(weights > 0),
            "each lesion of “{case}” needs a weight above 0",
        )
    except InputError as error:
        raise InputError(f"In the truth file: {error}") from None
    return columns.sort_rows(rows)


def _normalize_lesions(rows: pd.DataFrame) -> pd.Series:
    """Return the lesion names in lower case; "" for no lesion, which other programs write as 0."""
    if "lesion" not in rows:
        return pd.Series("", rows.index, dtype=object)
    names = fold_labels(rows["lesion"])
    return names.mask(names.isin([*MISSING, "0"]), "")


def join_truth(table: InputTable, rows: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with each case's spelling, truth and subject taken from `truth`."""
    cases = truth.drop_duplicates("case")
    case_indices = pd.Index(fold_labels(cases["case"])).get_indexer(fold_labels(rows["case"]))
    reject_rows(table, rows, case_indices < 0, "case “{case}” is not in the truth file")
    truth_columns = [name for name in ("case", "truth", "subject") if name in cases]
    if "truth" in rows:
        differs = rows["truth"].to_numpy() != cases["truth"].to_numpy()[case_indices]
        reject_rows(
            table, rows, differs, "the truth of case “{case}” differs from the truth file’s"
        )
    return rows.assign(**{name: cases[name].to_numpy()[case_indices] for name in truth_columns})


def validate_marks(
    table: InputTable, rows: pd.DataFrame, truth: pd.DataFrame, scale: tuple[int, int] | None
) -> pd.DataFrame:
    """Return the marks in `rows` joined to `truth`, or raise `InputError` if one is invalid."""
    require_values(table, rows, "reader", "arm")
    _check_scale(table, rows, scale)
    if len(unnamed := truth[truth["truth"] & (truth["lesion"] == "")]):
        raise InputError(f"The truth file names no lesion for case “{unnamed['case'].iloc[0]}”.")
    rows = join_truth(table, rows.drop(columns="truth", errors="ignore"), truth)
    rows = rows.assign(lesion=_normalize_lesions(rows))
    keys = ["case", "lesion"]
    known = pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(truth[keys]))
    problem = "lesion “{lesion}” of case “{case}” is not in the truth file"
    reject_rows(table, rows, (rows["lesion"] != "") & ~known, problem)
    return rows
