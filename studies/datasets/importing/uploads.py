"""Stores uploads until a worker has imported them, and then deletes them.

An upload is one archive or file, sent whole or in numbered parts. It is kept in the file store,
because the worker may be on another machine.
"""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from math import ceil
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from django.core.files.base import ContentFile, File
from django.core.files.storage import default_storage
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from inference.errors import InputError
from inference.volumes import limits
from studies.core.models import Job
from studies.datasets.importing.options import ImportOptions
from studies.datasets.models import Dataset, Import
from studies.datasets.store import normalize_arm_name

PART_BYTES = 16 << 20
UPLOAD_RETENTION = timedelta(hours=24)
_SINGLE_PART_NAME = "whole"
UPLOAD_EXPIRED_MESSAGE = (
    "The uploaded files are no longer kept. Upload them again: nothing will be doubled."
)


def check_upload_size(size_bytes: int) -> None:
    """Raise `InputError` if `size_bytes` exceeds the upload limit."""
    if size_bytes > limits.MAX_UPLOAD_BYTES:
        raise InputError(
            f"The upload is {size_bytes / limits.GIGABYTE:.1f} GB; the limit is "
            f"{limits.MAX_UPLOAD_BYTES // limits.GIGABYTE} GB. Import it in parts."
        )


def create_upload(dataset: Dataset, name: str, size_bytes: int, options: ImportOptions) -> Import:
    """Return a new import that awaits `size_bytes` of the file `name`."""
    check_upload_size(size_bytes)
    options.arm = options.arm and normalize_arm_name(options.arm)
    if options.case and not dataset.cases.filter(pk=options.case).exists():
        raise InputError("That case is not in this dataset.")
    file_import = Import.objects.create(
        dataset=dataset, size_bytes=size_bytes, options=options.model_dump(mode="json")
    )
    write_metadata(file_import, "name", name)
    return file_import


def upload_file(dataset: Dataset, file: File, options: ImportOptions) -> Import:
    """Return a new import whose upload is the complete `file`."""
    file_import = create_upload(dataset, file.name or "", file.size, options)
    default_storage.save(_get_storage_path(file_import, _SINGLE_PART_NAME), file)
    return file_import


def count_parts(file_import: Import) -> int:
    """Return the number of parts of `PART_BYTES` that the upload needs."""
    return ceil(file_import.size_bytes / PART_BYTES)


def save_part(file_import: Import, index: int, stream: HttpRequest) -> None:
    """Store part `index` from `stream`, replacing any earlier copy of it."""
    if file_import.state != Import.State.UPLOADING or index >= count_parts(file_import):
        raise InputError(
            f"The upload does not accept part {index}: it has {count_parts(file_import)} parts, "
            f"numbered from 0, and its state is '{file_import.state}'."
        )
    size = min(PART_BYTES, file_import.size_bytes - index * PART_BYTES)
    content = stream.read(size)
    if len(content) != size:
        raise InputError(f"Part {index} must have {size} bytes.")
    _save_file(file_import, str(index), content)


def check_complete(file_import: Import) -> None:
    """Raise `InputError` if any part of the upload is missing."""
    if not all(map(default_storage.exists, _list_part_paths(file_import))):
        raise InputError("Parts of the upload are missing. Upload it again.")


def write_metadata(file_import: Import, name: str, value: Any) -> None:
    """Store `value` as JSON with the upload. It may identify, so it stays out of the database."""
    _save_file(file_import, f"{name}.json", json.dumps(value).encode())


def read_metadata(file_import: Import, name: str) -> Any:
    """Return the value stored as `name`, or raise `InputError` if the upload has expired."""
    if not default_storage.exists(_get_storage_path(file_import, f"{name}.json")):
        raise InputError(UPLOAD_EXPIRED_MESSAGE)
    with default_storage.open(_get_storage_path(file_import, f"{name}.json")) as file:
        return json.load(file)


@contextmanager
def create_scratch_directory(file_import: Import) -> Iterator[Path]:
    """Yield an empty directory, named by the import so that a retry clears an earlier one."""
    directory = Path(gettempdir(), f"readroom-{file_import.pk}")
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(mode=0o700)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def assemble_upload(file_import: Import, scratch_directory: Path) -> Path:
    """Join the parts into one file under `scratch_directory`, and return its path."""
    name = re.sub(r"[^\w. -]", "_", read_metadata(file_import, "name"))[-60:].lstrip(". ")
    target = scratch_directory / "upload" / (name or "upload")
    target.parent.mkdir()
    if len(parts := _list_part_paths(file_import)) == 1:
        with suppress(NotImplementedError, OSError):  # remote storage has no local path
            target.symlink_to(Path(default_storage.path(parts[0])).resolve(strict=True))
            return target
    with target.open("wb") as output:
        for path in parts:
            with default_storage.open(path) as part:
                shutil.copyfileobj(part, output, 1 << 20)
    return target


def remove_upload(file_import: Import) -> None:
    """Delete the parts and metadata of the upload from the file store."""
    directory = _get_storage_path(file_import, "")
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(directory)[1]:
            default_storage.delete(directory + name)
        default_storage.delete(directory)


@transaction.atomic
def discard_import(file_import: Import) -> None:
    """Delete the import and its upload, or raise `InputError` if its job is active."""
    if file_import.job and file_import.job.is_active:
        raise InputError("This import is running. Cancel its job first.")
    remove_upload(file_import)
    file_import.delete()


def expire_uploads() -> None:
    """Delete the uploads of failed or cancelled jobs, and those past `UPLOAD_RETENTION`."""
    unfinished = Import.objects.exclude(state=Import.State.FINISHED)
    unfinished = unfinished.exclude(job__state__in=Job.ACTIVE)
    stopped = unfinished.filter(
        job__state__in=[Job.State.CANCELLED, Job.State.FAILED], size_bytes__gt=0
    )
    for file_import in stopped | unfinished.filter(
        created_at__lt=timezone.now() - UPLOAD_RETENTION
    ):
        close_import(file_import)


def close_import(file_import: Import) -> None:
    """Delete the upload, and mark the import as finished."""
    remove_upload(file_import)
    Import.objects.filter(pk=file_import.pk).update(state=Import.State.FINISHED)


def _get_storage_path(file_import: Import, name: str) -> str:
    return f"uploads/{file_import.pk}/{name}"


def _list_part_paths(file_import: Import) -> list[str]:
    if default_storage.exists(single_path := _get_storage_path(file_import, _SINGLE_PART_NAME)):
        return [single_path]
    return [_get_storage_path(file_import, str(index)) for index in range(count_parts(file_import))]


def _save_file(file_import: Import, name: str, content: bytes) -> None:
    default_storage.delete(_get_storage_path(file_import, name))
    default_storage.save(_get_storage_path(file_import, name), ContentFile(content))
