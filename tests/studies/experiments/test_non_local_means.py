from dataclasses import replace

import numpy as np
import pytest

from inference.denoising import non_local_means
from inference.denoising.non_local_means import filter_non_local_means
from inference.denoising.pet import apply_gaussian_filter
from inference.errors import InputError
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.volume import Geometry, Units
from studies.experiments.denoisers import delete_denoiser, get_pet_denoisers
from tests.support.jobs import run_jobs
from tests.support.phantoms import LESION_MM, LIVER_MM, make_small_scan


@pytest.mark.parametrize("noise", [0.05, 0.1, 0.3])
def test_filter_adapts_to_noise_and_keeps_more_contrast_than_gaussian(noise):
    scan = make_small_scan(1, noise)
    input_voxels, blurred = scan.voxels_zyx, apply_gaussian_filter(scan).voxels_zyx
    filtered = filter_non_local_means(scan)[0].voxels_zyx
    liver, lesion = (
        make_ellipsoid_mask(scan, LIVER_MM),
        make_ellipsoid_mask(scan, LESION_MM, (9, 9, 9)),
    )
    assert filtered[liver].std() < 0.5 * input_voxels[liver].std()
    assert filtered[liver].mean() == pytest.approx(input_voxels[liver].mean(), rel=0.02)
    assert blurred[lesion].mean() < filtered[lesion].mean() <= input_voxels[lesion].mean()


@pytest.mark.parametrize("spacing_mm", [(4.0, 4.0, 3.0), (1.6, 2.0, 5.0)])
def test_result_is_independent_of_block_size_and_units(monkeypatch, spacing_mm):
    scan = replace(make_small_scan(), geometry=Geometry(spacing_mm), units=Units.ARBITRARY)
    expected = filter_non_local_means(scan)[0].voxels_zyx
    monkeypatch.setattr(non_local_means, "BLOCK_SIZE", 13)
    scaled = filter_non_local_means(scan.with_voxels(scan.voxels_zyx * 1024))[0].voxels_zyx
    np.testing.assert_allclose(scaled / 1024, expected, rtol=1e-4, atol=1e-6)


def test_uniform_scan_is_unchanged_and_invalid_scans_are_refused():
    scan = make_small_scan()
    uniform = scan.with_voxels(np.ones_like(scan.voxels_zyx))
    assert (filter_non_local_means(uniform)[0].voxels_zyx == 1).all()
    with pytest.raises(InputError, match="CT"):
        filter_non_local_means(replace(scan, units=Units.HU))
    with pytest.raises(InputError, match="not finite"):
        filter_non_local_means(scan.with_voxels(scan.voxels_zyx * np.nan))


def test_built_in_filter_makes_arm_with_provenance(cast, coordinator, dataset):
    denoiser = get_pet_denoisers(cast.project).get(name="Non-local means")
    request = {"dataset": dataset.pk, "denoiser": denoiser.pk}
    arm_id = coordinator.post("/api/denoisings/", request, "application/json").json()["arm"]
    run_jobs()
    arm = coordinator.get(f"/api/arms/{arm_id}/").json()
    assert arm["description"] == "Low 30% through Non-local means"
    stimuli = coordinator.get("/api/stimuli/", {"arm": arm_id}).json()["results"]
    assert len({stimulus["provenance"]["noise_sigma"] for stimulus in stimuli}) == 3
    assert "from its own noise" in coordinator.get(denoiser.get_absolute_url()).text
    with pytest.raises(InputError, match="built-in"):
        delete_denoiser(denoiser, cast.coordinator)
