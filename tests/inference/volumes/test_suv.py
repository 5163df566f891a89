"""Every rule for SUVbw, on DICOM that the tests write."""

from math import exp, log

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pydicom import uid

from inference.errors import InputError
from inference.volumes.sources import load_scan, load_volume
from inference.volumes.suv.factors import apply_suv_correction, compute_suv_factors
from inference.volumes.suv.facts import PetFacts, SuvCorrection
from inference.volumes.volume import Units
from tests.support.dicom import (
    ABSENT,
    BQML_PER_SUV,
    DOSE_BQ,
    F18_HALF_LIFE_S,
    as_enhanced_pet,
    make_pet_series,
    make_suv_pattern,
    write_series,
)

ZR89_S, GA68_S = 282_276.0, 4057.7
START, CLOCK = "RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"
HALF_LIFE, DOSE = "RadionuclideHalfLife", "RadionuclideTotalDose"
MEAN_AT_S = F18_HALF_LIFE_S / log(2) * log((x := 300 * log(2) / F18_HALF_LIFE_S) / (1 - exp(-x)))
GE, SIEMENS, PHILIPS = "GE MEDICAL SYSTEMS", "SIEMENS", "Philips Medical Systems"


def compute_bqml_per_suv(seconds, half_life_s=F18_HALF_LIFE_S):
    return DOSE_BQ * 0.5 ** (np.asarray(seconds) / half_life_s) / 70_000


def select_by_bed(first, second):
    return lambda index: first if index < 3 else second


def assert_loads_suv_pattern(directory, datasets):
    volume = load_volume(write_series(directory, datasets))
    assert volume.units == Units.SUV
    np.testing.assert_allclose(volume.voxels_zyx, make_suv_pattern(), rtol=5e-4)


def add_private_elements(datasets, *elements, syntax=uid.ExplicitVRLittleEndian):
    for dataset in datasets:
        dataset.file_meta.TransferSyntaxUID = syntax
        for element in elements:
            dataset.add_new(*element)
    return datasets


