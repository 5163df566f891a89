"""Builds the files that a study's results are exported as."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from django.http import HttpResponse

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.downloads import make_download_response
from studies.core.models import User
from studies.design.models import Identity, Phase
from studies.results.codebook import HEADER, build_codebook
from studies.results.measurement_jobs import ensure_study_measured
from studies.results.phases import is_unblinded, require_unblinded
from studies.results.versions import get_version_number, get_versions, load_inputs
from studies.tables.write import XLSX_TYPE, write_csv, write_xlsx

if TYPE_CHECKING:
    from pandas import DataFrame

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": XLSX_TYPE,
    "html": "text/html; charset=utf-8",
}


class ExportFile(StrEnum):
    REPORT = "report.html"
    CSV = "answers.csv"
    XLSX = "answers.xlsx"
    CODEBOOK = "codebook.csv"
    IMRMC = "imrmc.csv"
    MARKS = "marks.csv"
    TRUTH = "truth.csv"
    MEASUREMENTS = "measurements.csv"


def export_file(
    user: User, phase: Phase, file: ExportFile, question: str = "", version: int | None = None
) -> HttpResponse:
    """Return `file` as a download, and log the export. Arms are coded until unblinding.

    `question` is the key of the question, for a file that holds only one. `version` is the version
    of the results, by default the latest.
    """
    is_reader = Identity.objects.filter(reader__phase=phase, email__iexact=user.email).exists()
    if is_reader and not phase.ended_at:
        raise InputError("You are a reader in this study, so you can export it once it has closed.")
    if file in (ExportFile.REPORT, ExportFile.MEASUREMENTS):
        require_unblinded(phase)
    version = get_version_number(phase, version)
    content, coded = _build_content(user, phase, file, question, version), not is_unblinded(phase)
    log_audit_event(
        user,
        "exported results",
        phase.study,
        file=file.value,
        phase=phase.kind,
        coded=coded,
        version=version,
    )
    is_pilot = phase.kind == Phase.Kind.PILOT
    version_suffix = f"version-{version}" if get_versions(phase).count() > 1 else ""
    parts = [phase.study.name, "pilot" * is_pilot, "coded" * coded, question, version_suffix, file]
    name = "-".join(filter(None, parts))
    return make_download_response(name, content, MEDIA_TYPES[file.rpartition(".")[2]])


def _build_content(
    user: User, phase: Phase, file: ExportFile, question: str, version: int | None
) -> bytes | str:
    from studies.results import block_measurements, results, sections, tidy

    inputs = load_inputs(phase, version)
    match file:
        case ExportFile.REPORT:
            return sections.render_study_report(
                phase, results.compute_results(phase, user, version)
            )
        case ExportFile.CODEBOOK:
            return write_csv(HEADER, build_codebook(phase, inputs))
        case ExportFile.XLSX:
            answers = _extract_cells(tidy.build_answers_table(phase, inputs))
            return write_xlsx(
                {"Answers": answers, "Codebook": (HEADER, build_codebook(phase, inputs))}
            )
        case (
            ExportFile.IMRMC
        ):  # R's read.csv can take the byte-order mark for part of the first name
            return write_csv(
                *_extract_cells(tidy.build_imrmc_table(phase, inputs, question))
            ).removeprefix(BOM_UTF8)
        case ExportFile.MARKS:
            return write_csv(*_extract_cells(tidy.build_marks_table(phase, inputs, question)))
        case ExportFile.TRUTH:
            return write_csv(
                *_extract_cells(tidy.build_truth_export_table(phase, inputs, question))
            )
        case ExportFile.MEASUREMENTS:
            ensure_study_measured(phase, user)
            if block_measurements.has_pending_measurements(phase, inputs):
                raise InputError(
                    "Some images have not been measured yet. Export once the job is done."
                )
            return write_csv(
                *_extract_cells(block_measurements.build_measurements_table(phase, inputs))
            )
    return write_csv(*_extract_cells(tidy.build_answers_table(phase, inputs)))


def _extract_cells(table: "DataFrame") -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Return the header and the rows of `table`, with None for each missing value."""
    columns = (
        column.astype(object).where(column.notna(), None).tolist() for _, column in table.items()
    )
    return list(table.columns), zip(*columns, strict=True)
