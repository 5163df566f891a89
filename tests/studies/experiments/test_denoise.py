from dataclasses import replace

import numpy as np
import pytest
from django.urls import reverse

from inference.denoising.model import load_model
from inference.errors import InputError
from inference.volumes.volume import Units
from studies.core.models import Job
from studies.datasets import services
from studies.datasets.store import get_or_create_arm, get_or_create_case, load_volume, store_volume
from studies.experiments.denoisers import delete_denoiser, get_pet_denoisers
from studies.experiments.denoising import denoise_dataset
from studies.experiments.models import Denoising, Measurement
from studies.experiments.simulation import add_simulated_case
from tests.support.jobs import run_jobs
from tests.support.phantoms import make_small_scan


def test_a_coordinator_picks_a_denoiser_and_gets_an_arm(coordinator, dataset, vhc):
    source = dataset.arms.first()
    form = {"denoiser": vhc.pk, "source_arm": source.pk, "engine": "onnxruntime"}
    page = reverse("experiments:denoise", args=[dataset.pk])
    assert "3 cases still to do" in coordinator.post(page, form, follow=True).text
    run_jobs()
    assert "Complete" in coordinator.get(page).text
    for denoised in dataset.arms.get(name="VHC").stimuli.all():
        source_stimulus = source.stimuli.get(case=denoised.case)
        assert denoised.geometry == source_stimulus.geometry
        assert denoised.provenance["input_sha256"] == source_stimulus.sha256
        assert denoised.provenance["model_sha256"] == load_model("pet-vhc").sha256
        assert (denoised.provenance["engine"], denoised.provenance["precision"]) == (
            "onnxruntime",
            "fp32",
        )
        noise = [
            np.std(load_volume(item).voxels_zyx[16:24, 10:18, 9:15])
            for item in (denoised, source_stimulus)
        ]
        assert noise[0] < 0.6 * noise[1]


def test_asking_again_does_only_new_and_corrected_cases(cast, dataset, gaussian, add_case):
    first = denoise_dataset(dataset, None, gaussian)
    assert denoise_dataset(dataset, None, gaussian) == first
    run_jobs()
    with pytest.raises(InputError, match="complete already"):
        denoise_dataset(dataset, None, gaussian)
    add_case(dataset, 7)
    dataset.arms.get(name="Gaussian").stimuli.filter(case__label="Case 1").update(stale=True)
    again = denoise_dataset(dataset, None, gaussian)
    assert sorted(again.parts.values_list("title", flat=True)) == ["Case 1", "Case 7"]
    run_jobs()
    assert dataset.arms.get(name="Gaussian").stimuli.filter(stale=False).count() == 4


@pytest.mark.parametrize("name", ["high COUNT", "Low 30%", "Gaussian"])
def test_an_arm_with_other_images_is_never_overwritten(dataset, gaussian, vhc, name):
    denoise_dataset(dataset, None, gaussian)
    for _ in range(2):  # while the Gaussian arm is still empty, and once it is made
        with pytest.raises(InputError, match="another name"):
            denoise_dataset(dataset, None, vhc, name=name)
        run_jobs()


def test_a_scan_without_suv_fails_alone(dataset, vhc):
    case = get_or_create_case(dataset, "Counts")
    store_volume(
        case,
        get_or_create_arm(dataset, "Low 30%"),
        replace(make_small_scan(), units=Units.ARBITRARY),
    )
    job = denoise_dataset(dataset, None, vhc)
    run_jobs(allow_failure=True)
    (failed,) = job.parts.filter(state=Job.State.FAILED)
    assert (failed.title, "takes PET in SUVbw" in failed.error) == ("Counts", True)
    assert dataset.arms.get(name="VHC").stimuli.count() == 3


def test_ct_is_not_offered_for_denoising(cast, coordinator, gaussian):
    dataset = services.create_dataset(cast.project, None, "CT")
    ct = replace(make_small_scan(), units=Units.HU)
    store_volume(get_or_create_case(dataset, "A"), get_or_create_arm(dataset, "Standard"), ct)
    assert (
        "no PET volume" in coordinator.get(reverse("experiments:denoise", args=[dataset.pk])).text
    )
    with pytest.raises(InputError, match="no PET volume"):
        denoise_dataset(dataset, None, gaussian)


def test_another_projects_denoiser_is_refused(cast, dataset):
    theirs = get_pet_denoisers(cast.outsider.memberships.get().project).first()
    with pytest.raises(InputError, match="another project"):
        denoise_dataset(dataset, None, theirs)


def test_a_denoiser_outlives_its_arms_and_a_dataset_can_still_be_deleted(
    cast, coordinator, dataset
):
    page = reverse("experiments:denoisers", args=[cast.project.pk])
    coordinator.post(page, {"form": "gaussian", "fwhm_mm": "4.5"})
    narrow = cast.project.denoisers.get(name="Gaussian 4.5 mm")
    denoise_dataset(dataset, None, narrow)
    run_jobs()
    with pytest.raises(InputError, match="made an arm"):
        delete_denoiser(narrow, cast.coordinator)
    services.delete_object(dataset, cast.coordinator)
    assert not Denoising.objects.exists()
    assert not Measurement.objects.exists()
    delete_denoiser(narrow, cast.coordinator)
    assert [item.name for item in get_pet_denoisers(cast.project)] == [
        "VHC",
        "Gaussian",
        "Non-local means",
    ]


def test_simulated_patients_fill_a_dataset_that_says_so(cast, coordinator, dataset):
    form = {"simulation-name": "Phantoms", "simulation-cases": 1, "simulation-seed": 4}
    page = reverse("experiments:denoisers", args=[cast.project.pk])
    coordinator.post(page, form | {"form": "simulation", "simulation-lesions": 1})
    run_jobs()
    case = cast.project.datasets.get(name="Phantoms", simulated=True).cases.get()
    assert [item.arm.name for item in case.stimuli.all()] == ["Standard", "High count"]
    assert [region.kind for region in case.regions.all()] == ["lesion", "liver"]
    assert case.ct
    assert 17 <= case.subject.weight_kg / case.subject.height_m**2 <= 42.1
    with pytest.raises(InputError, match="marked as simulated"):
        add_simulated_case(dataset, 1)