TWO_BEDS = {"AcquisitionTime": select_by_bed("110000", "110500")}
REWRITTEN = {"SeriesTime": "143000", "AcquisitionTime": select_by_bed("110200", "110700")}
MIDNIGHT = {"SeriesTime": "003000", "AcquisitionTime": "003000", CLOCK: "233000"}
CONVERTIBLE = {
    "a slope for each slice": (BQML_PER_SUV, {}),
    "dose in MBq": (BQML_PER_SUV, {DOSE: 350}),
    "weight in grams": (BQML_PER_SUV, {"PatientWeight": 70_000}),
    "corrected to the injection": (
        compute_bqml_per_suv(0),
        {"DecayCorrection": "ADMIN", START: ABSENT, CLOCK: ABSENT},
    ),
    "not corrected for decay": (
        compute_bqml_per_suv(3600 + MEAN_AT_S + np.repeat([0, 300], 3)),
        {"DecayCorrection": "NONE", "CorrectedImage": "ATTN", **TWO_BEDS},
    ),
    "not corrected, every bed stamped alike": (
        compute_bqml_per_suv(3600 + MEAN_AT_S + np.repeat([0, 300], 3)),
        {
            "DecayCorrection": "NONE",
            "Manufacturer": GE,
            "FrameReferenceTime": select_by_bed(0, 300_000),
        },
    ),
    "not corrected, every bed stamped alike, not by GE": (
        compute_bqml_per_suv(3600 + MEAN_AT_S + np.repeat([0, 300], 3)),
        {"DecayCorrection": "NONE", "FrameReferenceTime": select_by_bed(150_000, 450_000)},
    ),
    "two beds": (BQML_PER_SUV, TWO_BEDS),
    "series time rewritten": (
        BQML_PER_SUV,
        REWRITTEN
        | {
            "FrameReferenceTime": select_by_bed(
                *(round(1000 * (s + MEAN_AT_S)) for s in (120, 420))
            )
        },
    ),
    "series time rewritten, GE": (
        BQML_PER_SUV,
        REWRITTEN
        | {
            "Manufacturer": GE,
            "FrameReferenceTime": select_by_bed(120_000, 420_000),
            "ActualFrameDuration": ABSENT,
        },
    ),
    "series time rewritten, GE beds stamped alike": (
        BQML_PER_SUV,
        {
            "SeriesTime": "143000",
            "Manufacturer": GE,
            "FrameReferenceTime": select_by_bed(300_000, 0),
        },
    ),
    "series rewritten on a later day": (
        BQML_PER_SUV,
        {
            "SeriesDate": "20250312",
            "SeriesTime": "080000",
            "FrameReferenceTime": round(1000 * MEAN_AT_S),
        },
    ),
    "series time alone before the beds": (
        BQML_PER_SUV,
        {"AcquisitionTime": "110500", "FrameReferenceTime": ABSENT},
    ),
    "injected on the stroke of midnight": (
        BQML_PER_SUV,
        {START: ABSENT, CLOCK: "000000", "SeriesTime": "010000", "AcquisitionTime": "010000"},
    ),
    "only the injection's time": (BQML_PER_SUV, {START: ABSENT}),
    "only its date and time": (BQML_PER_SUV, {CLOCK: ABSENT}),
    "its date without a time": (BQML_PER_SUV, {START: "20250310"}),
    "a placeholder date and time": (BQML_PER_SUV, {START: "19000101000000"}),
    "times without seconds": (BQML_PER_SUV, {START: ABSENT, CLOCK: "1000", "SeriesTime": "1100"}),
    "another time zone": (
        BQML_PER_SUV,
        {START: "20250310090000+0000", CLOCK: ABSENT, "TimezoneOffsetFromUTC": "+0100"},
    ),
    "the injection in UTC, the rest in no stated zone": (
        BQML_PER_SUV,
        {START: "20250310090000+0000"},
    ),
    "midnight, dated": (BQML_PER_SUV, MIDNIGHT | {START: "20250309233000"}),
    "midnight, undated": (BQML_PER_SUV, MIDNIGHT | {START: ABSENT}),
    "midnight, one date for all": (BQML_PER_SUV, MIDNIGHT | {START: "20250310233000"}),
    "midnight, scan dates shifted": (
        BQML_PER_SUV,
        MIDNIGHT
        | {START: "20250309233000", "SeriesDate": "19600101", "AcquisitionDate": "19600101"},
    ),
    "midnight between beds of one date": (
        BQML_PER_SUV,
        {
            START: ABSENT,
            CLOCK: "225800",
            "SeriesTime": "235800",
            "AcquisitionTime": select_by_bed("235800", "000300"),
        },
    ),
    "injection date shifted by a day": (BQML_PER_SUV, {START: "20250309100000"}),
    "series date shifted": (BQML_PER_SUV, {"SeriesDate": "20240101"}),
    "no dates": (BQML_PER_SUV, {"SeriesDate": "", "AcquisitionDate": "", START: ABSENT}),
    "injected just after the start": (
        compute_bqml_per_suv(-20),
        {START: "20250310110020", CLOCK: "110020"},
    ),
    "gallium": (compute_bqml_per_suv(3600, GA68_S), {HALF_LIFE: GA68_S}),
    "zirconium after days": (
        compute_bqml_per_suv(3 * 86_400 + 3600, ZR89_S),
        {HALF_LIFE: ZR89_S, START: "20250307100000"},
    ),
    "SUV already": (1, {"Units": "GML", "PatientWeight": ABSENT, DOSE: ABSENT}),
    "body surface": (7.184e-3 * 70**0.425 * 175**0.725 * 10 / 70, {"Units": "CM2ML"}),
}


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_convertible_series_loads_in_suv(tmp_path, name):
    per_suv, tags = CONVERTIBLE[name]
    assert_loads_suv_pattern(tmp_path, make_pet_series(per_suv=per_suv, **tags))


