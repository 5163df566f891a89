"""Downloads series from, and sends arms to, the DICOMweb servers that a site has configured."""

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from inference.errors import InputError
from inference.volumes.volume import Units
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_batch
from studies.core.models import Job, User
from studies.datasets.export import build_dicom_images
from studies.datasets.importing.options import ImportOutcome, ImportStatus
from studies.datasets.models import Arm, DicomServer, Stimulus

if TYPE_CHECKING:
    from inference.volumes.dicom.web import DicomWebArchive


def get_server(server_id: str) -> DicomServer:
    """Return the server `server_id`, or raise `InputError` if it has been removed."""
    if server := DicomServer.objects.filter(pk=server_id).first():
        return server
    raise InputError("The DICOMweb server has been removed.")


def get_archive(server: DicomServer) -> "DicomWebArchive":
    """Return a client for `server`, with its credentials and proxy."""
    from inference.volumes.dicom.web import DicomWebArchive

    return DicomWebArchive(server.url, server.username, server.secret, server.proxy_url)


def download_series(
    server: DicomServer,
    series: Sequence[Sequence[str]],
    output_directory: Path,
    report_progress: Callable[[int, int], None],
) -> list[ImportOutcome]:
    """Download each (study UID, series UID) of `series`, and return an outcome for each failure.

    If the first three all fail, or all of fewer, the cause is the server, and the error is raised.
    """
    archive = get_archive(server)
    failures: list[ImportOutcome] = []
    for index, (study_uid, series_uid) in enumerate(series):
        (directory := output_directory / str(index)).mkdir(parents=True)
        on_instance = partial(report_progress, index, len(series))
        try:
            archive.pull_series(study_uid, series_uid, directory, on_instance)
        except InputError as error:
            shutil.rmtree(directory)
            failures.append(
                ImportOutcome(ImportStatus.UNUSABLE, f"Chosen series {index + 1}", str(error))
            )
            if len(failures) == index + 1 and index + 1 >= min(len(series), 3):
                raise
    return failures


def start_send(arm: Arm, user: User, server: DicomServer) -> Job:
    """Start a batch that sends each current SUV volume of `arm` to `server`."""
    if not server.accepts_results:
        raise InputError(f"{server} is not set up as a research archive, so nothing is sent to it.")
    stimuli = arm.stimuli.filter(units=Units.SUV, stale=False).select_related("case")
    if not stimuli:
        raise InputError(f"The arm {arm} has no current volume in SUV to send.")
    log_audit_event(user, "sent arm by DICOMweb", arm, server=server.name, series=len(stimuli))
    return start_batch(
        "datasets.send_stimulus",
        project=arm.dataset.project,
        user=user,
        title=f"Send {arm} to {server}",
        parts={s.case.label: {"stimulus_id": s.pk, "server_id": server.pk} for s in stimuli},
        link=arm.dataset.get_absolute_url(),
    )


def send_stimulus(stimulus_id: str, server_id: str) -> None:
    """Store a stimulus on a research archive as derived DICOM PET. It is idempotent."""
    server, stimulus = get_server(server_id), Stimulus.objects.filter(pk=stimulus_id).first()
    if stimulus is None or not server.accepts_results:
        raise InputError("The volume was deleted, or the server no longer takes derived series.")
    get_archive(server).send_instances(build_dicom_images(stimulus))
