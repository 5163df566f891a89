"""DICOM as scanners and archives export it."""

import random
from copy import deepcopy

import numpy as np
import pytest
from pydicom import uid

from inference.errors import InputError
from inference.volumes.inspection import inspect_source
from inference.volumes.sources import load_scan, load_volume
from inference.volumes.volume import Units
from tests.support.dicom import (
    ABSENT,
    get_study_tags,
    make_dynamic_series,
    make_image_series,
    make_pet_series,
    make_suv_pattern,
    set_tags,
    write_series,
)

VALUES = np.rint(make_suv_pattern((12, 10, 14)) * 100)


def evaluate_ramp(points_mm):
    """A field that linear interpolation reproduces exactly."""
    return 1000 + points_mm @ [3.0, -2.0, 5.0]


def sample_ramp_series(positions, across=(1, 0, 0), down=(0, 1, 0), size=(20, 24), **tags):
    rows, columns = np.indices(size)
    plane = 2.0 * columns[..., None] * np.array(across) + 3.0 * rows[..., None] * np.array(down)
    values = np.array([evaluate_ramp(plane + position) for position in positions])
    geometry_tags = {
        "ImagePositionPatient": lambda index: np.round(positions[index], 4).tolist(),
        "ImageOrientationPatient": np.round([*across, *down], 7).tolist(),
    }
    return make_image_series(values, (2.0, 3.0, 2.0), **geometry_tags | tags)


def compute_ramp_error(volume):
    indices = np.moveaxis(np.indices(volume.voxels_zyx.shape)[::-1], 0, -1)
    return np.abs(volume.voxels_zyx - evaluate_ramp(volume.geometry.to_patient_mm(indices)))


def make_axial_positions(depths):
    return [np.array([0.0, 0.0, depth]) for depth in depths]


@pytest.mark.parametrize(
    ("across", "down"),
    [
        ((1, 0, 0), (0, 1, 0)),
        ((-1, 0, 0), (0, 1, 0)),
        ((1, 0, 0), (0, 0, -1)),
        ((0, 1, 0), (0, 0, -1)),
        ((0, -1, 0), (-1, 0, 0)),
        ((0.8, 0.6, 0), (-0.6, 0.8, 0)),
    ],
)
def test_voxel_positions_are_independent_of_plane_and_file_order(tmp_path, across, down):
    datasets = sample_ramp_series(
        [2.0 * n * np.cross(across, down) for n in range(7)], across, down
    )
    random.Random(1).shuffle(datasets)
    volume = load_volume(write_series(tmp_path, datasets, "IM{}"))
    assert compute_ramp_error(volume).max() < 0.05
    assert np.diag(volume.geometry.axes).min() > 0.7


def test_position_jitter_is_not_resampled(tmp_path):
    depths = 3.27 * np.arange(12) + np.random.default_rng(0).uniform(-0.06, 0.06, 12)
    tags = {"ImagePositionPatient": lambda index: [0, 0.01 * (index % 2), round(depths[index], 3)]}
    scan = load_scan(write_series(tmp_path, make_image_series(VALUES, slope=1, **tags)))
    assert (scan.volume.voxels_zyx == VALUES).all()
    assert scan.notes == []


def test_gantry_tilt_is_resampled_with_note(tmp_path):
    down = (0, np.cos(0.3), -np.sin(0.3))
    scan = load_scan(
        write_series(
            tmp_path, sample_ramp_series(make_axial_positions(2.0 * np.arange(10)), down=down)
        )
    )
    assert compute_ramp_error(scan.volume)[:, 4:-4].max() < 0.05
    assert "tilt of 17.2°" in scan.notes[0]


@pytest.mark.parametrize("thick", [True, False])
def test_uneven_slab_spacing_is_resampled_with_note(tmp_path, thick):
    depths = [0, 2, 4, 6, 8, 12, 16, 20, 24]
    tags = {"SliceThickness": lambda index: 4 if thick and index > 4 else 2}
    scan = load_scan(
        write_series(tmp_path, sample_ramp_series(make_axial_positions(depths), **tags))
    )
    assert scan.volume.voxels_zyx.shape[0] == 13
    assert compute_ramp_error(scan.volume).max() < 0.05
    assert "uneven slice spacing" in scan.notes[0]


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("lost", [[1], [10], [20], [5, 6, 7], [4, 6], [4, 6, 8, 10], [3, 15]])
def test_a_missing_slice_is_refused(tmp_path, lost, numbered):
    datasets = sample_ramp_series(
        make_axial_positions(2.0 * np.arange(22)), **{} if numbered else {"InstanceNumber": ABSENT}
    )
    write_series(tmp_path, [dataset for index, dataset in enumerate(datasets) if index not in lost])
    with pytest.raises(InputError, match="slice is missing"):
        load_volume(tmp_path)


@pytest.mark.parametrize("lost", range(1, 12))
def test_a_slice_missing_from_slabs_is_refused(tmp_path, lost):
    depths = [0, 2, 4, 6, 8, 10, 11, 16, 21, 26, 31, 36, 41]
    datasets = sample_ramp_series(
        make_axial_positions(depths), SliceThickness=lambda index: 2 if index < 6 else 5
    )
    write_series(tmp_path, datasets[:lost] + datasets[lost + 1 :])
    with pytest.raises(InputError, match="slice is missing"):
        load_volume(tmp_path)


