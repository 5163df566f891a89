"""A series never joins a case or an arm that its identifiers contradict."""

from itertools import permutations

import pytest

from inference.errors import InputError
from studies.datasets.arms import get_baseline_arm
from studies.datasets.models import Arm
from tests.support.dataset_factories import (
    get_scale_factors,
    get_statuses,
    make_box_mask,
    make_ct_values,
    save_volume,
)
from tests.support.dicom import (
    ABSENT,
    get_study_tags,
    make_image_series,
    make_pet_series,
    make_suv_pattern,
    write_series,
)

STANDARD_ONLY = [{"Standard": 1}, {"Standard": 2}]
TWO_ARMS = [{"Standard": n, "Vendor": n + 0.5} for n in (1, 2)]


def write_manifest(directory, *rows):
    (directory / "manifest.csv").write_text("\n".join(["file,case,arm", *rows]))
    return directory


def get_error_details(outcomes):
    return [outcome.detail for outcome in outcomes if outcome.status == "unusable"]


@pytest.fixture
def pets(tmp_path, import_source):
    series = {n: make_pet_series(make_suv_pattern() * n, PatientID=f"P{n}") for n in (1, 2)}
    import_source(write_series(tmp_path / "first", series[1] + series[2]))
    return series


@pytest.mark.parametrize(
    ("kept_tag", "identifier"),
    [
        ("PatientID", "Patient ID"),
        ("FrameOfReferenceUID", "frame of reference"),
        ("StudyInstanceUID", "study"),
    ],
)
def test_swapped_rows_are_refused_by_any_one_identifier(
    tmp_path, dataset, import_source, pets, kept_tag, identifier
):
    directory = tmp_path / "vendor"
    for n, pet in pets.items():
        tags = {"PatientID": f"VENDOR-{n}", kept_tag: pet[0].get(kept_tag)}
        write_series(directory / f"v{n}", make_pet_series(make_suv_pattern() * (n + 0.5), **tags))
    errors = get_error_details(
        import_source(write_manifest(directory, "v1,P2,Vendor", "v2,P1,Vendor"))
    )
    assert [identifier in error and "swapped" in error for error in errors] == [True] * 2
    assert get_scale_factors(dataset) == STANDARD_ONLY
    import_source(write_manifest(directory, "v1,P1,Vendor", "v2,P2,Vendor"))
    assert get_scale_factors(dataset) == TWO_ARMS
    repeated = import_source(write_manifest(directory, "v1,P2,Vendor", "v2,P1,Vendor"))
    assert get_statuses(repeated) == ["unusable"] * 2


@pytest.mark.parametrize("same_patient", [False, True])
@pytest.mark.parametrize("order", list(permutations("ABC")))
def test_no_order_of_rows_mixes_scans_in_one_delivery(
    tmp_path, dataset, import_source, order, same_patient
):
    rows = []
    for n, (case, vendor_case) in enumerate(zip("ABC", order, strict=True), 1):
        pet = make_pet_series(make_suv_pattern() * n, PatientID="P" if same_patient else f"P{n}")
        write_series(tmp_path / f"s{n}", pet)
        write_series(
            tmp_path / f"v{n}",
            make_pet_series(make_suv_pattern() * (n + 0.5), **get_study_tags(pet[0])),
        )
        rows += [f"s{n},{case},Standard", f"v{n},{vendor_case},Vendor"]
    import_source(write_manifest(tmp_path, *rows))
    assert get_scale_factors(dataset) == [
        {"Standard": n} | ({"Vendor": n + 0.5} if case == vendor_case else {})
        for n, (case, vendor_case) in enumerate(zip("ABC", order, strict=True), 1)
    ]


def test_new_cases_are_not_named_by_each_others_patient_ids(tmp_path, dataset, import_source):
    for n in (1, 2):
        write_series(tmp_path / f"s{n}", make_pet_series(PatientID=f"P{n}"))
    outcomes = import_source(write_manifest(tmp_path, "s1,P2,Standard", "s2,P1,Standard"))
    assert get_statuses(outcomes) == ["unusable"] * 2


