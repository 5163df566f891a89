"""Starts and runs the background import of an upload, or of series from a DICOMweb server."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from django.db import transaction

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_job
from studies.core.models import User
from studies.datasets.dicomweb import download_series, get_server
from studies.datasets.importing import uploads
from studies.datasets.importing.options import ImportOptions, summarize_outcomes
from studies.datasets.models import Dataset, DicomServer, Import
from studies.datasets.store import normalize_arm_name


def start_import(file_import: Import, user: User, *, check_first: bool = True) -> None:
    """Start the job that reads a complete upload.

    With `check_first`, an import of external arms stops at a preview until `confirm_import`.
    """
    uploads.check_complete(file_import)
    _start_import_job(file_import, user, Import.State.UPLOADING, check_first=check_first)


def confirm_import(file_import: Import, user: User, arm_names: Sequence[str] = ()) -> None:
    """Resume an import that stopped at its preview. `arm_names`, if given, renames its arms."""
    names = [normalize_arm_name(name) for name in arm_names]
    if names and file_import.state == Import.State.PREVIEW:
        count = len(uploads.read_metadata(file_import, "preview")["arms"])
        if len({name.casefold() for name in names}) != count or len(names) != count:
            raise InputError(f"Give each of the {count} arms a name of its own.")
    file_import.options["arm_names"] = names
    _start_import_job(file_import, user, Import.State.PREVIEW, check_first=False)


def start_pull(
    dataset: Dataset,
    user: User,
    server: DicomServer,
    series: Sequence[Sequence[str]],
    arm: str = "",
) -> Import:
    """Start an import of `series`, a list of (study UID, series UID), from `server`."""
    if not series:
        raise InputError("Choose at least one series.")
    file_import = uploads.create_upload(dataset, "", 0, ImportOptions(arm=arm))
    uploads.write_metadata(file_import, "series", series)
    log_audit_event(user, "pulled from DICOMweb", dataset, server=server.name, series=len(series))
    _start_import_job(
        file_import, user, Import.State.UPLOADING, check_first=False, server_id=server.pk
    )
    return file_import


@transaction.atomic
def _start_import_job(
    file_import: Import, user: User, expected_state: Import.State, **arguments: Any
) -> None:
    pending = Import.objects.filter(pk=file_import.pk, state=expected_state)
    if not pending.update(state=Import.State.READING):
        raise InputError(
            f"This import is not in the state “{expected_state.value}”. It has already been "
            "started or confirmed, or has expired."
        )
    file_import.state = Import.State.READING
    file_import.job = start_job(
        "datasets.import_files",
        project=file_import.dataset.project,
        user=user,
        title=f"Import into {file_import.dataset}",
        arguments={"import_id": file_import.pk, **arguments},
        link=file_import.get_absolute_url(),
    )
    file_import.save()


def run_import(
    import_id: str,
    user: User | None,
    report_progress: Callable[[int, int], None],
    *,
    check_first: bool,
    server_id: str = "",
) -> dict[str, Any]:
    """Run an import up to its preview or its end, and return its state and summary.

    It is idempotent. The upload is deleted when the import finishes or fails.
    """
    file_import = Import.objects.filter(pk=import_id).first()
    if file_import is None or (
        file_import.state == Import.State.FINISHED and not file_import.outcomes
    ):
        raise InputError(uploads.UPLOAD_EXPIRED_MESSAGE)
    if file_import.state == Import.State.READING:
        try:
            with uploads.create_scratch_directory(file_import) as scratch_directory:
                _import_source(
                    file_import, user, scratch_directory, report_progress, check_first, server_id
                )
        except Exception as error:
            if not server_id:  # a pull stores no files, and needs its metadata for a retry
                uploads.close_import(file_import)
            if isinstance(error, OSError) and error.filename:  # the name may identify
                raise OSError(error.errno, error.strerror) from None
            raise
    if file_import.state == Import.State.FINISHED:
        uploads.remove_upload(file_import)
    return {
        "import": import_id,
        "state": file_import.state,
        "summary": summarize_outcomes(file_import.outcomes),
    }


def _import_source(
    file_import: Import,
    user: User | None,
    scratch_directory: Path,
    report_progress: Callable[[int, int], None],
    check_first: bool,
    server_id: str,
) -> None:
    from inference.volumes.sources import classify_source_files
    from studies.datasets.importing import execution
    from studies.datasets.importing.plan import make_import_plan

    options, failures = ImportOptions(**file_import.options), []
    if server_id:
        server, series = get_server(server_id), uploads.read_metadata(file_import, "series")
        source = scratch_directory / "pulled"
        failures = download_series(server, series, source, report_progress)
    else:
        source = uploads.assemble_upload(file_import, scratch_directory)
    contents = classify_source_files(
        source, scratch_directory / "unpacked", execution.scale_sorting_progress(report_progress)
    )
    plan = make_import_plan(file_import.dataset, contents, options)
    if check_first and plan.needs_preview:
        uploads.write_metadata(file_import, "preview", execution.build_preview(plan))
        file_import.state = Import.State.PREVIEW
        file_import.save()
    else:
        outcomes = execution.execute_plan(plan, contents, options, report_progress)
        execution.finish_import(file_import, failures + outcomes, user)
