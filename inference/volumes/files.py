"""Volume files: NIfTI, NRRD and MetaImage, through SimpleITK."""

import re
import shutil
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from isal import igzip, isal_zlib
from numpy.typing import NDArray

from inference.errors import InputError
from inference.volumes.limits import check_voxel_count
from inference.volumes.orientation import build_geometry, to_lps
from inference.volumes.volume import Units, Volume

if TYPE_CHECKING:
    import SimpleITK as sitk

NIFTI, NRRD, METAIMAGE = "NiftiImageIO", "NrrdImageIO", "MetaImageIO"
FORMATS = {
    ".nii.gz": NIFTI,
    ".nii": NIFTI,
    ".nrrd": NRRD,
    ".nhdr": NRRD,
    ".mha": METAIMAGE,
    ".mhd": METAIMAGE,
}
_DATA_FILE = re.compile(rb"^\s*(?:data ?file|ElementDataFile)\s*[:=]\s*(.*?)\s*$", re.I | re.M)
_HEADER_BYTES = 1 << 20
_SHEARED = "The volume's grid is sheared. Resample it to right angles."
_DAMAGED = "The file is damaged, cut short, or not the kind of volume that its name says."
_READING_ERRORS: Any = RuntimeError, EOFError, isal_zlib.error, igzip.BadGzipFile


def get_volume_suffix(name: str) -> str:
    """Return the volume file suffix of `name` in lower case, or "" if it has none."""
    return next((suffix for suffix in FORMATS if name.lower().endswith(suffix)), "")


def read_volume(path: Path, units: Units = Units.ARBITRARY) -> Volume:
    """Return the volume in `path`, reoriented to the nearest LPS orientation.

    These formats record no units, so the caller gives `units`. Integer voxels keep their type
    unless the file scales them; all others become float32.
    """
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    suffix = get_volume_suffix(path.name)
    if not suffix:
        raise InputError(f"A volume file's name must end in one of {', '.join(FORMATS)}.")
    if FORMATS[suffix] != NIFTI:
        find_data_file(path)
    reader, sform = sitk.ImageFileReader(), None
    reader.SetImageIO(FORMATS[suffix])
    try:
        with TemporaryDirectory() as directory:
            reader.SetFileName(str(path))
            if FORMATS[suffix] == NIFTI:
                sform = _parse_sform(_stage_nifti(path, Path(directory) / "volume.nii", reader))
            else:
                _read_header(reader)
            image = reader.Execute()
    except _READING_ERRORS as error:
        if "orthonormal" in str(error):
            raise InputError(_SHEARED) from None
        raise InputError(_DAMAGED) from None
    return to_lps(_convert_image(image, sform, units))


def write_volume(volume: Volume, path: Path) -> None:
    """Write `volume` in the format of the suffix of `path`, with no text in the header."""
    import SimpleITK as sitk

    suffix = check_output_name(path)
    voxels = volume.voxels_zyx
    image = sitk.GetImageFromArray(voxels.view(np.uint8) if voxels.dtype == bool else voxels)
    image.SetSpacing(volume.geometry.spacing_mm)
    image.SetOrigin(volume.geometry.origin_mm)
    image.SetDirection(np.asarray(volume.geometry.axes).T.ravel().tolist())
    with TemporaryDirectory() as directory:
        uncompressed_path = Path(directory) / f"volume{suffix.removesuffix('.gz')}"
        sitk.WriteImage(image, str(uncompressed_path))
        # ITK's gzip is many times slower, and its files are only a few per cent smaller.
        with uncompressed_path.open("rb") as source, path.open("wb") as target:
            if suffix.endswith(".gz"):
                with igzip.IGzipFile("", "wb", 2, target, mtime=0) as compressed:
                    shutil.copyfileobj(source, compressed, 1 << 20)
            else:
                shutil.copyfileobj(source, target, 1 << 20)


def check_output_name(path: Path) -> str:
    """Return the suffix of `path`, or raise `InputError` if that format cannot be written."""
    suffix = get_volume_suffix(path.name)
    if suffix not in (".nii.gz", ".nii", ".nrrd", ".mha"):
        raise InputError(f"The output name '{path.name}' must end in .nii.gz, .nii, .nrrd or .mha.")
    return suffix


