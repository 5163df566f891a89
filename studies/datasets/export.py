"""Exports stimuli as NIfTI, as derived DICOM PET, or in their stored format."""

import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from django.http import FileResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from inference.errors import InputError
from inference.volumes.files import write_volume
from inference.volumes.suv.factors import get_injection_parameters
from inference.volumes.suv.facts import PetFacts, SuvCorrection
from inference.volumes.volume import Units
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets.corrections import get_dicom_pet_stimuli, get_pet_facts
from studies.datasets.demographics import get_demographics
from studies.datasets.importing.match import get_pseudonymizer, make_exported_frame_uid
from studies.datasets.models import Arm, Stimulus
from studies.datasets.store import load_volume

if TYPE_CHECKING:
    from pydicom import Dataset

Files = Iterator[tuple[str, bytes]]


def export_stimulus(stimulus: Stimulus, user: User, *, dicom: bool = False) -> HttpResponseBase:
    """Return a download of `stimulus`, and log it. A DICOM series is zipped."""
    _check_exportable(stimulus, dicom=dicom)
    log_audit_event(user, "exported stimulus", stimulus, dicom=dicom)
    if dicom:
        return _stream_zip(_get_file_stem(stimulus), _iter_files(stimulus, dicom=True))
    ((name, content),) = _iter_files(stimulus, dicom=False)
    return FileResponse(BytesIO(content), as_attachment=True, filename=name)


def export_arm(arm: Arm, user: User, *, dicom: bool = False) -> HttpResponseBase:
    """Return a streamed zip of every stimulus of `arm`, and log the export."""
    stimuli = list(arm.stimuli.select_related("case__subject", "arm"))
    for stimulus in stimuli:
        _check_exportable(stimulus, dicom=dicom)
    log_audit_event(user, "exported arm", arm, dicom=dicom)
    files = (file for stimulus in stimuli for file in _iter_files(stimulus, dicom=dicom))
    return _stream_zip(_to_file_name(arm.name), files)


def build_dicom_images(stimulus: Stimulus) -> Iterator["Dataset"]:
    """Return `stimulus` as derived DICOM PET images.

    The UIDs are deterministic, and a case's arms share their study and frame of reference.
    """
    from inference.volumes.dicom.export import ExportedSeriesMetadata, build_pet_series

    _check_exportable(stimulus, dicom=True)
    case, subject = stimulus.case, stimulus.case.subject
    pseudonymizer = get_pseudonymizer(case.dataset.project)
    facts, correction = next(
        map(get_pet_facts, get_dicom_pet_stimuli(case)), (PetFacts(), SuvCorrection())
    )
    processing, demographics = _describe_processing(stimulus), get_demographics(case)
    prefix = "Simulated " * case.dataset.simulated
    if case.dataset.has_inserted_lesions:
        prefix = f"Synthetic lesions, {prefix}"
    metadata = ExportedSeriesMetadata(
        patient=subject.label,
        study_uid=pseudonymizer.make_uid(f"study {subject.token} {case.study_token or case.pk}"),
        series_uid=pseudonymizer.make_uid(f"series {stimulus.pk}"),
        frame_of_reference_uid=make_exported_frame_uid(pseudonymizer, case),
        number=1000 + case.dataset.arms.filter(created_at__lte=stimulus.arm.created_at).count(),
        description=f"{prefix}{processing}, research only: {stimulus.arm}",
        derivation=f"{prefix}{processing} for research, not for diagnosis. Arm: {stimulus.arm}.",
        sex=demographics.sex,
        age_years=demographics.age_years,
        weight_kg=demographics.weight_kg,
        height_m=demographics.height_m,
        **get_injection_parameters(facts, correction) | {"dose_bq": case.dose_bq},
    )
    return build_pet_series(load_volume(stimulus), metadata)


def _describe_processing(stimulus: Stimulus) -> str:
    return "AI-processed" if stimulus.provenance.get("model_sha256") else "Derived"


def _check_exportable(stimulus: Stimulus, *, dicom: bool) -> None:
    if dicom and stimulus.units != Units.SUV:
        raise InputError(f"{stimulus} is not a volume in SUV, so it cannot become DICOM PET.")
    if stimulus.stale:
        raise InputError(f"{stimulus} is stale: the case's SUV was corrected after it was made.")


def _to_file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)


def _get_file_stem(stimulus: Stimulus) -> str:
    return _to_file_name(f"{stimulus.case.label}_{stimulus.arm.name}")


def _iter_files(stimulus: Stimulus, *, dicom: bool) -> Files:
    stem = _get_file_stem(stimulus)
    if dicom:
        for number, image in enumerate(build_dicom_images(stimulus), 1):
            image.save_as(encoded := BytesIO())
            yield f"{stem}/{number:05}.dcm", encoded.getvalue()
    elif stimulus.kind == Stimulus.Kind.VOLUME:
        with TemporaryDirectory() as directory:
            write_volume(load_volume(stimulus), path := Path(directory, "volume.nii.gz"))
            yield f"{stem}.nii.gz", path.read_bytes()
    else:
        with stimulus.file.open("rb") as content:
            yield stem + Path(str(stimulus.file.name)).suffix, content.read()


class _ChunkBuffer(list[bytes]):
    """Collects written chunks. It has no `seek`, so ZipFile writes sequentially."""

    def write(self, chunk: bytes) -> int:
        self.append(bytes(chunk))
        return len(chunk)

    def flush(self) -> None:
        pass


def _stream_zip(stem: str, files: Files) -> StreamingHttpResponse:
    def iter_chunks() -> Iterator[bytes]:
        buffer: Any = _ChunkBuffer()
        with zipfile.ZipFile(buffer, "w", compresslevel=1) as archive:
            for name, content in files:
                compression = zipfile.ZIP_DEFLATED if name.endswith(".dcm") else zipfile.ZIP_STORED
                archive.writestr(name, content, compression)
                yield b"".join(buffer)
                buffer.clear()
        yield b"".join(buffer)

    disposition = content_disposition_header(as_attachment=True, filename=f"{stem}.zip")
    return StreamingHttpResponse(
        iter_chunks(), content_type="application/zip", headers={"Content-Disposition": disposition}
    )
