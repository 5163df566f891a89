"""Classifies the contents of a file, directory or archive, and loads a single volume from it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from inference.errors import InputError
from inference.volumes.archives import SourceFile, list_files
from inference.volumes.files import find_data_file, get_volume_suffix, read_volume
from inference.volumes.volume import Units, Volume

if TYPE_CHECKING:
    from inference.volumes.dicom.index import DicomSeries
    from inference.volumes.dicom.read import LoadedScan
    from inference.volumes.suv.facts import SuvCorrection

Report = Callable[[int, int], None]


@dataclass
class SourceContents:
    """The files of a source: DICOM series, volume files, other files and unreadable ones."""

    series: list["DicomSeries"]
    volumes: list[SourceFile]
    other_files: list[SourceFile]
    unreadable: list[tuple[PurePosixPath, str]] = field(default_factory=list)


@contextmanager
def open_source(source: Path, report_progress: Report | None = None) -> Iterator[SourceContents]:
    """Yield the classified files of `source`, and delete the extracted files on exit."""
    with TemporaryDirectory(prefix="readroom-") as scratch_directory:
        yield classify_source_files(source, Path(scratch_directory), report_progress)


def classify_source_files(
    source: Path, scratch_directory: Path, report_progress: Report | None = None
) -> SourceContents:
    """Return the files of `source` by kind. Archives are extracted to `scratch_directory`."""
    from inference.volumes.dicom.header import has_dicom_signature
    from inference.volumes.dicom.index import find_series

    listing = list_files(source, scratch_directory)
    volumes = [file for file in listing.files if get_volume_suffix(file.name.name)]
    volume_paths = {file.path for file in volumes}
    for file in volumes:
        if get_volume_suffix(file.name.name) in (".mhd", ".nhdr"):
            with suppress(InputError):
                volume_paths.add(find_data_file(file.path))
    remaining = [file for file in listing.files if file.path not in volume_paths]
    counter = count(1)
    series, other_files = find_series(
        remaining,
        lambda: report_progress(next(counter), len(remaining)) if report_progress else None,
    )
    contents = SourceContents(series, volumes, [], listing.unreadable)
    for file in other_files:
        try:
            if has_dicom_signature(file.read(0, 132)):
                raise InputError("It is DICOM, but damaged, cut short or part of no series.")
            contents.other_files.append(file)
        except (InputError, OSError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else str(error)
            contents.unreadable.append((file.name, cause))
    damaged_directories = {name.parent for name, _ in contents.unreadable}
    for dicom_series in series:
        dicom_series.has_damaged_sibling = any(
            file.name.parent in damaged_directories for file in dicom_series.files
        )
    return contents


def load_volume(
    source: Path,
    *,
    file_units: Units = Units.ARBITRARY,
    report_progress: Report | None = None,
) -> Volume:
    """Return the only volume in `source`. Raise `InputError` for a PET that has no SUVbw.

    A NIfTI, NRRD or MetaImage file is assumed to be in `file_units`.
    """
    if get_volume_suffix(source.name) and source.is_file():
        return read_volume(source, file_units)
    scan = load_scan(source, file_units=file_units, report_progress=report_progress)
    if scan.suv_problem:
        raise InputError(scan.suv_problem)
    return scan.volume


def load_scan(
    source: Path,
    *,
    file_units: Units = Units.ARBITRARY,
    series_number: int | None = None,
    time_frame: int | None = None,
    correction: "SuvCorrection | None" = None,
    report_progress: Report | None = None,
) -> "LoadedScan":
    """Return the only scan in `source`, or raise `InputError` if there are none or several.

    `series_number` selects a row, from 1, of the list that `readroom inspect` prints. A dynamic
    series requires `time_frame`.
    """
    from inference.volumes.dicom.frames import NotAVolumeError
    from inference.volumes.dicom.read import LoadedScan, read_scan
    from inference.volumes.masks import is_mask_name

    with open_source(source, report_progress) as contents:
        entries: list[DicomSeries | SourceFile] = [*contents.series, *contents.volumes]
        if series_number is not None:
            if not 1 <= series_number <= len(entries):
                raise InputError(f"There is no series {series_number}: there are {len(entries)}.")
            entries = [entries[series_number - 1]]
        images = [
            entry
            for entry in entries
            if not (
                is_mask_name(entry.name) if isinstance(entry, SourceFile) else entry.is_region_set
            )
        ]
        scans: list[LoadedScan] = []
        errors: list[InputError] = []
        for entry in images or entries:
            try:
                if isinstance(entry, SourceFile):
                    scans.append(LoadedScan(read_volume(entry.path, file_units)))
                elif entry.is_region_set:
                    raise NotAVolumeError("It holds regions, not an image.")
                else:
                    scans.append(read_scan(entry, time_frame, correction))
            except InputError as error:
                errors.append(error)
            # A damaged PET with an intact CT must not silently return the CT.
            if len(scans) + sum(not isinstance(error, NotAVolumeError) for error in errors) > 1:
                raise InputError(
                    "There is more than one volume. `readroom inspect` lists them, and "
                    "`readroom convert --series N` takes one."
                )
        causes = [
            str(error) for error in sorted(errors, key=lambda e: isinstance(e, NotAVolumeError))
        ]
        causes += [cause for _, cause in contents.unreadable]
    if not scans:
        message = " ".join(list(dict.fromkeys(causes))[:3])
        raise InputError(message or "No DICOM series, NIfTI, NRRD or MetaImage volume was found.")
    if scans[0].time_frames > 1 and time_frame is None:
        raise InputError(
            f"The series is dynamic, with {scans[0].time_frames} time frames. "
            "`readroom convert --frame N` takes one."
        )
    return scans[0]
