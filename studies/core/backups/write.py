"""Writes a backup archive."""

import json
import os
import shutil
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.apps import apps
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader

from inference.errors import InputError
from studies.core.accounts import needs_setup
from studies.core.audit import log_site_event
from studies.core.backups import layout
from studies.core.removal_watchdog import remove_on_exit


def write_backup(target: Path, report_progress: Callable[[int, int], None]) -> None:
    """Write a backup to the new file `target`, atomically and readable only by its owner."""
    if target.exists():
        raise InputError(f"{target} exists. A backup is never overwritten.")
    if not target.parent.is_dir():
        raise InputError(f"The directory {target.parent} does not exist.")
    if needs_setup():
        raise InputError("This site is empty. Are READROOM_HOME and DATABASE_URL the site's?")
    with (
        TemporaryDirectory(dir=target.parent, prefix=".backup-") as temp_directory,
        remove_on_exit(temp_directory),
    ):
        temp_path = Path(temp_directory, target.name)
        temp_path.touch(mode=0o600)
        with temp_path.open("wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                missing = _write_files(archive, _write_database(archive), report_progress)
            file.flush()
            os.fsync(file.fileno())
        temp_path.rename(target)
    log_site_event(None, "made backup", missing_files=len(missing))
    if missing:
        raise InputError(
            f"{target} was written, but stored files are missing ({len(missing)}, such as "
            f"{missing[0]}). If they were deleted just now, back up again."
        )


def _write_database(archive: ZipFile) -> set[str]:
    """Write the tables, key and manifest. Return the names of the files that rows refer to."""
    files: set[str] = set()
    with _open_snapshot():
        rows = {
            model._meta.label: _write_table(archive, model, files)
            for model in layout.get_stored_models(apps)
        }
    latest = MigrationLoader(connection).graph.leaf_nodes()
    manifest = layout.BackupManifest(
        version=version("readroom"),
        migrations=[node for node in latest if node[0] in layout.get_app_labels()],
        rows=rows,
    )
    archive.writestr(layout.SECRET_KEY_MEMBER, settings.SECRET_KEY)
    archive.writestr(layout.MANIFEST_MEMBER, manifest.model_dump_json(indent=2))
    return files


@contextmanager
def _open_snapshot() -> Iterator[None]:
    """Read from one snapshot of the database. On SQLite, `atomic` would block writers."""
    begin = {"sqlite": "BEGIN DEFERRED", "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ"}
    with connection.cursor() as cursor:
        cursor.execute(begin[connection.vendor])
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _write_table(archive: ZipFile, model: Any, files: set[str]) -> int:
    """Write a line of column names and a line per row, and return the row count.

    Names of stored files are added to `files`. Django's `dumpdata` would drop microseconds.
    """
    fields = model._meta.concrete_fields
    names = [field.attname for field in fields]
    file_columns = [
        index for index, field in enumerate(fields) if isinstance(field, models.FileField)
    ]
    rows = model._base_manager.order_by().values_list(*names).iterator(layout.BATCH_SIZE)
    encode, row_count = json.JSONEncoder(default=_serialize_value).encode, 0
    with archive.open(layout.get_table_member(model), "w", force_zip64=True) as table:
        table.write(f"{encode(names)}\n".encode())
        while batch := list(islice(rows, layout.BATCH_SIZE)):
            table.write("".join(f"{encode(row)}\n" for row in batch).encode())
            files.update(row[index] for index in file_columns for row in batch if row[index])
            row_count += len(batch)
    return row_count


def _serialize_value(value: object) -> str:
    """Return `value` as text that its field's `to_python` parses."""
    return b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _write_files(
    archive: ZipFile, names: set[str], report_progress: Callable[[int, int], None]
) -> list[str]:
    """Write the files `names`, and return those that are missing.

    They are not compressed, which is slow and gains little on images.
    """
    missing = []
    for done, name in enumerate(sorted(names)):
        report_progress(done, len(names))
        try:
            with (
                default_storage.open(name) as source,
                archive.open(ZipInfo(layout.FILES_PREFIX + name), "w", force_zip64=True) as member,
            ):
                shutil.copyfileobj(source, member, 2**20)
        except FileNotFoundError:
            missing.append(name)
    return missing
