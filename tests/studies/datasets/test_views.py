"""The pages and API of datasets: regions, search, deletion and permissions."""

import hashlib

import numpy as np
import pytest
from django.urls import reverse

from inference.volumes.volume import Volume
from studies.core.storage import WRITE_STEP_BYTES
from studies.datasets import urls
from studies.datasets.models import Dataset, DicomServer, Subject
from studies.datasets.store import get_or_create_arm, get_or_create_case, load_volume, store_volume
from tests.support.dataset_factories import GRID, make_ct_values, save_volume
from tests.support.dicom import get_study_tags, make_image_series, make_pet_series, write_series


def test_ellipsoid_regions_accept_voxel_radii_and_threshold(
    tmp_path, dataset, import_source, client
):
    voxels = np.full((15, 15, 15), 1.1, np.float32)
    voxels[7, 7, 6:9] = 4.0, 9.0, 3.0
    import_source(save_volume(tmp_path / "a.nii", voxels))
    case, centre = dataset.cases.get(), GRID.to_patient_mm((7, 7, 7)).tolist()
    form = dict(zip("xyz", centre, strict=True)) | {"across": 4, "down": 4, "along": 5}
    client.post(f"/cases/{case.pk}/regions/", form | {"kind": "liver", "unit": "voxels"})
    body = {"case": str(case.pk), "kind": "lesion", "centre_mm": centre, "threshold_percent": 40}
    client.post("/api/regions/", body, content_type="application/json")
    assert [(r.name, r.voxel_count) for r in case.regions.all()] == [("Liver", 347), ("Lesion", 2)]
    outside = form | {"kind": "liver", "unit": "mm", "x": 900}
    assert "covers no voxel" in client.post(f"/cases/{case.pk}/regions/", outside).text
    client.post(f"/regions/{case.regions.last().pk}/", {"kind": "other"})
    client.post(f"/regions/{case.regions.first().pk}/")
    assert case.regions.get().kind == "other"


def test_a_case_is_found_by_its_patient_id(tmp_path, dataset, import_source, client):
    import_source(
        write_series(
            tmp_path, make_pet_series(PatientID="MRN-1") + make_pet_series(PatientID="MRN-2")
        )
    )
    first, second = dataset.cases.order_by("created_at")
    page = client.post(dataset.get_absolute_url(), {"find": " mrn-2 "}).context["page"]
    assert list(page) == [second] != [first]


def test_deleting_a_dataset_deletes_its_files_and_subjects(
    tmp_path, dataset, import_source, client, stored_files, django_capture_on_commit_callbacks
):
    pet = make_pet_series()
    held = make_pet_series(PatientID="P2", BurnedInAnnotation="YES")
    import_source(
        write_series(
            tmp_path, pet + held + make_image_series(make_ct_values(), **get_study_tags(pet[0]))
        )
    )
    assert len(stored_files()) == 5
    with django_capture_on_commit_callbacks(execute=True):
        client.post(f"/datasets/{dataset.pk}/delete/")
    assert (Dataset.objects.count(), Subject.objects.count(), stored_files()) == (0, 0, [])


def test_two_datasets_cannot_share_a_name(cast, dataset, client):
    body = {"project": str(cast.project.pk), "name": " Scans"}
    assert "already has" in client.post("/api/datasets/", body).json()["detail"]


def test_the_api_counts_each_datasets_cases(cast, dataset, client):
    get_or_create_case(dataset, "a"), get_or_create_case(dataset, "b")
    created = client.post("/api/datasets/", {"project": str(cast.project.pk), "name": "Z"}).json()
    listed = client.get("/api/datasets/").json()["results"]
    assert [row["case_count"] for row in (created, *listed)] == [0, 2, 0]


@pytest.mark.parametrize("who", ["statistician", "reader", "outsider"])
def test_routes_require_coordinator_to_write_and_staff_to_read(
    tmp_path, cast, dataset, import_source, client_of, who
):
    write_series(tmp_path, make_pet_series() + make_pet_series(BurnedInAnnotation="YES"))
    save_volume(tmp_path / "P1_mask.nii", np.ones((6, 10, 12), np.uint8))
    import_source(tmp_path)
    case = dataset.cases.get()
    rows = {
        "project_id": cast.project,
        "dataset_id": dataset,
        "case_id": case,
        "arm_id": dataset.arms.get(),
        "stimulus_id": case.stimuli.get(),
        "region_id": case.regions.get(),
        "held_id": dataset.held.get(),
        "import_id": dataset.imports.get(),
        "server_id": DicomServer.objects.create(name="PACS", url="http://127.0.0.1:9"),
    }
    client, allowed = client_of(getattr(cast, who)), set()
    for route in urls.urlpatterns:
        url = reverse(
            f"datasets:{route.name}", kwargs={k: rows[k].pk for k in route.pattern.converters}
        )
        if {client.get(url).status_code, client.post(url).status_code} - {403, 404, 405}:
            allowed.add(route.name)
    readable = {"list", "detail", "case", "thumbnail", "download", "download-dicom"}
    readable |= {"download-arm", "download-arm-dicom"}
    assert allowed == (readable if who == "statistician" else set())
    for kind in ("datasets", "cases", "arms", "stimuli", "regions", "imports"):
        assert client.get(f"/api/{kind}/").json()["count"] == (who == "statistician")
    assert client.delete(f"/api/cases/{case.pk}/").status_code in (403, 404)


def test_pages_render_import_without_job(tmp_path, dataset, import_source, client):
    import_source(write_series(tmp_path, make_pet_series()))
    assert "1 added" in client.get(f"/datasets/{dataset.pk}/add/").text
    assert "PET series 2 (6 files)" in client.get(dataset.imports.get().get_absolute_url()).text


def test_chunked_volume_write_preserves_voxels_and_hash(dataset):
    voxels = np.random.default_rng(0).random((61, 101, 103), np.float32)
    case, arm = get_or_create_case(dataset, "Large"), get_or_create_arm(dataset, "Standard")
    stimulus = store_volume(case, arm, Volume(voxels, GRID))
    assert voxels.nbytes > 2 * WRITE_STEP_BYTES
    assert (load_volume(stimulus).voxels_zyx == voxels).all()
    with stimulus.file.open("rb") as file:
        assert hashlib.sha256(file.read()).hexdigest() == stimulus.sha256
