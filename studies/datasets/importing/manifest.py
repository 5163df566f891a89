"""Reads the manifest, a table that assigns each file of an import to a case and an arm."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from inference.errors import InputError
from inference.volumes.archives import SourceFile
from inference.volumes.dicom.index import DicomSeries
from studies.datasets.importing.items import ImportItem, ImportRole
from studies.datasets.importing.names import get_stem
from studies.tables.labels import choose_spellings
from studies.tables.read import HeaderNotFoundError, InputTable, read_table

COLUMNS = {
    "file": ["path", "filename", "file name", "file path", "folder", "image"],
    "case": ["case id", "case label", "scene"],
    "arm": ["arm name", "method", "condition", "version", "algorithm", "denoiser", "renderer"],
    "subject": ["patient", "patient id", "subject id"],
}
MAX_BYTES = 20_000_000
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class ImportManifest:
    file: SourceFile
    table: InputTable


def find_manifest(files: list[SourceFile]) -> ImportManifest | None:
    """Return the manifest among `files`, or None.

    An unreadable manifest raises `InputError`, since ignoring it would put every image in one arm.
    """
    candidates = [file for file in files if _is_manifest(file)]
    if len(candidates) > 1:
        raise InputError("There are several manifests. Keep one.")
    if not candidates:
        return None
    try:
        if len(content := candidates[0].read(0, MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"It is larger than {MAX_BYTES // 10**6} MB.")
        table = read_table(content, COLUMNS, required=["file", "case", "arm"])
        for name in table.columns.keys() - {"file"}:
            spelling = choose_spellings(table.columns[name])
            table.columns[name] = [spelling[cell] for cell in table.columns[name]]
        return ImportManifest(candidates[0], table)
    except HeaderNotFoundError as error:
        cause = str(error)
    except InputError as error:
        cause = re.sub(r"“[^”]{2,}”(?<!“CSV UTF-8”)", "“…”", str(error))  # cells may identify
    raise InputError(f"The manifest cannot be read. {cause}")


def _is_manifest(file: SourceFile) -> bool:
    """Return whether `file` is a table named as a manifest, or with file and arm columns."""
    suffix, name = file.name.suffix.lower(), file.name.name.lower()
    if suffix not in (*TABLE_SUFFIXES, ".txt") or name.startswith(("~$", ".~")):
        return False
    if "manifest" in name and suffix in TABLE_SUFFIXES:
        return True
    content = file.read(0, MAX_BYTES)
    is_workbook = content.startswith(b"PK")
    text = content if is_workbook else content.decode("ascii", "ignore")
    try:
        read_table(text, COLUMNS, required=[*COLUMNS, ""])  # the error lists the missing columns
    except HeaderNotFoundError as error:
        return not {"file", "arm"} & set(error.missing_columns)
    except InputError:
        pass
    return False


def apply_manifest(manifest: ImportManifest, items: list[ImportItem]) -> Iterator[str]:
    """Set the arm and case of each listed item, and yield an error for each invalid row."""
    items_by_suffix: dict[tuple[str, ...], list[ImportItem]] = defaultdict(list)
    for item in items:
        for suffix in _get_path_suffixes(item):
            items_by_suffix[suffix].append(item)
    row_by_key: dict[tuple[str, str], int] = {}
    base = _split_path(str(manifest.file.name.parent))
    for row_number, cells in manifest.table.iter_records():
        row = {column: " ".join(cell.split()) for column, cell in cells.items()}
        parts = _split_path(row["file"].strip('"'))  # Windows copies a path in quotation marks
        # An absolute path from another machine matches by its longest suffix in the source.
        suffixes = [("/", *base, *parts), *(parts[start:] for start in range(len(parts)))]
        suffixes += [(*suffix[:-1], f"{suffix[-1]}.*") for suffix in suffixes]
        matches = next(
            (items_by_suffix[suffix] for suffix in suffixes if suffix in items_by_suffix), []
        )
        matches = [item for item in matches if item.role != ImportRole.MASK] or matches
        key = row["case"], row["arm"]
        if not (parts and row["case"] and row["arm"]):
            yield f"Row {row_number} lacks its file, case or arm."
        elif len(matches) != 1:
            target = "several images" if matches else "no image in this import"
            yield f"Row {row_number} names {target}."
        elif matches[0].case_name:
            yield f"Row {row_number} names an image that an earlier row has."
        elif row_by_key.setdefault(key, row_number) != row_number:
            yield f"Row {row_number} has the same case and arm as row {row_by_key[key]}."
        else:
            item = matches[0]
            item.arm, item.case_name = row["arm"], row["case"]
            item.subject_name = row.get("subject") or row["case"]
            item.role = ImportRole.VOLUME if item.role == ImportRole.CT else item.role


def _get_path_suffixes(item: ImportItem) -> set[tuple[str, ...]]:
    """Return the paths that match `item`: with no extension, or any directory of a series."""
    paths = [item.path, item.path.with_name(f"{get_stem(item.path)}.*")]
    if isinstance(item.source, DicomSeries):
        first = item.source.files[0].name
        paths = [first, *list(first.parents)[:-1]]
    rooted = [("/", *_split_path(str(path))) for path in paths]
    return {parts[start:] for parts in rooted for start in range(len(parts))}


def _split_path(path: str) -> tuple[str, ...]:
    normalized = unicodedata.normalize("NFC", path).casefold()
    return tuple(
        " ".join(part.split()) for part in re.split(r"[/\\]", normalized) if part.strip(". ")
    )
