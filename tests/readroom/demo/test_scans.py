"""`readroom demo --data` on a directory of mixed DICOM series."""

import pytest

from inference.errors import InputError
from readroom.demo.scans import prepare_pet_dataset
from tests.support.dataset_factories import make_ct_values
from tests.support.dicom import (
    ABSENT,
    make_image_series,
    make_pet_series,
    make_suv_pattern,
    write_series,
)


def write_scans(directory, *kinds):
    series_by_kind = {
        "pet": make_pet_series(PatientID="1"),
        "pet without suv": make_pet_series(
            2 * make_suv_pattern(), PatientID="2", PatientWeight=ABSENT
        ),
        "ct": make_image_series(make_ct_values(), slope=1, PatientID="3"),
    }
    for kind in kinds:
        write_series(directory / kind, series_by_kind[kind])
    return directory


def test_demo_imports_pet_and_ct_once_into_separate_datasets(cast, tmp_path):
    directory = write_scans(tmp_path, "pet", "pet without suv", "ct")
    for _ in range(2):
        assert prepare_pet_dataset(cast.project, cast.coordinator, directory).name == "Your PET"
    datasets = cast.project.datasets.values_list("name", "cases__stimuli__units")
    assert sorted(datasets) == [("Your CT", "HU"), ("Your PET", "SUVbw")]


def test_demo_rejects_directory_without_suv_pet_or_ct(cast, tmp_path):
    with pytest.raises(InputError, match="neither PET in SUV nor CT"):
        prepare_pet_dataset(
            cast.project, cast.coordinator, write_scans(tmp_path, "pet without suv")
        )
    assert not cast.project.datasets.exists()
