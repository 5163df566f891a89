"""Restores a backup archive.

Django has no public API that returns the models of a past migration state, so this module uses
`MigrationExecutor`. Django's minor version is pinned, and tests/upgrade/ covers the calls.
"""

import json
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from django.apps import apps
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from pydantic import ValidationError

from inference.errors import InputError
from studies.core.audit import log_site_event
from studies.core.backups import layout
from studies.core.models import User


def restore_backup(
    source: Path, adopt_key: Callable[[str], None], report_progress: Callable[[int, int], None]
) -> None:
    """Restore the archive `source` into a site that has no account yet.

    Rows are inserted under the schema of the backup, and then migrated. `adopt_key` is called with
    the secret key of the backup before any data is written.
    """
    if User.objects.exists():
        raise InputError("This site is in use. Restore into an empty home and an empty database.")
    try:
        with ZipFile(source) as archive:
            manifest = layout.BackupManifest.model_validate_json(
                archive.read(layout.MANIFEST_MEMBER)
            )
            if set(manifest.migrations) - MigrationLoader(connection).graph.nodes.keys():
                raise InputError(f"The backup is from Readroom {manifest.version}. Upgrade first.")
            adopt_key(archive.read(layout.SECRET_KEY_MEMBER).decode())
            _restore_files(archive, report_progress)
            _restore_rows(archive, manifest)
    except (BadZipFile, KeyError, ValidationError, zlib.error) as error:
        raise InputError(f"{source} is damaged, or is not a Readroom backup.") from error
    finally:
        call_command("migrate", verbosity=0, skip_checks=True)
    log_site_event(None, "restored backup")


def _restore_files(archive: ZipFile, report_progress: Callable[[int, int], None]) -> None:
    members = [name for name in archive.namelist() if name.startswith(layout.FILES_PREFIX)]
    for done, member in enumerate(members):
        report_progress(done, len(members))
        name = member.removeprefix(layout.FILES_PREFIX)
        default_storage.delete(name)  # a leftover of an interrupted restore
        with archive.open(member) as content:
            default_storage.save(name, File(content))


def _drop_tables() -> None:
    """Return to the state before the first migration. Data migrations need not be reversible."""
    app_labels = layout.get_app_labels()
    with connection.schema_editor() as editor:
        for label in app_labels:
            for model in apps.get_app_config(label).get_models():
                editor.delete_model(model)
        MigrationRecorder(connection).migration_qs.filter(app__in=app_labels).delete()


def _restore_rows(archive: ZipFile, manifest: layout.BackupManifest) -> None:
    _drop_tables()
    state = MigrationExecutor(connection).migrate(manifest.migrations)
    tables = layout.get_stored_models(state.apps)
    with transaction.atomic(), connection.cursor() as cursor:  # foreign keys are deferred
        for model in tables:
            _restore_table(archive, model)
            if model._base_manager.count() != manifest.rows[model._meta.label]:
                raise InputError(f"The backup lacks rows of {model._meta.label}.")
        for statement in connection.ops.sequence_reset_sql(no_style(), tables):
            cursor.execute(statement)


def _restore_table(archive: ZipFile, model: Any) -> None:
    """Insert rows with plain SQL: `bulk_create` spends most of its time on model instances."""
    database, quote = connections["default"], connection.ops.quote_name
    with archive.open(layout.get_table_member(model)) as table, database.cursor() as cursor:
        fields = [model._meta.get_field(name) for name in json.loads(next(table))]
        columns = ", ".join(quote(field.column) for field in fields)
        placeholders = ", ".join(["%s"] * len(fields))
        insert = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({placeholders})"

        def parse_row(line: bytes) -> list[Any]:
            row = zip(fields, json.loads(line), strict=True)
            return [
                field.get_db_prep_save(field.to_python(value), database) for field, value in row
            ]

        while lines := list(islice(table, layout.BATCH_SIZE)):
            cursor.executemany(insert, list(map(parse_row, lines)))
