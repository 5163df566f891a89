"""Stores one screen's answers in one transaction, which on PostgreSQL is one round trip.

The ORM needs five, and with hundreds of readers each of them waits to reacquire the GIL.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from django.db import connection, transaction
from django.db.models import Model

from studies.reading.models import Response, Submission

Statement = tuple[str, list[Any]]


def _list_fields(model: type[Model], *excluded: str) -> list[Any]:
    return [field for field in model._meta.concrete_fields if field.name not in excluded]


def _join_columns(fields: list[Any]) -> str:
    return ", ".join(field.column for field in fields)


SUBMISSION_FIELDS = _list_fields(Submission, "id")
RESPONSE_FIELDS = _list_fields(Response, "id", "submission")
INSERT_SUBMISSION_SQL = f"""
    INSERT INTO reading_submission ({_join_columns(SUBMISSION_FIELDS)})
    VALUES ({", ".join(["%s"] * len(SUBMISSION_FIELDS))})"""
INSERT_RESPONSE_SQL = f"""
    INSERT INTO reading_response ({_join_columns(RESPONSE_FIELDS)}, submission_id)
    VALUES ({", ".join(["%s"] * len(RESPONSE_FIELDS))},
        (SELECT id FROM reading_submission WHERE presentation_id = %s AND revision = %s))"""
COMPLETE_PRESENTATION_SQL = """
    UPDATE design_presentation
    SET active_ms = active_ms + %s, completed_at = COALESCE(completed_at, %s) WHERE id = %s"""


def store_submission(submission: Submission, responses: Sequence[Response]) -> None:
    """Insert `submission` and `responses`, and mark the presentation as completed.

    It takes no lock: of two concurrent calls for one revision, one raises `IntegrityError`.
    """
    values = _get_db_values(submission, SUBMISSION_FIELDS)
    submission_key = [values["presentation"], values["revision"]]
    completion = [values["active_ms"], values["created_at"], values["presentation"]]
    _execute_atomically(
        (INSERT_SUBMISSION_SQL, [*values.values()]),
        *(
            (INSERT_RESPONSE_SQL, [*_get_db_values(row, RESPONSE_FIELDS).values(), *submission_key])
            for row in responses
        ),
        (COMPLETE_PRESENTATION_SQL, completion),
    )


def _get_db_values(row: Model, fields: list[Any]) -> dict[str, Any]:
    return {
        field.name: field.get_db_prep_save(getattr(row, field.attname), connection)
        for field in fields
    }


def _execute_atomically(*statements: Statement) -> None:
    # PostgreSQL runs the statements of one simple query as one transaction ("Multiple Statements
    # in a Simple Query" in its protocol), and Django binds parameters in the client.
    is_one_message = connection.vendor == "postgresql" and not connection.in_atomic_block
    if is_one_message:
        texts, values = zip(*statements, strict=True)
        statements = ((";".join(texts), [value for parameters in values for value in parameters]),)
    with nullcontext() if is_one_message else transaction.atomic(), connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(*statement)
