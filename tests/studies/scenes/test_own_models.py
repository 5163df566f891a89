import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from inference.denoising.model import load_model
from studies.datasets.store import load_still
from studies.scenes.denoisers.choices import get_denoiser_choices
from tests.support.jobs import run_jobs
from tests.support.models import build_scaling_graph
from tests.support.scenes import get_stimuli_by_arm, render_dataset


@pytest.fixture
def upload(cast, client_of):
    def post(content, name="Mine"):
        form = {"name": name, "file": SimpleUploadedFile("model.onnx", content)}
        address = reverse("scenes:denoisers", args=[cast.project.pk])
        return client_of(cast.coordinator).post(address, form, follow=True).text

    return post


def test_a_model_from_training_gives_the_same_pictures_once_uploaded(cast, upload, scene):
    upload(load_model("readroom-fast").data)
    assert "Mine" not in get_denoiser_choices(cast.project).values()
    run_jobs()
    key = str(cast.project.denoisers.get(name="Mine").pk)
    arms = get_stimuli_by_arm(
        render_dataset(cast, scene, videos=False, filters=[key, "readroom-fast"])
    )
    np.testing.assert_array_equal(
        load_still(arms["Mine 1 SPP"]), load_still(arms["Readroom fast 1 SPP"])
    )


def test_a_picture_model_without_a_card_comes_through_the_api(cast, client_of, scene):
    file = SimpleUploadedFile(
        "model.onnx", build_scaling_graph(0.5, ("n", "y", "x", 3)).SerializeToString()
    )
    form = {"project": cast.project.pk, "name": "Half", "modality": "render", "file": file}
    key = client_of(cast.coordinator).post("/api/denoisers/upload/", form).json()["id"]
    run_jobs()
    arms = get_stimuli_by_arm(render_dataset(cast, scene, videos=False, filters=[key]))
    halved = load_still(arms["1 SPP"]) / 2
    np.testing.assert_allclose(load_still(arms["Half 1 SPP"]), halved, atol=0.51)


def test_what_is_no_render_denoiser_is_refused_with_the_cause(cast, client_of, upload):
    for_pet = build_scaling_graph().SerializeToString()
    assert "not an ONNX model" in upload(b"weights")
    assert "already a denoiser named readroom" in upload(for_pet, "readroom")
    upload(for_pet)
    run_jobs(allow_failure=True)
    page = client_of(cast.coordinator).get(cast.project.denoisers.last().get_absolute_url())
    assert "one image of 3 channels" in page.text
    assert "Mine" not in get_denoiser_choices(cast.project).values()
