"""A denoiser that is one module and one registry line works in the commands, pages and API."""

import json

import numpy as np
import pytest
from django.urls import reverse
from PIL import Image
from typer.testing import CliRunner

from inference.denoising.registry import DENOISERS, DenoiserSpec
from inference.errors import InputError
from inference.modalities import Modality
from inference.rendering.phantom import build_ct_phantom
from inference.volumes.files import read_volume, write_volume
from readroom.cli import app
from studies.datasets.services import create_dataset
from studies.datasets.store import (
    get_or_create_arm,
    get_or_create_case,
    load_still,
    load_volume,
    store_volume,
)
from studies.experiments.denoisers import delete_denoiser, get_pet_denoisers
from studies.scenes.scenes import save_scene
from tests.support.jobs import run_jobs
from tests.support.phantoms import make_small_scan
from tests.support.scenes import get_stimuli_by_arm, render_dataset, store_ct_volume

PET_SPEC = DenoiserSpec(
    "Halving",
    "tests.support.toy_denoisers:HalvingPetDenoiser",
    options={"factor": 0.5},
    description="It multiplies by {factor}.",
    details={"Factor": "{factor} everywhere"},
)
RENDER_SPEC = DenoiserSpec("Halving", "tests.support.toy_denoisers:HalvingRenderDenoiser")


@pytest.fixture
def register(monkeypatch):
    return lambda modality, spec: monkeypatch.setitem(DENOISERS[modality], "halving", spec)


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_pet_denoiser_runs_in_the_command(register, tmp_path):
    register(Modality.PET, PET_SPEC)
    write_volume(scan := make_small_scan(), source := tmp_path / "scan.nii")
    printed = run_command("denoise", source, tmp_path / "out.nii", "--model", "halving", "--json")
    assert json.loads(printed) == {"model": "Halving", "factor": 0.5}
    np.testing.assert_allclose(read_volume(tmp_path / "out.nii").voxels_zyx, scan.voxels_zyx / 2)


def test_pet_denoiser_joins_an_existing_project_and_makes_an_arm(register, cast, client_of):
    client, dataset = client_of(cast.coordinator), create_dataset(cast.project, None, "Scans")
    case, scan = get_or_create_case(dataset, "A"), make_small_scan()
    store_volume(case, get_or_create_arm(dataset, "Standard"), scan)
    assert get_pet_denoisers(cast.project).count() == 3
    register(Modality.PET, PET_SPEC)

    page = client.get(reverse("experiments:denoisers", args=[cast.project.pk])).text
    assert "Halving filter" in page
    assert "It multiplies by 0.50." in page
    denoiser = get_pet_denoisers(cast.project).get(name="Halving")
    assert "0.50 everywhere" in client.get(denoiser.get_absolute_url()).text
    assert client.get(f"/api/denoisers/{denoiser.pk}/").json()["source"] == "halving"
    with pytest.raises(InputError, match="built-in"):
        delete_denoiser(denoiser, cast.coordinator)

    request = {"dataset": dataset.pk, "denoiser": denoiser.pk}
    arm_id = client.post("/api/denoisings/", request, "application/json").json()["arm"]
    run_jobs()
    stimulus = case.stimuli.get(arm=arm_id)
    assert stimulus.arm.provenance["method"] == "halving"
    assert (stimulus.provenance["factor"], stimulus.provenance["slice_count"]) == (0.5, 32)
    np.testing.assert_allclose(load_volume(stimulus).voxels_zyx, scan.voxels_zyx / 2, atol=1e-3)


def test_render_denoiser_runs_in_the_command(register, tmp_path):
    register(Modality.RENDER, RENDER_SPEC)
    write_volume(build_ct_phantom(side=40), source := tmp_path / "ct.nii")
    for name in ("none", "halving"):
        options = ["--size", 24, "--spp", 1, "--denoise", name]
        run_command("render", source, tmp_path / f"{name}.png", *options)
    noisy = np.array(Image.open(tmp_path / "none.png"))
    assert noisy.any()
    np.testing.assert_array_equal(Image.open(tmp_path / "halving.png"), noisy // 2)


def test_render_denoiser_is_offered_and_makes_arms(register, cast, client_of):
    register(Modality.RENDER, RENDER_SPEC)
    scene = save_scene(store_ct_volume(cast.project), "Ribs", None, preset="bone")
    for page in ("scenes:render", "scenes:comparisons"):
        html = client_of(cast.coordinator).get(reverse(page, args=[cast.project.pk])).text
        assert 'value="halving"' in html
    stimuli = get_stimuli_by_arm(render_dataset(cast, scene, videos=False, filters=["halving"]))
    halved = stimuli["Halving 1 SPP"]
    assert halved.provenance["model"] == "halving"
    np.testing.assert_array_equal(load_still(halved), load_still(stimuli["1 SPP"]) // 2)
