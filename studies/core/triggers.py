"""The database triggers that make the tables of `AppendOnly` models append-only.

They are created after each `migrate`, not by a migration, because SQLite drops a table's triggers
when a migration rebuilds the table. A refused statement raises `IntegrityError`.
"""

from typing import Any

from django.apps import apps
from django.db import connections

from studies.core.models import AppendOnly, DeletionPermit

_CREATE_STATEMENTS = {
    "sqlite": [
        """CREATE TRIGGER IF NOT EXISTS {table}_append_only BEFORE UPDATE ON {table}
        BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END""",
        """CREATE TRIGGER IF NOT EXISTS {table}_no_delete BEFORE DELETE ON {table}
        WHEN NOT EXISTS (SELECT 1 FROM {permits})
        BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END""",
    ],
    "postgresql": [
        """CREATE OR REPLACE FUNCTION {table}_refuse() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN
            IF TG_OP = 'DELETE' AND EXISTS (SELECT 1 FROM {permits}) THEN RETURN OLD; END IF;
            RAISE integrity_constraint_violation USING MESSAGE = '{table} is append-only';
        END $$""",
        """CREATE OR REPLACE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE ON {table}
        FOR EACH ROW EXECUTE FUNCTION {table}_refuse()""",
        """CREATE OR REPLACE TRIGGER {table}_no_truncate BEFORE TRUNCATE ON {table}
        FOR EACH STATEMENT EXECUTE FUNCTION {table}_refuse()""",
    ],
}
_ALLOW_FLUSH_STATEMENTS = {
    "sqlite": ["DROP TRIGGER IF EXISTS {table}_no_delete"],
    "postgresql": ["DROP TRIGGER IF EXISTS {table}_no_truncate ON {table}"],
}


def create_append_only_triggers(using: str, **_: Any) -> None:
    """Create the triggers in the database `using`. This is a `post_migrate` receiver."""
    _execute_for_each_table(using, _CREATE_STATEMENTS)


def drop_flush_triggers(using: str) -> None:
    """Drop the triggers that stop Django's `flush` in the database `using`."""
    _execute_for_each_table(using, _ALLOW_FLUSH_STATEMENTS)


def _execute_for_each_table(using: str, statements_by_vendor: dict[str, list[str]]) -> None:
    connection, permits = connections[using], DeletionPermit._meta.db_table
    existing_tables = connection.introspection.table_names()
    if permits not in existing_tables:  # migrated only part of the way
        return
    tables = [model._meta.db_table for model in apps.get_models() if issubclass(model, AppendOnly)]
    with connection.cursor() as cursor:
        for table in sorted(set(tables) & set(existing_tables)):
            for statement in statements_by_vendor[connection.vendor]:
                cursor.execute(statement.format(table=table, permits=permits))