@pytest.mark.parametrize("size", [1.75, 175])
@pytest.mark.parametrize("sex", "MFO")
@pytest.mark.parametrize(
    ("kind", "man_kg", "woman_kg"),
    [
        ("BW", 70, 70),
        ("LBM", 57.8, 51.22),
        ("LBMJAMES128", 56.52, 51.22),
        ("LBMJANMA", 55.857, 45.197),
        ("IBW", 72.38, 66.43),
    ],
)
def test_each_kind_of_suv_becomes_body_weight(tmp_path, kind, man_kg, woman_kg, sex, size):
    mass_kg = {"M": man_kg, "F": woman_kg, "O": (man_kg + woman_kg) / 2}[sex]
    tags = {"Units": "GML", "SUVType": kind, "PatientSex": sex, "PatientSize": size}
    assert_loads_suv_pattern(tmp_path, make_pet_series(per_suv=mass_kg / 70, **tags))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("tags", "per_suv", "elements"),
    [
        ({"Manufacturer": PHILIPS, "Units": "CNTS"}, 2000, [(0x70531000, "DS", "0.0005")]),
        (
            {"Manufacturer": PHILIPS, "Units": "CNTS"},
            BQML_PER_SUV / 4,
            [(0x70531000, "DS", "0"), (0x70531009, "DS", "4")],
        ),
        (
            {"Units": "CNTS"},
            2000,
            [
                (0x70530010, "LO", "Other"),
                (0x70531000, "DS", "9"),
                (0x70530011, "LO", "Philips PET Private Group"),
                (0x70531100, "DS", "0.0005"),
            ],
        ),
        (
            {"Manufacturer": GE, **REWRITTEN},
            BQML_PER_SUV,
            [(0x0009100D, "DT", "20250310110000.00")],
        ),
        (
            {"Manufacturer": GE, START: ABSENT, CLOCK: ABSENT},
            BQML_PER_SUV,
            [(0x00090010, "LO", "GEMS_PETD_01"), (0x0009103B, "DT", "20250310100000")],
        ),
        (
            {"Manufacturer": SIEMENS, **REWRITTEN},
            BQML_PER_SUV,
            [(0x00710010, "LO", "SIEMENS MED PT"), (0x00711022, "DT", "20110704110000")],
        ),
        (
            {"Manufacturer": SIEMENS, HALF_LIFE: ZR89_S, START: "20250307100000"},
            compute_bqml_per_suv(3 * 86_400 + 3600, ZR89_S),
            [(0x00711022, "DT", "20110704110000")],
        ),
    ],
)
def test_vendors_private_values_are_used(tmp_path, tags, per_suv, elements, syntax):
    assert_loads_suv_pattern(
        tmp_path,
        add_private_elements(make_pet_series(per_suv=per_suv, **tags), *elements, syntax=syntax),
    )


def test_other_vendors_private_value_is_ignored(tmp_path):
    assert_loads_suv_pattern(
        tmp_path, add_private_elements(make_pet_series(), (0x0009100D, "DT", "20250310104000"))
    )


@pytest.mark.parametrize(
    ("per_suv", "unit", "frame_content", "tags"),
    [
        (
            BQML_PER_SUV,
            "Bq/ml",
            {},
            {"DecayCorrected": "YES", "DecayCorrectionDateTime": "20250310110000"},
        ),
        (
            compute_bqml_per_suv(0),
            "Bq/ml",
            {},
            {"DecayCorrected": "YES", "DecayCorrectionDateTime": "20250310100000"},
        ),
        (
            compute_bqml_per_suv(np.repeat([3660, 3960], 3)),
            "Bq/ml",
            {"FrameReferenceDateTime": select_by_bed("20250310110100", "20250310110600")},
            {"DecayCorrected": "NO"},
        ),
        (
            BQML_PER_SUV,
            "Bq/ml",
            {"FrameAcquisitionDateTime": lambda _: "20250310110000+0100"},
            {
                "DecayCorrected": "YES",
                "DecayCorrectionDateTime": "20250310110000+0100",
                START: "20250310090000+0000",
            },
        ),
        (1, "g/ml{SUVbw}", {}, {}),
        (1, "{SUVbw}g/ml", {}, {}),
        (51.22 / 70, "g/ml{SUVlbm(James128)}", {}, {}),
        (45.197 / 70, "g/ml{SUVlbm(Janma)}", {}, {}),
    ],
)
def test_enhanced_pet_loads_in_suv(tmp_path, per_suv, unit, frame_content, tags):
    def get_frame_content(index):
        return {keyword: value(index) for keyword, value in frame_content.items()}

    series = make_pet_series(per_suv=per_suv, SeriesTime="150000")
    assert_loads_suv_pattern(tmp_path, as_enhanced_pet(series, unit, get_frame_content, **tags))


BLANKED = {START: "20250310000000", CLOCK: "000000"}
IBW = {"Units": "GML", "SUVType": "IBW"}


