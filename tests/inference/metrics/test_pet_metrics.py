from dataclasses import astuple, replace

import flip_evaluator
import numpy as np
import pytest
from skimage import metrics

from inference.metrics.liver import propose_liver
from inference.metrics.similarity import compare_images, compare_volumes
from inference.metrics.uptake import PEAK_RADIUS_MM, compute_lesion_uptake, compute_nstd
from inference.volumes.body import compute_body_mask
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.sources import load_volume
from inference.volumes.volume import Geometry, Units, Volume
from tests.support.phantoms import make_small_scan


def test_compare_volumes_matches_scikit_image_inside_body():
    test, reference = make_small_scan(), make_small_scan(noise=0)
    body, x, y = compute_body_mask(reference), test.voxels_zyx, reference.voxels_zyx
    actual = compare_volumes(test, reference)
    assert actual.nrmse == pytest.approx(
        metrics.normalized_root_mse(y[body], x[body], normalization="mean")
    )
    assert actual.psnr_db == pytest.approx(
        metrics.peak_signal_noise_ratio(y[body], x[body], data_range=y.max())
    )
    local = metrics.structural_similarity(x, y, data_range=y.max(), full=True)[1]
    assert actual.ssim == pytest.approx(local[body].mean())


def test_compare_volumes_ignores_padding_outside_body():
    scans = make_small_scan(), make_small_scan(noise=0)
    wide = [
        scan.with_voxels(np.pad(scan.voxels_zyx, ((0, 0), (20, 20), (20, 20)))) for scan in scans
    ]
    assert astuple(compare_volumes(*wide))[:3] == pytest.approx(
        astuple(compare_volumes(*scans))[:3], rel=1e-3
    )


def test_compare_images_matches_scikit_image_and_flip():
    test, reference = np.random.default_rng(0).random((2, 30, 40, 3), np.float32)
    actual = compare_images(test, reference)
    assert actual.psnr_db == pytest.approx(
        metrics.peak_signal_noise_ratio(reference, test, data_range=1)
    )
    assert actual.ssim == pytest.approx(
        metrics.structural_similarity(test, reference, data_range=1, channel_axis=2)
    )
    assert actual.flip == pytest.approx(flip_evaluator.evaluate(reference, test, "LDR")[1])


@pytest.mark.parametrize("spacing_mm", [(4.0, 4.0, 3.0), (2.0, 3.0, 5.0), (5.5, 5.5, 3.3)])
def test_suv_peak_spreads_one_hot_voxel_over_a_millilitre(spacing_mm):
    voxels = np.ones((15, 15, 15))
    voxels[7, 7, 7] = 11
    volume = Volume(voxels, Geometry(spacing_mm), Units.SUV)
    assert np.linalg.norm(spacing_mm) / 2 < PEAK_RADIUS_MM
    actual = compute_lesion_uptake(volume, voxels > 1)
    assert actual.peak - 1 == pytest.approx(10 * volume.geometry.voxel_ml, rel=0.08)
    corner = np.zeros(voxels.shape, bool)
    corner[0, 0, 0] = True
    assert compute_lesion_uptake(volume, corner).peak == pytest.approx(1)


def test_real_liver_has_reference_nstd_and_is_detected(unpacked):
    scan = load_volume(unpacked("data/pet/sts001_wholebody_fdg.tar.xz"))
    centre_mm = scan.geometry.to_patient_mm((47, 66, 155))
    liver = make_ellipsoid_mask(scan, centre_mm, radii_voxels=(4, 4, 5))
    assert compute_nstd(scan, liver) == pytest.approx(0.1957, abs=1e-4)
    assert np.linalg.norm(propose_liver(scan) - centre_mm) < 35
    assert propose_liver(scan.crop_to_box(np.s_[:90, :, :])) is None
    counts = replace(scan, voxels_zyx=scan.voxels_zyx * 4096, units=Units.ARBITRARY)
    assert np.linalg.norm(propose_liver(counts) - centre_mm) < 35


@pytest.mark.parametrize("slice_count", [8, 15, 22, 29])
def test_ssim_in_slabs_equals_ssim_of_the_whole_volume(monkeypatch, slice_count):
    test, reference = (
        make_small_scan(seed).crop_to_box(np.s_[:slice_count, :, :]) for seed in (1, 2)
    )
    expected = compare_volumes(test, reference).ssim
    monkeypatch.setattr("inference.metrics.similarity.SSIM_SLAB_VOXELS", 1)
    assert compare_volumes(test, reference).ssim == pytest.approx(expected, abs=1e-6)
