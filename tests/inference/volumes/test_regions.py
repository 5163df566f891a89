"""DICOM SEG and RTSTRUCT on an image's grid."""

import highdicom
import numpy as np
import pytest
from pydicom import uid
from pydicom.sr.codedict import codes

from inference.errors import InputError
from inference.volumes.archives import list_files
from inference.volumes.dicom.regions import read_region_set
from inference.volumes.privacy import filter_region_name
from inference.volumes.sources import load_volume
from tests.support.dicom import make_pet_series, make_structure_set, make_suv_pattern, write_series

SHAPE = (9, 10, 12)


def make_square(volume, low, high, k):
    corners = [(low, low, k), (high, low, k), (high, high, k), (low, high, k)]
    return volume.geometry.to_patient_mm(corners)


def rasterize_regions(directory, dataset, volume):
    region_set = read_region_set(list_files(write_series(directory, [dataset]), directory).files[0])
    return {name: rasterize(volume) for name, rasterize in region_set.regions}


@pytest.fixture
def scan(tmp_path):
    blank = [
        "PatientBirthDate",
        "AccessionNumber",
        "StudyID",
        "StudyTime",
        "ReferringPhysicianName",
    ]
    datasets = make_pet_series(make_suv_pattern(SHAPE), **dict.fromkeys(blank, ""))
    return datasets, load_volume(write_series(tmp_path / "pet", datasets))


def test_contours_make_holes_and_leave_skipped_slices_empty(tmp_path, scan):
    datasets, volume = scan
    ring = [make_square(volume, *edges, k) for k in (1, 2, 6) for edges in ((1.5, 7.5), (3.5, 5.5))]
    apart = [make_square(volume, -3, 2.5, k) for k in (0, 5)]
    masks = rasterize_regions(
        tmp_path / "rs", *make_structure_set(datasets, {"ring": ring, "apart": apart}), volume
    )
    expected = np.zeros(SHAPE, bool)
    expected[[1, 2, 6], 2:8, 2:8] = True
    expected[:, 4:6, 4:6] = False
    assert (masks["ring"] == expected).all()
    assert masks["apart"].sum(axis=(1, 2)).tolist() == [9, 0, 0, 0, 0, 9, 0, 0, 0]


def test_truncated_structure_set_is_rejected(tmp_path, scan):
    datasets, volume = scan
    drawn = make_structure_set(
        datasets, {"a": [make_square(volume, 1.5, 3.5, k) for k in (1, 2, 3)]}
    )
    content = (path := write_series(tmp_path / "rs", drawn) / "0000.dcm").read_bytes()
    for lost_bytes in range(1, 300, 7):
        path.write_bytes(content[:-lost_bytes])
        with pytest.raises(InputError, match="cut short"):
            read_region_set(list_files(path, tmp_path).files[0])


@pytest.mark.parametrize("planes", [np.arange(1.6, 6.5, 0.4), [2.25, 4, 5.75]])
def test_contours_from_a_ct_of_other_spacing_fill_the_same_extent(tmp_path, scan, planes):
    datasets, volume = scan
    drawn = make_structure_set(datasets, {"a": [make_square(volume, 1.5, 3.5, k) for k in planes]})
    mask = rasterize_regions(tmp_path / "rs", *drawn, volume)["a"]
    assert mask.sum(axis=(1, 2)).tolist() == [0, 0, 4, 4, 4, 4, 4, 0, 0]


def test_slanted_contours_are_refused(tmp_path, scan):
    datasets, volume = scan
    slanted = volume.geometry.to_patient_mm([(1, 1, 1), (8, 1, 1), (8, 8, 5), (1, 8, 5)])
    with pytest.raises(InputError, match="not parallel"):
        rasterize_regions(tmp_path / "rs", *make_structure_set(datasets, {"a": [slanted]}), volume)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_segmentation_with_omitted_frames_gives_each_segment(tmp_path, scan, kind):
    datasets, volume = scan
    labels = np.zeros(SHAPE, np.uint8)
    labels[[1, 2, 6], 1:4, 2:9], labels[[4, 8], 6:9, 0:2] = 1, 2
    descriptions = [
        highdicom.seg.SegmentDescription(number, label, codes.SCT.Tissue, code, "MANUAL")
        for number, label, code in (
            (1, "Segment 1", codes.SCT.Liver),
            (2, "Mass 2", codes.SCT.Mass),
        )
    ]
    segmentation = highdicom.seg.Segmentation(
        datasets, labels, kind, descriptions, uid.generate_uid(), 9, uid.generate_uid(), 1, *"abcd"
    )
    masks = {
        filter_region_name(k): v
        for k, v in rasterize_regions(tmp_path / "seg", segmentation, volume).items()
    }
    assert (masks["Liver"] == (labels == 1)).all()
    assert (masks["Mass 2"] == (labels == 2)).all()


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("GTV_Mass", "GTV Mass"),
        ("lesion 3", "lesion 3"),
        ("Smith liver 1961", "liver"),
        ("JSmith", ""),
    ],
)
def test_a_regions_name_keeps_only_anatomy(text, kept):
    assert filter_region_name(text) == kept