def test_fewer_slices_than_declared_adds_note(tmp_path):
    scan = load_scan(write_series(tmp_path, make_pet_series(NumberOfSlices=6)[:4]))
    assert "4 of the scanner's 6" in scan.notes[0]


@pytest.mark.parametrize("kept_bytes", [-20, -300, 700, 400, 140])
@pytest.mark.parametrize("name", ["0000.dcm", "0005.dcm"])
def test_truncated_slice_is_rejected(tmp_path, name, kept_bytes):
    path = write_series(tmp_path, make_image_series(VALUES, slope=1)) / name
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=r"damaged|cut short|missing"):
        load_volume(tmp_path)


def test_duplicates_other_files_and_localiser_are_ignored(tmp_path):
    datasets = make_image_series(VALUES, slope=1)
    renamed = set_tags(deepcopy(datasets[:5]), SOPInstanceUID=lambda _: uid.generate_uid())
    localiser = set_tags(deepcopy(datasets[:1]), ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    for name, part in {"a": datasets, "copy": datasets[3:], "b": renamed, "c": localiser}.items():
        write_series(tmp_path / name, part)
    (tmp_path / "README.txt").write_text("Viewer included")
    (tmp_path / "empty").touch()
    assert (load_volume(tmp_path).voxels_zyx == VALUES).all()


def test_two_scans_under_one_uid_are_refused(tmp_path):
    first = make_image_series(VALUES, slope=1)
    second = make_image_series(
        VALUES + 1,
        slope=1,
        SeriesInstanceUID=first[0].SeriesInstanceUID,
        **get_study_tags(first[0]),
    )
    with pytest.raises(InputError, match="mixed"):
        load_volume(write_series(tmp_path, first + second))


def test_patients_are_never_merged_even_under_one_uid(tmp_path):
    first = make_image_series(VALUES, slope=1)
    write_series(tmp_path, first + set_tags(deepcopy(first), PatientID="P2"))
    assert [row["patient"] for row in inspect_source(tmp_path)["series"]] == [1, 2]
    with pytest.raises(InputError, match="more than one volume"):
        load_volume(tmp_path)


def test_a_broken_pet_beside_a_ct_does_not_yield_the_ct(tmp_path):
    pet = make_pet_series()
    with pytest.raises(InputError, match="more than one volume"):
        load_volume(write_series(tmp_path, pet[:2] + pet[3:] + make_image_series(VALUES)))


def test_dynamic_series_loads_requested_frame(tmp_path):
    write_series(tmp_path, make_dynamic_series())
    with pytest.raises(InputError, match="3 time frames"):
        load_volume(tmp_path)
    for frame in (1, 2, 3):
        voxels = load_scan(tmp_path, time_frame=frame).volume.voxels_zyx
        np.testing.assert_allclose(voxels, make_suv_pattern() * frame, rtol=2e-3)


def test_a_dynamic_series_that_lacks_an_image_is_refused(tmp_path):
    datasets = make_dynamic_series()
    with pytest.raises(InputError, match="missing from a time frame"):
        load_scan(write_series(tmp_path, datasets[:8] + datasets[9:]), time_frame=1)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_compressed_series_give_the_same_values(tmp_path, syntax):
    values = np.rint(make_suv_pattern((3, 32, 40)) * 100)
    datasets = make_image_series(values, slope=1, RescaleIntercept=-1024)
    for dataset in datasets:
        dataset.compress(syntax)
    volume = load_volume(write_series(tmp_path, datasets))
    assert volume.units == Units.HU
    assert (volume.voxels_zyx == values - 1024).all()


def test_old_files_without_a_preamble_are_read(tmp_path):
    for index, dataset in enumerate(make_image_series(VALUES, slope=1)):
        del dataset.file_meta
        dataset.save_as(tmp_path / str(index), implicit_vr=True, little_endian=True)
    assert (load_volume(tmp_path).voxels_zyx == VALUES).all()


def test_monochrome1_changes_no_value(tmp_path):
    write_series(tmp_path, make_pet_series(PhotometricInterpretation="MONOCHROME1"))
    np.testing.assert_allclose(load_volume(tmp_path).voxels_zyx, make_suv_pattern(), rtol=5e-4)


def test_values_beyond_int16_are_preserved(tmp_path):
    values = VALUES * 150
    write_series(tmp_path, make_image_series(values - 30_000, slope=1, RescaleIntercept=30_000))
    assert (load_volume(tmp_path).voxels_zyx == values).all()


def test_a_huge_image_is_refused_before_it_is_decoded(tmp_path):
    write_series(tmp_path, make_image_series(VALUES, Rows=60_000, Columns=60_000))
    with pytest.raises(InputError, match="the limit is"):
        load_volume(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_corrupted_bytes_give_volume_or_input_error(tmp_path):
    rng, error_count = random.Random(7), 0
    path = write_series(tmp_path, make_pet_series()) / "0002.dcm"
    content = path.read_bytes()
    for _ in range(150):
        corrupted = bytearray(content)
        for _ in range(3):
            corrupted[rng.randrange(132, len(content) - 240)] = rng.randrange(256)
        path.write_bytes(corrupted)
        try:
            assert np.isfinite(load_volume(tmp_path).voxels_zyx).all()
        except InputError:
            error_count += 1
    assert 20 < error_count < 150
