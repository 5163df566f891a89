"""Against a real Orthanc."""

import numpy as np
import pytest

from inference.errors import InputError
from inference.volumes.dicom import web
from studies.datasets.export import build_dicom_images
from studies.datasets.models import DicomServer
from studies.datasets.store import load_volume
from studies.experiments.denoisers import get_pet_denoisers
from studies.experiments.denoising import denoise_dataset
from tests.support.dataset_factories import add_server, make_ct_values
from tests.support.dicom import get_study_tags, make_image_series, make_pet_series, make_suv_pattern
from tests.support.jobs import run_jobs
from tests.support.orthanc import run_orthanc, store_instances
from tests.support.wadors import build_page, open_series


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    directory = tmp_path_factory.mktemp("orthanc")
    with run_orthanc(directory / "data", **build_page(directory / "page")) as url:
        yield url


def search_and_pull(client, dataset, server, arm="", **terms):
    response = client.post(f"/datasets/{dataset.pk}/search/", {"server": server.pk, **terms})
    series = [f"{row['study_uid']} {row['series_uid']}" for row in response.context["rows"]]
    client.post(f"/datasets/{dataset.pk}/pull/{server.pk}/", {"series": series, "arm": arm})
    run_jobs()
    return series


def test_search_pull_denoise_send_and_pull_again(orthanc, cast, dataset, client, page, monkeypatch):
    monkeypatch.setattr(web, "PAGE_SIZE", 2)
    suv = make_suv_pattern((40, 32, 36)) * np.random.default_rng(0).uniform(0.8, 1.2, (40, 32, 36))
    pet = make_pet_series(suv, PatientID="TRIAL-1")
    ct = make_image_series(make_ct_values(), slope=1, **get_study_tags(pet[0]))
    store_instances(
        orthanc,
        pet + ct + make_pet_series(PatientID="TRIAL-2") + make_pet_series(PatientID="OTHER"),
    )
    server = add_server(cast, f"{orthanc}/dicom-web", accepts_results=True)

    assert len(search_and_pull(client, dataset, server, patient_id="TRIAL-*")) == 3
    case = dataset.cases.exclude(ct="").get()
    np.testing.assert_allclose(load_volume(case.stimuli.get()).voxels_zyx, suv, rtol=1e-3)

    denoise_dataset(dataset, cast.coordinator, get_pet_denoisers(cast.project).get(name="VHC"))
    run_jobs()
    denoised = case.stimuli.get(arm__name="VHC")
    for _ in range(2):
        client.post(f"/arms/{denoised.arm_id}/send/{server.pk}/")
        run_jobs()
    assert len(search_and_pull(client, dataset, server, "Back", patient_id="S-*")) == 2
    sent, pulled = (load_volume(case.stimuli.get(arm__name=n)).voxels_zyx for n in ("VHC", "Back"))
    np.testing.assert_allclose(pulled, sent, rtol=1e-3)

    first = next(build_dicom_images(denoised))
    assert first.SeriesDescription.startswith("AI-processed")
    assert open_series(page, orthanc, first)["maxima"] == pytest.approx(
        sent.max(axis=(1, 2)), rel=1e-3
    )


def test_search_matches_common_patient_name_formats(orthanc, cast, dataset, client):
    names = ("van der Berg^Anna", "van der Bergen^Anna", "Berg^Anna")
    for number, name in enumerate(names):
        store_instances(orthanc, make_pet_series(PatientName=name, PatientID=f"N/{number}")[:1])
    server = add_server(cast, f"{orthanc}/dicom-web")

    def search_name(name):
        terms = {"server": server.pk, "patient_name": name}
        rows = client.post(f"/api/datasets/{dataset.pk}/search/", terms).json()
        return [names.index(row["patient_name"]) for row in rows]

    for name in ("van der Berg", "Van der berg, Anna", "van der Berg Anna"):
        assert search_name(name) == [0]
    assert (search_name("van*"), search_name("Berg")) == ([0, 1], [2])
    archive, filters = web.DicomWebArchive(server.url), {"PatientID": "N/?", "Modality": "PT"}
    assert len(rows := archive.search_series(filters)) == 3
    assert sorted(map(str, archive._search_by_study(filters))) == sorted(map(str, rows))


def test_orthanc_takes_the_right_password_and_refuses_another(tmp_path):
    with run_orthanc(tmp_path, AuthenticationEnabled=True, RegisteredUsers={"a": "b"}) as url:
        assert web.DicomWebArchive(f"{url}/dicom-web", "a", "b").search_series({}) == []
        with pytest.raises(InputError, match="refused access"):
            web.DicomWebArchive(f"{url}/dicom-web", "a", "c").search_series({})


def test_server_form_requires_admin_and_clears_secret_when_url_changes(cast, dataset, client_of):
    admin, coordinator = client_of(cast.admin), client_of(cast.coordinator)
    form = {"name": "PACS", "url": "http://127.0.0.1:9/web", "username": "u", "secret": "hunter2"}
    assert coordinator.post("/site/servers/", form).status_code == 403
    admin.post("/site/servers/", form)
    server = DicomServer.objects.get()
    assert "hunter2" not in admin.get(f"/site/servers/{server.pk}/").text
    assert (
        coordinator.post(f"/api/datasets/{dataset.pk}/search/", {"server": server.pk}).status_code
        == 404
    )
    for url, secret in ((form["url"], "hunter2"), ("http://127.0.0.1:9/other", "")):
        admin.post(f"/site/servers/{server.pk}/", form | {"url": url, "secret": ""})
        assert DicomServer.objects.get().secret == secret


def test_send_requires_research_archive(cast, dataset, client):
    server, arm = add_server(cast, "http://127.0.0.1:9"), dataset.arms.create(name="VHC")
    response = client.post(f"/api/arms/{arm.pk}/send/", {"server": server.pk})
    assert "not set up as a research archive" in response.json()["detail"]
