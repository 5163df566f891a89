"""Reads every series and volume file in a source, and reports whether each is usable."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inference.errors import InputError
from inference.volumes.archives import SourceFile
from inference.volumes.dicom.index import DicomSeries
from inference.volumes.dicom.read import LoadedScan, read_scan
from inference.volumes.dicom.regions import read_region_set
from inference.volumes.files import read_volume
from inference.volumes.sources import Report, open_source


def inspect_source(source: Path, report_progress: Report | None = None) -> dict[str, Any]:
    """Return the `series` rows and `ignored` files of `source`.

    The result contains file names and series descriptions, so it must not be stored.
    """
    with open_source(source, report_progress) as contents:
        entries: list[DicomSeries | SourceFile] = [*contents.series, *contents.volumes]
        patients = list(dict.fromkeys(series.identity.patient for series in contents.series))
        rows = []
        for number, entry in enumerate(entries, 1):
            rows.append({"number": number, **_describe_entry(entry, patients)})
            if report_progress:
                report_progress(number, len(entries))
        ignored = [
            (file.name, "It is not DICOM or a volume file.") for file in contents.other_files
        ]
    return {
        "series": rows,
        "ignored": [{"file": str(n), "cause": cause} for n, cause in contents.unreadable + ignored],
    }


def _describe_entry(entry: DicomSeries | SourceFile, patients: list[str]) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(
        ("patient", "modality", "shape", "spacing_mm", "units", "problem", "suv_problem", "held")
    )
    row |= {"usable": True, "notes": []}
    try:
        if isinstance(entry, SourceFile):
            row |= {"description": str(entry.name), "files": 1}
            return row | dict(_describe_scan(LoadedScan(read_volume(entry.path))))
        row |= {
            "description": entry.description,
            "files": len(entry.files),
            "patient": patients.index(entry.identity.patient) + 1,
            "modality": entry.modality,
            "held": entry.hold_reason or None,
        }
        if entry.is_region_set:
            region_sets = [read_region_set(file) for file in entry.files]
            names = [name for region_set in region_sets for name, _ in region_set.regions]
            return row | {"notes": [f"Regions: {', '.join(names)}."]}
        return row | dict(_describe_scan(read_scan(entry)))
    except InputError as error:
        return row | {"usable": False, "problem": str(error)}


def _describe_scan(scan: LoadedScan) -> Iterator[tuple[str, Any]]:
    yield "shape", list(scan.volume.voxels_zyx.shape[::-1])
    yield "spacing_mm", list(scan.volume.geometry.spacing_mm)
    yield "units", str(scan.volume.units)
    yield "suv_problem", scan.suv_problem or None
    yield "time_frames", scan.time_frames
    yield "notes", scan.notes
