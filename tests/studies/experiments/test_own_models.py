import pickle

import numpy as np
import pytest
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from inference.denoising import model_import
from studies.datasets.store import load_volume
from studies.experiments.forms import NumbersField
from tests.support.jobs import run_jobs
from tests.support.models import build_scaling_graph


def as_file(content):
    return SimpleUploadedFile("model.onnx", content)


def upload_model_file(client, project, content, **fields):
    form = {"form": "upload", "name": "Mine", "units": "SUVbw", "file": as_file(content)} | fields
    return client.post(reverse("experiments:denoisers", args=[project.pk]), form, follow=True)


def test_an_uploaded_model_makes_an_arm_through_the_api(cast, coordinator, dataset):
    form = {"project": cast.project.pk, "name": "Half", "spacing_mm": [4, 4, 3]}
    form["file"] = as_file(build_scaling_graph(0.5).SerializeToString())
    denoiser = coordinator.post("/api/denoisers/upload/", form).json()
    request_body = {"dataset": dataset.pk, "denoiser": denoiser["id"]}
    assert (
        "not passed its check"
        in coordinator.post("/api/denoisings/", request_body).json()["detail"]
    )
    run_jobs()
    assert coordinator.post("/api/denoisings/", request_body).status_code == 202
    run_jobs()
    input_voxels, _, output_voxels = (
        load_volume(stimulus).voxels_zyx for stimulus in dataset.cases.first().stimuli.all()
    )
    np.testing.assert_allclose(output_voxels, input_voxels / 2, atol=1e-3)


def test_a_pickle_is_refused_at_once(cast, coordinator):
    page = upload_model_file(coordinator, cast.project, pickle.dumps({"weights": [1.0]})).text
    assert "not an ONNX model" in page
    assert not cast.project.denoisers.filter(name="Mine").exists()


def test_a_model_that_fails_its_check_says_why_and_is_not_offered(cast, coordinator, dataset):
    upload_model_file(
        coordinator, cast.project, build_scaling_graph(shape=(1, 3, "y", "x")).SerializeToString()
    )
    run_jobs(allow_failure=True)
    page = coordinator.get(cast.project.denoisers.get(name="Mine").get_absolute_url()).text
    assert "one volume of one channel" in page
    assert "Mine" not in coordinator.get(reverse("experiments:denoise", args=[dataset.pk])).text


def test_a_downloaded_model_keeps_its_card_when_uploaded(cast, coordinator, vhc):
    content = b"".join(coordinator.get(f"/api/denoisers/{vhc.pk}/file/").streaming_content)
    assert (
        "already a denoiser"
        in upload_model_file(coordinator, cast.project, content, name="vhc").text
    )
    upload_model_file(coordinator, cast.project, content)
    run_jobs()
    assert cast.project.denoisers.get(name="Mine").card == vhc.card | {"name": "Mine"}


@pytest.mark.parametrize(
    "typed", ["4.07 4.07 3", "4.07x4.07x3 mm", "4,07 × 4,07 × 3", "4.07,4.07,3", "4,07; 4,07; 3"]
)
def test_a_voxel_size_is_read_as_people_type_it(typed):
    assert NumbersField().clean(typed) == [4.07, 4.07, 3]


@pytest.mark.parametrize("typed", ["20, 30,40", "20,30, 40", "4,07, 4,07, 3"])
def test_commas_that_may_part_numbers_or_mark_decimals_are_refused(typed):
    with pytest.raises(ValidationError, match="semicolons"):
        NumbersField().clean(typed)


def test_a_model_that_is_deleted_during_its_check_stays_deleted(cast, coordinator, monkeypatch):
    upload_model_file(coordinator, cast.project, build_scaling_graph(0.5).SerializeToString())
    mine, adopt = cast.project.denoisers.filter(name="Mine"), model_import.import_model

    def delete_and_adopt(*arguments):
        mine.delete()
        return adopt(*arguments)

    monkeypatch.setattr(model_import, "import_model", delete_and_adopt)
    run_jobs()
    assert not mine.exists()
