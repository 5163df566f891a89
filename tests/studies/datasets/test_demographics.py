"""The API, exports and evaluation take each case's own values, and count it once."""

from studies.datasets.export import build_dicom_images
from studies.datasets.regions import add_region
from studies.experiments.measurement_tables import analyse_dataset, build_measurement_frame
from studies.experiments.measurements import measure_case
from tests.support.dataset_factories import make_box_mask
from tests.support.dicom import make_pet_series, write_series


def test_correction_leaves_the_subjects_other_case_unchanged(
    tmp_path, dataset, import_source, client
):
    import_source(write_series(tmp_path / "a", make_pet_series()))
    import_source(write_series(tmp_path / "b", make_pet_series(PatientWeight=60)))
    first, second = dataset.cases.order_by("created_at")
    body = {"weight_kg": 100, "height_m": 1.5}
    client.put(f"/api/cases/{first.pk}/correction/", body, "application/json")
    for case, expected in ((first, (100, 1.5)), (second, (60, 1.75))):
        subject = client.get(f"/api/cases/{case.pk}/").json()["subject"]
        assert (subject["weight_kg"], subject["height_m"]) == expected
        image = next(build_dicom_images(case.stimuli.get()))
        assert (image.PatientWeight, image.PatientSize) == expected
    listed = client.get("/api/cases/").json()["results"]
    assert [case["subject"]["weight_kg"] for case in listed] == [100, 60]
    assert analyse_dataset(dataset).subjects.measures["weight_kg"].mean == 80


def test_case_stored_with_two_liver_regions_counts_once(tmp_path, dataset, import_source):
    import_source(write_series(tmp_path, make_pet_series()))
    case = dataset.cases.get()
    for width in (2, 5):
        add_region(case, "Liver", "other", make_box_mask(width) > 0)
    case.regions.update(kind="liver")
    measure_case(case)
    assert sorted(build_measurement_frame(dataset)["measure"]) == ["Liver SUVmean", "NSTD"]
