import pytest

from studies.core.models import AuditEntry
from studies.datasets.demographics import get_cohort_demographics
from studies.datasets.services import create_dataset
from studies.datasets.store import (
    get_or_create_arm,
    get_or_create_case,
    get_primary_volume,
    load_volume,
    store_volume,
)
from tests.support.dataset_factories import get_scale_factors, save_volume
from tests.support.dicom import (
    ABSENT,
    F18_HALF_LIFE_S,
    get_study_tags,
    make_pet_series,
    make_suv_pattern,
    write_series,
)
from tests.support.forms import get_form_values
from tests.support.studies import create_locked_phase, make_block


def post_correction(client, case, **values):
    return client.post(f"/cases/{case.pk}/correct/", values, follow=True)


def store_derived_volume(case):
    return store_volume(
        case, get_or_create_arm(case.dataset, "VHC"), load_volume(get_primary_volume(case))
    )


def get_stale_arms(case):
    return [stimulus.arm.name for stimulus in case.stimuli.filter(stale=True)]


def test_a_missing_weight_is_named_and_can_be_supplied(tmp_path, dataset, import_source, client):
    import_source(
        write_series(tmp_path, make_pet_series(PatientWeight=ABSENT, RadionuclideTotalDose=ABSENT))
    )
    case = dataset.cases.get()
    assert get_primary_volume(case).units == "arbitrary"
    assert "(0010,1030) is missing" in client.get(case.get_absolute_url()).text
    assert "(0018,1074) is missing" in post_correction(client, case, weight_kg=70).text
    assert "No SUV" not in post_correction(client, case, weight_kg=70, dose_mbq=350).text
    assert get_primary_volume(case).units == "SUVbw"
    assert get_scale_factors(dataset) == [{"Standard": 1}]


@pytest.mark.parametrize("units", ["BQML", "GML"])
@pytest.mark.parametrize(
    ("values", "factor"),
    [
        ({"dose_mbq": 175}, 2),
        ({"weight_kg": 105}, 1.5),
        ({"uptake_min": 60 + F18_HALF_LIFE_S / 60}, 2),
    ],
)
def test_correction_changes_suv_is_logged_and_marks_derived_arms_stale(
    tmp_path, dataset, import_source, client, units, values, factor
):
    import_source(
        write_series(
            tmp_path, make_pet_series(Units=units, **{"per_suv": 1} if units == "GML" else {})
        )
    )
    store_derived_volume(case := dataset.cases.get())
    post_correction(client, case, **values)
    assert get_scale_factors(dataset) == [{"Standard": factor, "VHC": 1}]
    assert get_stale_arms(case) == ["VHC"]
    assert AuditEntry.objects.get(action="corrected SUV").details == {"before": {}, "after": values}
    stale = case.stimuli.get(stale=True)
    assert "stale" in client.get(f"/api/stimuli/{stale.pk}/dicom/").json()["detail"]
    store_derived_volume(case)
    assert get_stale_arms(case) == []
    post_correction(client, case)
    assert get_scale_factors(dataset) == [{"Standard": 1, "VHC": factor}]
    assert get_stale_arms(case) == ["VHC"]


def test_correction_without_suv_change_marks_nothing_stale(
    tmp_path, dataset, import_source, client
):
    import_source(write_series(tmp_path, make_pet_series()))
    store_derived_volume(case := dataset.cases.get())
    post_correction(client, case, height_m=1.8, weight_kg=70)
    assert get_stale_arms(case) == []
    assert dataset.cases.get().subject.height_m == 1.8


def test_implausible_correction_is_rejected(tmp_path, dataset, import_source, client):
    import_source(write_series(tmp_path, make_pet_series()))
    assert (
        "less than or equal to" in post_correction(client, dataset.cases.get(), dose_mbq=350e6).text
    )
    assert get_scale_factors(dataset) == [{"Standard": 1}]


