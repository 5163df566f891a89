"""The stored responses of a phase as data frames: one row for each scheduled answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from django.db import connection
from django.db.models import F, QuerySet, TextField
from django.db.models.functions import Cast
from pydantic_core import from_json

from studies.design.models import Phase, Presentation
from studies.design.protocol import Block
from studies.design.question_types.base import Question
from studies.results.exclusions import list_excluded_readers
from studies.results.inputs import ResultInputs
from studies.results.versions import load_inputs

NOT_READ, CANNOT_ASSESS, LEFT_BLANK = "not read", "cannot assess", "left blank"
PRACTICE, WITHDRAWN, EXCLUDED_READER = "practice", "withdrawn case", "excluded reader"
SCREEN_KEY_COLUMNS = ["reader", "sitting", "position"]


@dataclass(frozen=True)
class QuestionAnswers:
    """One question, with the latest revision of each answer that was scheduled for it."""

    block: Block
    question: Question
    rows: pd.DataFrame
    inputs: ResultInputs

    @property
    def analysed_rows(self) -> pd.DataFrame:
        return self.rows[self.rows["excluded"] == ""]


def load_answers(
    phase: Phase, inputs: ResultInputs | None = None, *, with_times: bool = False
) -> list[QuestionAnswers]:
    """Return the answers to each question under `inputs`, by default the latest version's."""
    inputs = inputs or load_inputs(phase)
    stored, stimuli = _load_responses(phase, with_times), load_frozen_stimuli(phase, inputs)
    stored["screen"] = stored.groupby(SCREEN_KEY_COLUMNS).ngroup()
    latest = stored.groupby("screen")["revision"].transform("max")
    stored = stored[latest.isna() | (stored["revision"] == latest)]
    screens = _build_screen_frame(
        phase, inputs, stored.drop_duplicates("screen").sort_values("screen"), stimuli
    )
    responses = dict(iter(stored.groupby(["question", "side"])))
    all_answers = []
    for block, question in phase.protocol.iter_questions():
        block_screens = screens[screens["block"] == block.key]
        parts = [
            _build_answer_rows(
                block_screens,
                responses.get((question.key, side), stored.iloc[:0]),
                block,
                question,
                side,
            )
            for side in question.list_sides(block)
        ]
        rows = pd.concat(parts).sort_index(kind="stable").reset_index()
        all_answers.append(QuestionAnswers(block, question, rows, inputs))
    return all_answers


def load_frozen_stimuli(phase: Phase, inputs: ResultInputs) -> pd.DataFrame:
    """Return the block, arm, case and subject of each frozen stimulus, indexed by its id."""
    columns = ["key", "block", "arm", "stimulus_id", "case_id", "case", "subject"]
    rows = [
        (*row, case_id, inputs.cases[case_id].label, inputs.cases[case_id].subject_name)
        for *row, case_id in phase.stimuli.values_list(
            _cast_to_text("pk"), "block", "arm", "stimulus", "case"
        )
    ]
    return pd.DataFrame(rows, columns=columns).set_index("key")


def _cast_to_text(field: str) -> Cast:
    return Cast(field, TextField())


def _load_responses(phase: Phase, with_times: bool) -> pd.DataFrame:
    """Return every revision of every response, and one row for each screen that has none."""
    answer = ("question", "side", "value", "choice", "text", "cannot_assess")
    fields: dict[str, Any] = {
        "reader": F("reader__number"),
        **{name: F(name) for name in ("sitting", "position", "repeat")},
        "left": _cast_to_text("left"),
        "right": _cast_to_text("right"),
        "revision": F("submissions__revision"),
        **{name: F(f"submissions__responses__{name}") for name in answer},
        "marks": _cast_to_text("submissions__responses__marks"),
    }
    if with_times:
        fields |= {"time": _cast_to_text("submissions__created_at"), "active_ms": F("active_ms")}
    query = Presentation.objects.filter(reader__phase=phase).values_list(*fields.values())
    stored = pd.DataFrame(
        np.concatenate(list(_fetch_row_chunks(query, len(fields)))),
        columns=list(fields),
        dtype=object,
    )
    integer_types = dict.fromkeys(SCREEN_KEY_COLUMNS, int)
    return stored.astype({**integer_types, "repeat": bool, "revision": float, "value": float})


def _fetch_row_chunks(query: QuerySet[Any, Any], column_count: int) -> Iterator[np.ndarray]:
    """Yield raw rows, because Django's value conversion takes longer than the query."""
    yield np.empty((0, column_count), dtype=object)
    with connection.cursor() as cursor:
        cursor.execute(*query.query.sql_with_params())
        while rows := cursor.fetchmany(500):  # small chunks trigger few garbage collections
            yield np.array(rows, dtype=object)


def _build_screen_frame(
    phase: Phase, inputs: ResultInputs, stored: pd.DataFrame, stimuli: pd.DataFrame
) -> pd.DataFrame:
    screens = stored.set_index("screen").filter(
        [*SCREEN_KEY_COLUMNS, "repeat", "revision", "time", "active_ms"]
    )
    left, right = (stimuli.index.get_indexer(stored[side]) for side in ("left", "right"))
    readers = {reader.number: reader.label for reader in phase.readers.all()}
    screens["reader"] = pd.Categorical(screens["reader"], list(readers)).rename_categories(readers)
    practice = [block.key for block in phase.protocol.blocks if block.practice]
    causes = [
        stimuli["block"].isin(practice).to_numpy()[left],
        stimuli["case_id"].isin(inputs.withdrawn_case_ids).to_numpy()[left],
        screens["reader"].isin(list_excluded_readers(inputs.exclusion_ids)),
    ]
    screens["excluded"] = _select_first_cause(causes, [PRACTICE, WITHDRAWN, EXCLUDED_READER])
    for name in ("block", "case", "subject"):
        screens[name] = pd.Categorical(stimuli[name])[left]
    arms = pd.Categorical(stimuli["arm"]).add_categories("")
    screens["arm_left"] = arms[left]
    screens["arm_right"] = arms.take(right, allow_fill=True, fill_value="")
    return screens


def _select_first_cause(causes: list[Any], names: list[str]) -> pd.Categorical:
    """Return, for each row, the name of the first true mask in `causes`, or "" if none is."""
    return pd.Categorical.from_codes(np.select(causes, range(1, len(names) + 1), 0), ["", *names])


def _build_answer_rows(
    screens: pd.DataFrame, responses: pd.DataFrame, block: Block, question: Question, side: str
) -> pd.DataFrame:
    answers = responses.set_index("screen").reindex(screens.index)
    reason = answers["cannot_assess"].fillna("")
    causes = [screens["revision"].isna(), answers["question"].isna(), reason != ""]
    left, right = screens["arm_left"], screens["arm_right"]
    rows = screens.assign(
        side=side,
        arm=left if side == "left" or not block.paired else right if side else "",
        score=answers["value"],
        text=answers["text"].fillna(""),
        marks=answers["marks"].map(from_json, na_action="ignore"),
        missing=_select_first_cause(causes, [NOT_READ, LEFT_BLANK, CANNOT_ASSESS]),
        reason=reason,
    )
    rows = rows.assign(**question.derive_columns(rows, answers))
    return rows if block.paired else rows.drop(columns=["arm_left", "arm_right"])
