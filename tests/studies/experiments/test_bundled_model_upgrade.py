"""A release that bundles another PET model leaves the arms of the earlier one alone."""

import numpy as np
from django.urls import reverse

from studies.datasets.store import load_volume
from studies.experiments import denoisers
from studies.experiments.denoising import denoise_dataset, denoise_stimulus, get_pending_stimuli
from tests.support.forms import get_form_values
from tests.support.jobs import run_jobs
from tests.support.models import build_scaling_graph, open_test_engine


def install_model(monkeypatch, factor):
    model = open_test_engine(build_scaling_graph(factor)).model
    monkeypatch.setattr(denoisers, "_load_bundled_model", lambda: model)
    return model


def assert_made_by(arm, model, factor, case_count):
    assert arm.provenance["model_sha256"] == model.sha256
    assert arm.stimuli.count() == case_count
    for stimulus in arm.stimuli.all():
        source = arm.denoising.source_arm.stimuli.get(case=stimulus.case)
        assert stimulus.provenance["model_sha256"] == model.sha256
        assert stimulus.provenance["denoiser"] == "VHC"
        peaks = [load_volume(each).voxels_zyx.max() for each in (stimulus, source)]
        assert np.isclose(peaks[0], factor * peaks[1])


def test_upgrade_keeps_old_arms_and_defaults_to_new_model(
    cast, coordinator, dataset, add_case, monkeypatch
):
    old_model = install_model(monkeypatch, 2)
    old_denoiser = denoisers.get_default_denoiser(cast.project)
    denoise_dataset(dataset, None, old_denoiser)
    old_arm = dataset.arms.get(name="VHC")
    denoise_stimulus(old_arm.denoising, get_pending_stimuli(old_arm.denoising)[0])

    new_model = install_model(monkeypatch, 3)
    url = reverse("experiments:denoise", args=[dataset.pk])
    coordinator.post(url, get_form_values(coordinator.get(url), "denoiser"))
    run_jobs()
    assert_made_by(old_arm, old_model, 2, case_count=3)
    assert_made_by(dataset.arms.get(name=f"VHC {new_model.sha256[:8]}"), new_model, 3, case_count=3)

    add_case(dataset, 3)
    old_denoiser.refresh_from_db()
    denoise_dataset(dataset, None, old_denoiser)
    run_jobs()
    assert_made_by(old_arm, old_model, 2, case_count=4)

    listed = coordinator.get("/api/denoisers/").json()["results"]
    assert {row["name"]: (row["sha256"], row["superseded"]) for row in listed if row["sha256"]} == {
        "VHC": (new_model.sha256, False),
        f"VHC {old_model.sha256[:8]}": (old_model.sha256, True),
    }
    page = coordinator.get(url).text
    assert page.count("Superseded model") == 1
    assert all(f"(model {model.sha256[:8]})" in page for model in (old_model, new_model))