def test_correction_applies_to_arms_imported_before_and_after_it(
    tmp_path, dataset, import_source, client
):
    pet = make_pet_series()
    import_source(write_series(tmp_path / "a", pet))
    import_source(
        write_series(tmp_path / "b", make_pet_series(**get_study_tags(pet[0]))), arm="Before"
    )
    post_correction(client, dataset.cases.get(), dose_mbq=175)
    import_source(
        write_series(tmp_path / "c", make_pet_series(**get_study_tags(pet[0]))), arm="After"
    )
    import_source(tmp_path / "a")
    assert get_scale_factors(dataset) == [{"Standard": 2, "Before": 2, "After": 2}]


def test_correction_keeps_frozen_volumes_and_marks_them_stale(
    tmp_path, cast, dataset, import_source, client
):
    for n in (1, 2, 3):
        import_source(
            write_series(tmp_path / str(n), make_pet_series(PatientWeight=70 * n, PatientID=str(n)))
        )
    for index, case in enumerate(dataset.cases.order_by("created_at")):
        volume = load_volume(get_primary_volume(case))
        store_volume(
            case,
            get_or_create_arm(dataset, "VHC"),
            volume.with_voxels(volume.voxels_zyx + index + 1),
        )
    create_locked_phase(cast, make_block(dataset))
    before = get_scale_factors(dataset)
    post_correction(client, case, dose_mbq=175)
    assert get_scale_factors(dataset) == before
    assert sorted(get_stale_arms(case)) == ["Standard", "VHC"]
    assert "in use by a study" in client.delete(f"/api/datasets/{dataset.pk}/").json()["detail"]
    assert get_scale_factors(dataset) == before


def test_a_file_stays_stale_until_a_new_one_replaces_it(tmp_path, dataset, import_source, client):
    import_source(write_series(tmp_path / "pet", make_pet_series()))
    import_source(save_volume(tmp_path / "P1.nii"), arm="Vendor")
    post_correction(client, case := dataset.cases.get(), dose_mbq=175)
    import_source(tmp_path / "P1.nii", arm="Vendor")
    assert get_stale_arms(case) == ["Vendor"]
    import_source(save_volume(tmp_path / "P1.nii", make_suv_pattern() * 2), arm="Vendor")
    assert (get_stale_arms(case), get_scale_factors(dataset)) == (
        [],
        [{"Standard": 2, "Vendor": 2}],
    )


def test_corrected_weight_shows_only_on_its_case(tmp_path, cast, dataset, import_source, client):
    import_source(write_series(tmp_path / "a", make_pet_series()))
    import_source(
        write_series(tmp_path / "b", make_pet_series(PatientWeight=60, PatientAge="063Y"))
    )
    first, second = dataset.cases.order_by("created_at")
    derived = get_or_create_case(create_dataset(cast.project, None), "Derived", first.subject)
    post_correction(client, first, weight_kg=104)
    for case, weight_kg, age_years in ((first, 104, 61), (second, 60, 63), (derived, 70, 61)):
        page = client.get(case.get_absolute_url()).text
        assert f"<span>{weight_kg} kg</span>" in page
        assert f"<span>{age_years} years</span>" in page
    assert get_cohort_demographics(dataset.cases.all()) == [("F", 62, 82, 1.75)]
    assert get_cohort_demographics(dataset.cases.filter(pk=second.pk)) == [("F", 63, 60, 1.75)]


def test_stale_correction_form_does_not_revert_another_edit(
    tmp_path, dataset, import_source, client
):
    import_source(write_series(tmp_path, make_pet_series()))
    case = dataset.cases.get()
    form_values = get_form_values(client.get(case.get_absolute_url()), "weight_kg")
    post_correction(client, case, **form_values | {"weight_kg": 105})
    response = post_correction(client, case, **form_values | {"dose_mbq": 175})
    assert "another edit was made" in response.text
    assert dataset.cases.get().correction == {"weight_kg": 105}
    post_correction(client, case, **get_form_values(response, "weight_kg"))
    assert dataset.cases.get().correction == {"weight_kg": 105, "dose_mbq": 175}
