import pytest

from inference.modalities import (
    INTENSITY_SCALES,
    MODALITY_SPECS,
    Modality,
    infer_dicom_code,
    is_emission_scan,
    list_scan_modalities,
)
from inference.volumes.volume import Units


def test_every_modality_and_unit_has_an_entry():
    assert set(MODALITY_SPECS) == set(Modality)
    assert set(INTENSITY_SCALES) == set(Units)


def test_scan_modalities_have_their_dicom_codes():
    codes = {spec.modality: spec.dicom_code for spec in list_scan_modalities()}
    assert codes == {"PET": "PT", "CT": "CT", "MR": "MR"}


@pytest.mark.parametrize(
    ("units", "expected"), [(Units.SUV, "PT"), (Units.HU, "CT"), (Units.ARBITRARY, "")]
)
def test_only_calibrated_units_imply_a_modality(units, expected):
    assert infer_dicom_code(units) == expected


@pytest.mark.parametrize(
    ("units", "dicom_code", "expected"),
    [
        (Units.SUV, "", True),
        (Units.ARBITRARY, "PT", True),
        (Units.ARBITRARY, "", False),
        (Units.ARBITRARY, "NM", False),
        (Units.HU, "CT", False),
    ],
)
def test_emission_scan_is_recognised_by_units_or_dicom_code(units, dicom_code, expected):
    assert is_emission_scan(units, dicom_code) is expected
