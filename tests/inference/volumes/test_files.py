"""Volume files and archives."""

import gzip
import io
import tarfile
import zipfile
from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk

from inference.errors import InputError
from inference.volumes import limits
from inference.volumes.archives import list_files
from inference.volumes.files import read_volume, write_volume
from inference.volumes.masks import resample_mask
from inference.volumes.sources import load_volume
from inference.volumes.volume import Geometry, Volume
from tests.support.dicom import make_pet_series, make_suv_pattern, write_series

VOLUME = Volume(make_suv_pattern(), Geometry((2.0, 3.0, 4.0), (-10.0, 20.0, 300.0)))
ORIENTATIONS = [
    "".join(letters) for axes in permutations(["LR", "PA", "SI"]) for letters in product(*axes)
]


def as_image(volume):
    image = sitk.GetImageFromArray(volume.voxels_zyx)
    image.SetSpacing(volume.geometry.spacing_mm)
    image.SetOrigin(volume.geometry.origin_mm)
    return image


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
def test_all_48_orientations_give_one_volume(tmp_path, ending):
    for orientation in ORIENTATIONS:
        path = tmp_path / f"{orientation}{ending}"
        sitk.WriteImage(sitk.DICOMOrient(as_image(VOLUME), orientation), path)
        volume = read_volume(path)
        assert (volume.voxels_zyx == VOLUME.voxels_zyx).all()
        assert volume.geometry == VOLUME.geometry


@pytest.mark.parametrize("name", ["a.nii", "a.NII.GZ", "ü ñ.nrrd", "a.mha"])
def test_oblique_volume_round_trips_and_truncated_file_is_rejected(tmp_path, name):
    axes = ((0.8, 0.6, 0.0), (-0.6, 0.8, 0.0), (0.0, 0.0, 1.0))
    volume = Volume(make_suv_pattern(), Geometry((2.0, 3.0, 4.0), (1.0, 2.0, 3.0), axes))
    write_volume(volume, path := tmp_path / name)
    reloaded = read_volume(path)
    assert (reloaded.voxels_zyx == volume.voxels_zyx).all()
    np.testing.assert_allclose(reloaded.geometry.steps_mm, volume.geometry.steps_mm, atol=1e-5)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        read_volume(path)


def test_several_time_frames_are_refused_and_one_is_read(tmp_path):
    for count in (1, 2):
        sitk.WriteImage(sitk.JoinSeries([as_image(VOLUME)] * count), tmp_path / f"{count}.nii")
    assert (read_volume(tmp_path / "1.nii").voxels_zyx == VOLUME.voxels_zyx).all()
    with pytest.raises(InputError, match="time frames"):
        read_volume(tmp_path / "2.nii")


@pytest.mark.parametrize(("ending", "data"), [(".mhd", "a.raw"), (".nhdr", "a.raw")])
def test_data_file_outside_header_directory_is_rejected(tmp_path, ending, data):
    sitk.WriteImage(as_image(VOLUME), tmp_path / f"a{ending}")
    (inner := tmp_path / "inner").mkdir()
    for target in (f"../{data}", str(tmp_path / data)):
        header = (tmp_path / f"a{ending}").read_text().replace(data, target)
        (inner / f"a{ending}").write_text(header)
        with pytest.raises(InputError, match="same folder"):
            read_volume(inner / f"a{ending}")


def test_sform_overrides_qform_and_is_rejected_if_sheared(tmp_path):
    write_volume(VOLUME, path := tmp_path / "a.nii")
    content = bytearray(path.read_bytes())
    content[254:256] = np.int16(2).tobytes()
    content[280:296] = np.array([2, 0, 0, 10], "<f4").tobytes()  # i now runs to the right
    path.write_bytes(content)
    assert (read_volume(path).voxels_zyx == VOLUME.voxels_zyx[..., ::-1]).all()
    content[280:296] = np.array([2, 0, 1, 10], "<f4").tobytes()
    path.write_bytes(content)
    with pytest.raises(InputError, match="sheared"):
        read_volume(path)


def test_too_many_voxels_are_refused_from_the_header(tmp_path):
    write_volume(VOLUME, path := tmp_path / "a.nii")
    content = bytearray(path.read_bytes())
    content[42:48] = np.array([30_000] * 3, "<i2").tobytes()
    path.write_bytes(content)
    with pytest.raises(InputError, match="the limit is"):
        read_volume(path)


