"""Every file of the public test data gives its published value, or its refusal."""

import csv
import json

import numpy as np
import pytest

from inference.errors import InputError
from inference.volumes.archives import list_files
from inference.volumes.dicom.read import read_frames, read_scan
from inference.volumes.dicom.regions import read_region_set
from inference.volumes.files import read_volume
from inference.volumes.inspection import inspect_source
from inference.volumes.masks import resample_mask
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.sources import load_scan, load_volume, open_source
from tests.support.commands import run_readroom
from tests.support.requirements import require_test_data

WHOLE_BODY = "data/pet/sts001_wholebody_fdg.tar.xz"
REFERENCE_OBJECTS = ["0_0", "2_0", "2_1", "2_3", "2_4", "3_0", "3_1", "3_3", "3_4", "4_0", "4_1"]


def sum_stored_pixels(series):
    return sum(int(frame.read_stored_pixels().sum(dtype=np.int64)) for frame in read_frames(series))


def measure_liver(volume, centre_ijk):
    centre_mm = volume.geometry.to_patient_mm(centre_ijk)
    values = volume.voxels_zyx[make_ellipsoid_mask(volume, centre_mm, radii_voxels=(4, 4, 5))]
    assert len(values) == 347
    return values.mean(), values.std(ddof=1) / values.mean()


@pytest.mark.parametrize("name", REFERENCE_OBJECTS)
def test_reference_objects_give_the_published_suv(unpacked, name):
    directory = unpacked(f"data/suv/DRO_{name}.tar.xz")
    volume = load_volume(directory)
    values = volume.voxels_zyx[resample_mask(read_volume(next(directory.glob("mask/*"))), volume)]
    assert len(values) == 203_202
    tolerance = 0.03 if name == "2_3" else 0.005
    assert np.percentile(values, [0, 50, 100]) == pytest.approx([0.2, 1, 4], abs=tolerance)


def test_convert_writes_the_whole_body_scan_in_suv(tmp_path):
    run_readroom("convert", require_test_data(WHOLE_BODY), tmp_path / "out.nii.gz")
    volume = read_volume(tmp_path / "out.nii.gz")
    assert (
        volume.voxels_zyx.max() == volume.voxels_zyx[62, 70, 69] == pytest.approx(66.521, abs=1e-3)
    )
    assert measure_liver(volume, (47, 66, 155)) == pytest.approx((1.9849, 0.1957), abs=1e-4)
    assert volume.geometry.to_patient_mm((47, 66, 155)) == pytest.approx(
        (-77.34, 11.72, -374.49), abs=0.1
    )


def test_structure_sets_give_the_published_regions(unpacked):
    directory = unpacked(WHOLE_BODY)
    volume = load_volume(directory)
    regions = dict(read_region_set(list_files(directory / "mask", directory).files[0]).regions)
    mass, oedema = (volume.voxels_zyx[regions[name](volume)] for name in ("GTV_Mass", "GTV_Edema"))
    assert (len(mass), len(oedema)) == (5095, 8058)
    assert (mass.mean(), mass.max(), oedema.mean()) == pytest.approx(
        (2.555, 7.911, 2.255), abs=1e-3
    )


def test_the_crop_in_suv_agrees_with_the_whole_body_scan(unpacked):
    directory = unpacked("data/pet/sts001_crop_pet_ct.tar.xz")
    crop, whole_body = (
        load_volume(directory / "PET").voxels_zyx,
        load_volume(unpacked(WHOLE_BODY)).voxels_zyx,
    )
    np.testing.assert_allclose(
        crop[crop > 1], whole_body[:59, 45:88, 59:100][crop > 1], rtol=1.5e-3
    )
    assert load_volume(directory / "CT").voxels_zyx.shape == (59, 202, 198)


def test_lesion_crops_match_published_suv(unpacked):
    directory = unpacked("data/pet/sts_lesion_crops.tar.xz")
    with require_test_data("data/pet/sts_lesion_crops_expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 34
    for row in rows:
        image, mask = (
            read_volume(directory / row["case"] / f"PET_{n}.nii.gz") for n in ("image", "mask")
        )
        values = image.voxels_zyx[resample_mask(mask, image)]
        expected = [float(row[f"lesion_suv_{name}"]) for name in ("mean", "max")]
        assert [values.mean(), values.max()] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("name", "mean", "noise"), [("1", 1656.0, 0.3845), ("2", 1647.2, 0.1742)])