def find_data_file(header: Path) -> Path:
    """Return the file with the voxels of an NRRD or MetaImage `header`.

    Raise `InputError` unless that is `header` itself or one file in the same directory.
    """
    with header.open("rb") as file:
        text = file.read(_HEADER_BYTES)
    if text.startswith(b"NRRD"):
        text, *rest = re.split(rb"\r?\n\r?\n", text, maxsplit=1)
        if not rest and len(text) == _HEADER_BYTES:
            raise InputError(_DAMAGED)
        names = _DATA_FILE.findall(text)
    else:
        names = _DATA_FILE.findall(text)[:1]  # this field ends a MetaImage header
        if not names:
            raise InputError(_DAMAGED)
    if not names or names == [b"LOCAL"]:
        return header
    name = names[0].decode(errors="replace").removeprefix("./")
    if len(names) > 1 or re.search(r"[/\\%]|^LIST", name) or not (header.parent / name).is_file():
        raise InputError("The header's voxels must be in one data file in the same folder.")
    return header.parent / name


def _read_header(reader: "sitk.ImageFileReader") -> None:
    reader.ReadImageInformation()
    size = reader.GetSize()
    check_voxel_count(size)
    if reader.GetNumberOfComponents() > 1 or prod(size[3:]) > 1:
        raise InputError(
            "The file holds several values for each voxel (time frames, colours or layers). "
            "Save each as a volume of its own."
        )
    if len(size) < 3:
        raise InputError("The file holds one two-dimensional image, not a volume.")


def _stage_nifti(path: Path, staged_path: Path, reader: "sitk.ImageFileReader") -> bytes:
    """Copy `path` to `staged_path` uncompressed, and return its header.

    The length is checked here, because ITK pads a truncated file with no error.
    """
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    with (
        igzip.open(path) if is_gzipped else path.open("rb") as source,
        staged_path.open("wb") as target,
    ):
        prefix = source.read(_HEADER_BYTES)
        if prefix[4:7] == b"n+2":
            raise InputError("It is NIfTI-2. Save it as NIfTI-1, NRRD or MetaImage.")
        if prefix[344:347] != b"n+1":
            raise InputError(_DAMAGED)
        target.write(prefix)
        target.flush()
        reader.SetFileName(str(staged_path))
        _read_header(reader)
        offset, bits = (int(float(reader.GetMetaData(key))) for key in ("vox_offset", "bitpix"))
        while target.tell() < offset + prod(reader.GetSize()) * bits // 8:
            if not target.write(source.read(_HEADER_BYTES)):
                raise InputError(_DAMAGED)
        source.read(1)  # reaching the end makes gzip verify its checksum
    return prefix


def _parse_sform(header: bytes) -> NDArray[np.float64] | None:
    """Return the sform as rows i, j, k and origin in LPS millimetres, or None if unset.

    If the sform is sheared or differs from the qform, ITK silently uses the qform, although the
    tools that write such files intend the sform.
    """
    order = "<" if header[:4] == (348).to_bytes(4, "little") else ">"
    if np.frombuffer(header, f"{order}i2", 1, 254)[0] <= 0:
        return None
    mm_per_unit = {1: 1000, 3: 0.001}.get(header[123] & 7, 1)
    return (
        np.frombuffer(header, f"{order}f4", 12, 280).reshape(3, 4).T * [-1.0, -1, 1] * mm_per_unit
    )


def _convert_image(image: "sitk.Image", sform: NDArray[np.float64] | None, units: Units) -> Volume:
    import SimpleITK as sitk

    voxels = sitk.GetArrayFromImage(image).reshape(image.GetSize()[2::-1])
    if voxels.dtype.kind == "f":
        voxels = np.nan_to_num(
            voxels.astype(np.float32, copy=False), copy=False, posinf=0, neginf=0
        )
    dimensions = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (dimensions, dimensions)).T[:3, :3]
    steps = axes * np.array(image.GetSpacing()[:3])[:, None]
    grid = np.vstack([steps, image.GetOrigin()[:3]]) if sform is None else sform
    if not (np.isfinite(grid).all() and np.linalg.det(grid[:3])):
        raise InputError(_DAMAGED)
    geometry = build_geometry(grid[:3], grid[3])
    if np.abs(np.inner(geometry.axes, geometry.axes) - np.eye(3)).max() > 1e-3:
        raise InputError(_SHEARED)
    return Volume(voxels, geometry, units)