@pytest.mark.parametrize(
    ("tags", "named"),
    [
        ({"PatientWeight": ABSENT}, "0010,1030"),
        ({"PatientWeight": 0}, "0010,1030"),
        ({"PatientWeight": 1}, "0010,1030"),
        ({"PatientWeight": 700}, "0010,1030"),
        (IBW | {"PatientSex": ABSENT}, "0010,0040"),
        (IBW | {"PatientSex": "X"}, "0010,0040"),
        (IBW | {"PatientSize": ABSENT}, "0010,1020"),
        (IBW | {"PatientSize": 0}, "0010,1020"),
        ({"Units": "GML", "SUVType": "BSA"}, "0054,1006"),
        ({"Units": "CNTS", "Manufacturer": PHILIPS}, "7053,1009"),
        ({"Units": "PROPCNTS"}, "PROPCNTS"),
        ({"Units": ABSENT}, "0054,1001"),
        ({"Units": select_by_bed("BQML", "GML")}, "disagree"),
        ({DOSE: select_by_bed(350e6, 300e6)}, "disagree"),
        ({DOSE: ABSENT}, "0018,1074"),
        ({DOSE: -1}, "0018,1074"),
        ({DOSE: 350_000}, "0018,1074"),
        ({HALF_LIFE: ABSENT}, "0018,1075"),
        ({HALF_LIFE: 109.77}, "0018,107"),
        ({"RescaleSlope": ABSENT}, "0028,1053"),
        ({"DecayCorrection": ABSENT}, "0054,1102"),
        ({"CorrectedImage": ["DECY"]}, "attenuation"),
        ({"CorrectedImage": ["ATTN"]}, "DECY"),
        (REWRITTEN | {"ActualFrameDuration": ABSENT}, "0018,1242"),
        (REWRITTEN | {"FrameReferenceTime": ABSENT}, "0054,1300"),
        (REWRITTEN | {"FrameReferenceTime": -1000}, "0054,1300"),
        ({START: ABSENT, CLOCK: ABSENT}, "0018,1078"),
        ({START: "20250310113000", CLOCK: "113000"}, "after the scan"),
        (BLANKED | {"SeriesTime": "090000", "AcquisitionTime": "090000"}, "9 h before"),
        (BLANKED | {"SeriesTime": "000000", "AcquisitionTime": "000000"}, "anonymiser"),
        ({START: ABSENT, CLOCK: "150000"}, "after the scan"),
        ({START: "20200101090000"}, "disagree"),
        ({HALF_LIFE: ZR89_S, START: ABSENT}, "0018,1078"),
        ({HALF_LIFE: ZR89_S, START: "19600101100000"}, "0018,1078"),
    ],
)
def test_invalid_suv_input_names_tag_and_keeps_stored_units(tmp_path, tags, named):
    write_series(tmp_path, make_pet_series(**tags))
    with pytest.raises(InputError, match=named):
        load_volume(tmp_path)
    volume = load_scan(tmp_path).volume
    assert volume.units == Units.ARBITRARY
    if "RescaleSlope" not in tags:
        np.testing.assert_allclose(volume.voxels_zyx, make_suv_pattern() * BQML_PER_SUV, rtol=5e-4)


def test_conflicting_injection_times_use_datetime_and_add_note(tmp_path):
    assert_loads_suv_pattern(tmp_path, make_pet_series(**{CLOCK: "094000"}))
    assert "20 min apart" in load_scan(tmp_path).notes[0]


def test_dose_in_millicuries_is_rejected(tmp_path):
    body = np.ones((20, 40, 40))
    write_series(tmp_path, make_pet_series(body, spacing_mm=(10, 10, 15), **{DOSE: 9.46}))
    with pytest.raises(InputError, match="0018,1074"):
        load_volume(tmp_path)


@pytest.mark.parametrize("orientation", [[1, 0, 0, 0, 1, 0], [1, 0, 0, 0, -1, 0]])
def test_a_supplied_half_life_corrects_each_bed_by_its_own_time(tmp_path, orientation):
    per_suv, tags = CONVERTIBLE["not corrected for decay"]
    tags = tags | {"ImageOrientationPatient": orientation}
    expected = load_volume(write_series(tmp_path / "a", make_pet_series(per_suv=per_suv, **tags)))
    scan = load_scan(
        write_series(tmp_path / "b", make_pet_series(per_suv=per_suv, **tags | {HALF_LIFE: ABSENT}))
    )
    corrected_volume = apply_suv_correction(
        scan.volume, scan.pet, SuvCorrection(), SuvCorrection(half_life_s=F18_HALF_LIFE_S)
    )
    np.testing.assert_allclose(corrected_volume.voxels_zyx, expected.voxels_zyx, rtol=1e-5)


@given(
    start_s=st.integers(0, 86_399),
    uptake_s=st.integers(0, 6 * 3600),
    shifts=st.tuples(st.integers(-60, 60), st.integers(-60, 60)),
)
def test_no_time_of_day_and_no_shift_of_dates_changes_the_suv(start_s, uptake_s, shifts):
    assume(start_s not in (0, uptake_s))  # a time of 00:00:00 may have been blanked
    facts = PetFacts(
        units="BQML",
        decay_correction="START",
        weight=70,
        dose=DOSE_BQ,
        half_life_s=F18_HALF_LIFE_S,
        acquired_s=[start_s],
        series_s=start_s + shifts[0] * 86_400,
        injected_s=start_s - uptake_s + shifts[1] * 86_400,
        depths_mm=[0],
    )
    assert compute_suv_factors(facts) == pytest.approx([1 / compute_bqml_per_suv(uptake_s)])