def test_a_mask_on_a_finer_shifted_grid_finds_the_same_voxels():
    mask = np.zeros(VOLUME.voxels_zyx.shape, bool)
    mask[1:3, 2:7, 4:6] = True
    fine = np.kron(mask, np.ones((3, 3, 3), bool))[3:, 3:, 3:]
    spacing = np.array(VOLUME.geometry.spacing_mm) / 3
    geometry = Geometry(tuple(spacing), tuple(VOLUME.geometry.origin_mm + 2 * spacing))
    assert (resample_mask(Volume(fine, geometry), VOLUME) == mask).all()


def test_a_series_is_found_in_nested_archives_with_gzipped_files(tmp_path):
    with zipfile.ZipFile(inner := tmp_path / "inner.ZIP", "w") as archive:
        for path in write_series(tmp_path / "pet", make_pet_series()).iterdir():
            archive.writestr(f"DICOM\\{path.name}.gz", gzip.compress(path.read_bytes()))
            archive.writestr(f"__MACOSX/._{path.name}", b"resource fork")
    with tarfile.open(outer := tmp_path / "outer.tgz", "w:gz") as archive:
        archive.add(inner, "inner.ZIP")
    np.testing.assert_allclose(load_volume(outer).voxels_zyx, make_suv_pattern(), rtol=5e-4)


def test_no_path_or_link_in_an_archive_escapes(tmp_path):
    scratch, source = tmp_path / "deep" / "scratch", tmp_path / "source"
    source.mkdir()
    (secret := tmp_path / "secret").write_text("secret")
    names = [
        "../../escaped",
        str(tmp_path / "escaped"),
        "..\\..\\escaped",
        "link/escaped",
        "..",
        "n" * 400,
    ]
    with (
        zipfile.ZipFile(source / "a.zip", "w") as zipped,
        tarfile.open(source / "a.tar", "w") as tar,
    ):
        for kind, target in ((tarfile.SYMTYPE, tmp_path), (tarfile.LNKTYPE, secret)):
            link = tarfile.TarInfo("link")
            link.type, link.linkname = kind, str(target)
            tar.addfile(link)
        for name in names:
            zipped.writestr(name, b"x")
            (info := tarfile.TarInfo(name)).size = 1
            tar.addfile(info, io.BytesIO(b"x"))
    files = list_files(source, scratch).files
    assert [file.path.read_bytes() for file in files] == [b"x"] * 2 * len(names)
    assert {scratch in path.parents for path in tmp_path.rglob("escaped")} == {True}


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_FILES", 5, "more than 5 files"),
        ("EXPANSION_ALLOWANCE_BYTES", 10**6, "unpacks to more"),
    ],
)
@pytest.mark.parametrize("name", ["a.zip", "a.tar.xz"])
def test_an_archive_past_a_limit_is_refused_early(tmp_path, monkeypatch, name, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    (zeros := tmp_path / "zeros").write_bytes(bytes(10**6))
    if name == "a.zip":
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for index in range(10):
                archive.write(zeros, str(index))
    else:
        with tarfile.open(tmp_path / name, "w:xz", preset=0) as archive:
            for index in range(10):
                archive.add(zeros, str(index))
    with pytest.raises(InputError, match=cause):
        list_files(tmp_path / name, tmp_path / "scratch")
    assert len(list((tmp_path / "scratch").glob("*/*"))) < 7


def test_truncated_archive_lists_no_files(tmp_path):
    (source := tmp_path / "source").mkdir()
    with tarfile.open(source / "a.tar", "w") as archive:
        archive.add(write_series(tmp_path / "pet", make_pet_series()), "pet")
    with tarfile.open(source / "a.tar") as archive:
        last = archive.getmembers()[-1]
    content = (source / "a.tar").read_bytes()
    for end in (last.offset_data + 100, last.offset, last.offset + 100):
        (source / "a.tar").write_bytes(content[:end])
        listing = list_files(source, tmp_path / f"scratch{end}")
        assert listing.files == []
        assert "cut short" in listing.unreadable[0][1]


def test_deflate64_zip_gives_unsupported_compression_error(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.dcm", b"")
        archive.filelist[0].compress_type = 9
    with pytest.raises(InputError, match="Import the folder itself"):
        list_files(tmp_path / "a.zip", tmp_path / "out")
