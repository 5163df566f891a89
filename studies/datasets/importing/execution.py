"""Executes an import plan. Unusable items are reported, and the others are stored."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inference.errors import InputError
from inference.volumes.archives import SourceFile
from inference.volumes.sources import Report, SourceContents, open_source
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets.importing.images import ImageImporter
from studies.datasets.importing.items import ImportItem, ImportRole
from studies.datasets.importing.manifest import TABLE_SUFFIXES
from studies.datasets.importing.masks import MaskImporter
from studies.datasets.importing.match import CaseSlot
from studies.datasets.importing.options import (
    ImportOptions,
    ImportOutcome,
    ImportStatus,
    summarize_outcomes,
)
from studies.datasets.importing.plan import ImportPlan, make_import_plan
from studies.datasets.models import Dataset, Import

PROGRESS_STEPS = 1000
SORTING_STEPS = 250


def import_path(
    dataset: Dataset,
    source: Path,
    user: User | None = None,
    options: ImportOptions | None = None,
    report_progress: Report = lambda done, total: None,
) -> list[ImportOutcome]:
    """Import a local file, directory or archive in this process. It is idempotent."""
    options = options or ImportOptions()
    with open_source(source, scale_sorting_progress(report_progress)) as contents:
        outcomes = execute_plan(
            make_import_plan(dataset, contents, options), contents, options, report_progress
        )
    finish_import(Import(dataset=dataset), outcomes, user)
    return outcomes


def preview_path(
    dataset: Dataset, source: Path, options: ImportOptions, report_progress: Report
) -> dict[str, Any]:
    """Return how the files in `source` would match cases, without storing them."""
    with open_source(source, report_progress) as contents:
        return build_preview(make_import_plan(dataset, contents, options))


def scale_sorting_progress(report_progress: Report) -> Report:
    """Return a callback that maps file classification to the first `SORTING_STEPS`."""
    return lambda done, total: report_progress(SORTING_STEPS * done // total, PROGRESS_STEPS)


def finish_import(file_import: Import, outcomes: list[ImportOutcome], user: User | None) -> None:
    """Store `outcomes`, mark the import as finished, and log it."""
    file_import.outcomes = [outcome.to_stored_dict() for outcome in outcomes]
    file_import.state = Import.State.FINISHED
    file_import.save()
    log_audit_event(
        user,
        "imported files",
        file_import.dataset,
        outcome=summarize_outcomes(file_import.outcomes),
    )


def build_preview(plan: ImportPlan) -> dict[str, Any]:
    """Return the table of files by case and arm.

    It contains file names, so it must be deleted with the upload.
    """
    rows: dict[CaseSlot, dict[str, Any]] = {}
    for item in plan.items:
        if item.match:
            slot = item.match.slot
            cells = [None] * len(plan.arms)
            row = rows.setdefault(slot, {"case": slot.label, "new": not slot.case, "files": cells})
            row["files"][plan.arms.index(item.arm)] = {
                "name": str(item.path),
                "by": item.match.criterion,
            }
    matched_cases = {slot.case for slot in rows}
    return {
        "arms": plan.arms,
        "cases": list(rows.values()),
        "cases_without_file": [
            slot.label for slot in plan.matcher.slots.values() if slot.case not in matched_cases
        ],
        "problems": plan.manifest_errors
        + [f"{i.path}: {i.problem}" for i in plan.items if i.problem],
        "masks_and_cts": sum(not item.is_image for item in plan.items),
    }


def execute_plan(
    plan: ImportPlan, contents: SourceContents, options: ImportOptions, report_progress: Report
) -> list[ImportOutcome]:
    """Store each item of `plan`, and return the outcomes."""
    if not plan.items and not contents.unreadable:
        raise InputError(
            "Nothing here can be imported: there is no DICOM, NIfTI, NRRD, MetaImage, PNG, JPEG "
            "or video file. Unpack any archive other than zip or tar first."
        )
    outcomes = [
        ImportOutcome(ImportStatus.UNUSABLE, "Manifest", fault) for fault in plan.manifest_errors
    ]
    images, masks = ImageImporter(plan, options), MaskImporter(plan, options)
    for done, item in enumerate(_iter_items_in_order(plan, masks), 1):
        try:
            if item.problem:
                raise InputError(item.problem)
            item_outcomes = (
                list(masks.import_item(item))
                if item.role == ImportRole.MASK
                else [images.import_item(item)]
            )
        except InputError as error:
            item_outcomes = [ImportOutcome(ImportStatus.UNUSABLE, "", str(error))]
        outcomes += _annotate_outcomes(item_outcomes, item)
        report_progress(
            SORTING_STEPS + (PROGRESS_STEPS - SORTING_STEPS) * done // len(plan.items),
            PROGRESS_STEPS,
        )
    outcomes += [
        ImportOutcome(ImportStatus.UNUSABLE, "File", cause, path=str(name))
        for name, cause in contents.unreadable
    ]
    if count := len(plan.ignored_files):
        title = f"{count} other file{'s' * (count > 1)}"
        detail = "Not a scan, or a picture beside scans."
        if any(file.name.suffix.lower() in TABLE_SUFFIXES for file in plan.ignored_files):
            detail += " A table is a manifest only with the columns file, case and arm."
        outcomes.append(ImportOutcome(ImportStatus.IGNORED, title, detail))
    return outcomes


def _iter_items_in_order(plan: ImportPlan, masks: MaskImporter) -> Iterator[ImportItem]:
    """Yield images, then regions drawn on a case's own images, then other regions."""
    yield from (item for item in plan.items if item.role != ImportRole.MASK)
    yield from sorted(
        (i for i in plan.items if i.role == ImportRole.MASK), key=masks.is_drawn_on_other_series
    )


def _annotate_outcomes(outcomes: list[ImportOutcome], item: ImportItem) -> Iterator[ImportOutcome]:
    for outcome in outcomes:
        outcome.title, outcome.path = item.title, str(item.path)
        if isinstance(item.source, SourceFile):
            outcome.size_bytes = item.source.path.stat().st_size
        elif not outcome.case:
            outcome.title += f" of {item.origin.subject_label}"
        yield outcome