def test_the_phantom_has_no_suv_but_keeps_its_values(unpacked, name, mean, noise):
    scan = load_scan(unpacked("data/pet/nema_iq_two_recons.tar.xz") / f"pet_recon_{name}")
    assert "Units (0054,1001) is missing" in scan.suv_problem
    assert measure_liver(scan.volume, (96, 135, 42)) == pytest.approx((mean, noise), rel=5e-4)


def test_convert_refuses_a_pet_that_is_not_calibrated(unpacked, tmp_path):
    directory = unpacked("data/pet/acrin042_not_attenuation_corrected.tar.xz")
    result = run_readroom("convert", directory, tmp_path / "out.nii.gz", check=False)
    assert result.returncode == 1
    assert "PROPCNTS" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out.nii.gz").exists()
    with open_source(directory) as contents:
        assert sum_stored_pixels(contents.series[0]) == 3_643_112_765


@pytest.mark.parametrize(
    ("name", "shape", "low", "high", "mean"),
    [
        ("ct_skull_phantom", (256, 256, 140), -1024, 805, -830.81),
        ("ct_chest_lidc0314", (256, 256, 275), -1000, 1876, -619.98),
        ("ct_upper_abdomen_crlm1006", (256, 256, 51), -1024, 1144, -600.24),
        ("ct_lower_leg_ankle_sts049", (232, 205, 92), -1000, 1641, -616.83),
        ("ct_hip_sts007", (249, 215, 70), -1000, 1310, -273.21),
        ("cta_aorta_stent", (128, 128, 256), 0, 2000, 35.40),
        ("mr_head_seg3d", (160, 232, 160), 0, 512, 111.81),
    ],
)
def test_volume_files_match_published_statistics(name, shape, low, high, mean):
    voxels = read_volume(require_test_data(f"data/volumes/{name}.nii.gz")).voxels_zyx
    assert sorted(voxels.shape) == sorted(shape)
    assert (voxels.min(), voxels.max(), voxels.mean()) == pytest.approx((low, high, mean), abs=0.01)


def test_nine_transfer_syntaxes_decode_and_the_mosaic_is_refused(unpacked):
    directory = unpacked("data/dicom/mr_nine_transfer_syntaxes.tar.xz")
    with open_source(directory) as contents:
        sums = [frame.read_stored_pixels().sum() for frame in read_frames(contents.series[0])]
    assert sums == [38_036_663] * 9
    with pytest.raises(InputError, match="mosaic"):
        load_volume(directory)


@pytest.mark.parametrize(
    ("name", "total", "shape", "step_mm", "note"),
    [
        (
            "ct_ge_tilt_uneven_spacing",
            -4_857_112_922,
            (37, 611, 512),
            4.0,
            "tilt of 18.5° and uneven",
        ),
        ("ct_philips_export_no_extensions", 1_419_514_858, (28, 512, 512), 5, ""),
        ("mr_siemens_enhanced_multiframe", 10_001_649, (6, 64, 64), 2.4, "frame 4 of 4"),
        ("ct_enhanced_multiframe", 199_249_408, (2, 512, 512), 10, ""),
    ],
)
def test_dicom_series_match_published_shape_and_sum(unpacked, name, total, shape, step_mm, note):
    with open_source(unpacked(f"data/dicom/{name}.tar.xz")) as contents:
        series = max(contents.series, key=lambda candidate: len(candidate.files))
        scan = read_scan(series)
        assert sum_stored_pixels(series) == total
    assert scan.volume.voxels_zyx.shape == shape
    assert scan.volume.geometry.spacing_mm[2] == pytest.approx(step_mm, abs=0.01)
    assert note in " ".join(scan.notes)
    assert bool(note) == bool(scan.notes)


def test_inspect_lists_a_file_set_with_each_cause():
    result = run_readroom(
        "inspect", require_test_data("data/dicom/dicomdir_two_patients.tar.xz"), "--json"
    )
    rows = json.loads(result.stdout)["series"]
    assert (len(rows), sum(row["files"] for row in rows)) == (13, 31)
    assert {row["patient"] for row in rows} == {1, 2}
    assert [row["shape"] for row in rows if row["usable"]] == [[16, 16, 5]]
    assert all(row["problem"] for row in rows if not row["usable"])
    assert any("202.5 mm apart" in (row["problem"] or "") for row in rows)


def test_names_in_any_character_set_are_read_and_the_captures_held(unpacked):
    directory = unpacked("data/dicom/non_ascii_names.tar.xz")
    rows = inspect_source(directory)["series"]
    assert len({row["patient"] for row in rows}) == 6
    assert all("secondary capture" in row["held"] for row in rows)
