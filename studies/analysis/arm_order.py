"""The reference arm of a user's table and the order of its arms, independent of row order."""

from dataclasses import dataclass

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from inference.errors import InputError
from studies.analysis.columns import reject_rows
from studies.statistics.grid import make_natural_key, sort_reference_first
from studies.tables.labels import fold
from studies.tables.read import InputTable, clean_cell

MAX_ARMS = 30
ARM_LIST = TypeAdapter(list[str])


@dataclass(frozen=True)
class ArmOrder:
    arms: list[str]
    """The arms of one question. The others are compared with the first."""
    reference: str | None
    """The first arm if an option or the table states it as the reference, and otherwise None."""
    notes: list[str]


def list_arms(rows: pd.DataFrame) -> list[str]:
    """Return the arms that occur in `rows`, sorted by name."""
    columns = rows.filter(["arm", "arm_left", "arm_right"])
    arms = {str(arm) for _, column in columns.items() for arm in column.unique() if arm}
    if len(arms) > MAX_ARMS:
        raise InputError(f"The table has {len(arms):,} arms; at most {MAX_ARMS} can be compared.")
    return sorted(arms, key=lambda arm: make_natural_key(fold(arm)))


def find_reference(arms: list[str], name: str | None) -> str | None:
    """Return the table's spelling of the arm `name`, or raise `InputError` if `arms` lacks it."""
    if name is None:
        return None
    if arm := _find_arm(arms, name):
        return arm
    raise InputError(f"There is no arm “{name}”. The arms are: {', '.join(arms)}.")


def resolve_arm_order(table: InputTable, rows: pd.DataFrame, reference: str | None) -> ArmOrder:
    """Order the arms of one question's `rows` by the column `arm_order`, and then by name.

    The reference is `reference` if the question has that arm, and otherwise its `baseline_arm`.
    """
    arms, ranks = list_arms(rows), _read_arm_ranks(table, rows)
    arms.sort(key=lambda arm: ranks.get(fold(arm), len(ranks)))
    baseline_name = _read_constant(table, rows, "baseline_arm")
    baseline = _find_arm(arms, baseline_name)
    stated = reference if reference in arms else baseline
    notes = []
    if baseline and stated != baseline:
        notes.append(
            f"The reference is {stated}, as requested; the table’s baseline is {baseline}."
        )
    if stated is None and len(arms) > 1:
        absent = reference or baseline_name
        cause = f"No row has the reference “{absent}”" if absent else "No reference arm was stated"
        notes.append(
            f"{cause}, so there is no one-sided verdict such as non-inferiority, and differences "
            f"are taken from {arms[0]}. State a reference with --reference ARM, or in a column "
            "named “baseline_arm”."
        )
    return ArmOrder(sort_reference_first(arms, stated), stated, notes)


def _find_arm(arms: list[str], name: str) -> str | None:
    return next((arm for arm in arms if name and fold(arm) == fold(name)), None)


def _read_constant(table: InputTable, rows: pd.DataFrame, column: str) -> str:
    """Return the one value of `column` in `rows`, ignoring empty cells; "" if there is none."""
    if column not in rows or (filled := rows[column] != "").sum() == 0:
        return ""
    index = filled.idxmax()
    value = rows.loc[index, column]
    problem = (
        f"the {column} “{{{column}}}” differs from that of row {table.row_numbers[index]}, "
        "which belongs to the same block and question"
    )
    reject_rows(table, rows, filled & (rows[column] != value), problem)
    return str(value)


def _read_arm_ranks(table: InputTable, rows: pd.DataFrame) -> dict[str, int]:
    """Return the index of each arm in the column `arm_order`, by its folded name."""
    text = _read_constant(table, rows, "arm_order")
    try:
        names = ARM_LIST.validate_json(text or "[]")
    except ValidationError:
        raise table.create_row_error(
            rows.index[(rows["arm_order"] == text).argmax()],
            f'the arm_order “{text[:40]}” is not a JSON list of arms, such as ["standard", "vhc"]',
        ) from None
    folded_names = dict.fromkeys(fold(clean_cell(name)) for name in names)
    return {name: index for index, name in enumerate(folded_names)}