def test_mistyped_case_does_not_duplicate_a_scan(tmp_path, dataset, import_source, pets):
    write_series(tmp_path / "vendor" / "v", make_pet_series(**get_study_tags(pets[1][0])))
    (error,) = get_error_details(import_source(write_manifest(tmp_path / "vendor", "v,P11,Vendor")))
    assert "does not exist" in error
    assert get_scale_factors(dataset) == STANDARD_ONLY


def test_mask_joins_the_case_that_the_manifest_gives(tmp_path, dataset, import_source, pets):
    directory = save_volume(tmp_path / "masks" / "P1_mask.nii", make_box_mask(2)).parent
    import_source(write_manifest(directory, "P1_mask.nii,P2,Standard"))
    assert [case.regions.count() for case in dataset.cases.order_by("created_at")] == [0, 1]


def test_ct_of_another_patient_is_refused_on_a_case_page(tmp_path, dataset, import_source, pets):
    ct = make_image_series(make_ct_values(), slope=1, PatientID="P2", FrameOfReferenceUID=ABSENT)
    case = dataset.cases.earliest("created_at")
    (error,) = get_error_details(import_source(write_series(tmp_path / "ct", ct), case=case.pk))
    assert "Patient ID" in error


@pytest.mark.parametrize("kept_tag", ["FrameOfReferenceUID", "StudyInstanceUID", "PatientID"])
@pytest.mark.parametrize("with_originals", [False, True])
def test_vendor_series_without_an_arm_is_refused(
    tmp_path, dataset, import_source, pets, kept_tag, with_originals
):
    directory = tmp_path / ("first" if with_originals else "vendor")
    for n, pet in pets.items():
        tags = {"PatientID": f"P{n}", kept_tag: pet[0].get(kept_tag)}
        write_series(directory / f"v{n}", make_pet_series(make_suv_pattern() * (n + 0.5), **tags))
    errors = get_error_details(import_source(directory))
    assert ["name its arm" in error for error in errors] == [True] * 2
    assert get_scale_factors(dataset) == STANDARD_ONLY
    for n in pets:
        import_source(directory / f"v{n}", arm="Vendor")
    assert get_scale_factors(dataset) == TWO_ARMS


def test_two_versions_in_one_import_need_a_named_arm(tmp_path, dataset, import_source):
    pet = make_pet_series()
    write_series(tmp_path, pet + make_pet_series(make_suv_pattern() * 2, **get_study_tags(pet[0])))
    assert get_statuses(import_source(tmp_path)) == ["unusable"] * 2
    import_source(tmp_path, arm="Standard")
    assert get_scale_factors(dataset) == STANDARD_ONLY
    assert get_statuses(import_source(tmp_path)) == ["already there"] * 2


def test_damaged_version_does_not_block_the_usable_one(tmp_path, dataset, import_source):
    pet = make_pet_series()
    damaged = make_pet_series(**get_study_tags(pet[0]))
    outcomes = import_source(write_series(tmp_path, pet + damaged[:2] + damaged[3:]))
    assert get_statuses(outcomes) == ["added", "unusable"]


def test_follow_up_scan_is_a_new_case(tmp_path, dataset, import_source, pets):
    follow_up = make_pet_series(PatientID="P1", RadionuclideTotalDose=340e6)
    assert get_statuses(import_source(write_series(tmp_path / "later", follow_up))) == ["added"]
    assert dataset.cases.count() == 3


def test_several_arms_leave_the_baseline_to_the_coordinator(tmp_path, dataset, import_source):
    for n, arm in enumerate(("AI", "Scanner"), 1):
        save_volume(tmp_path / "arms" / arm / "p1.nii", make_suv_pattern() * n)
    import_source(tmp_path / "arms", arm_folders=True)
    assert get_baseline_arm(dataset) is None
    with pytest.raises(InputError, match="one of AI, Scanner"):
        import_source(save_volume(tmp_path / "p2.nii"))


@pytest.mark.parametrize("origin", [Arm.Origin.SIMULATED, Arm.Origin.DENOISED])
def test_scan_does_not_join_generated_images(tmp_path, dataset, import_source, pets, origin):
    dataset.arms.update(origin=origin)
    assert get_statuses(import_source(save_volume(tmp_path / "P3.nii"))) == ["unusable"]
    assert get_scale_factors(dataset) == STANDARD_ONLY
