import numpy as np
import pytest
from scipy import ndimage

from inference.denoising.pet import apply_gaussian_filter
from inference.lesions.peaks import find_isolated_peaks, find_uniform_tissue
from inference.volumes.sources import load_volume
from inference.volumes.volume import Geometry, Units, Volume


def make_noise_volume(spacing_mm, seed=0):
    """Return a 160 mm cube at SUV 2 with 10% Gaussian noise, correlated over 3 mm."""
    shape = [round(160 / step) for step in spacing_mm[::-1]]
    noise = np.random.default_rng(seed).normal(size=shape)
    noise = ndimage.gaussian_filter(noise, 3 / np.array(spacing_mm[::-1]), mode="wrap")
    return Volume(np.float32(2 + 0.2 * noise / noise.std()), Geometry(spacing_mm), Units.SUV)


@pytest.mark.parametrize("spacing_mm", [(2, 2, 2), (2.7, 2.7, 5), (4.7, 4.7, 3.3), (5.5, 5.5, 5)])
def test_spikes_are_located_at_any_voxel_size(spacing_mm):
    volume = make_noise_volume(spacing_mm)
    mask = find_uniform_tissue(volume, (80, 80, 80))
    assert 2200 < mask.sum() * volume.geometry.voxel_ml < 3600
    assert find_isolated_peaks(volume, mask) == []
    expected_mm = [(50, 60, 70), (110, 90, 50)]
    for centre_mm, suv in zip(expected_mm, (5, 4), strict=True):
        volume.voxels_zyx[*np.rint(volume.geometry.to_index_ijk(centre_mm)[::-1]).astype(int)] = suv
    found_mm = [peak.centre_mm for peak in find_isolated_peaks(volume, mask)]
    assert np.array(found_mm) == pytest.approx(np.array(expected_mm), abs=3)


def test_uniform_image_has_no_peaks_and_excluded_voxels_are_not_tissue():
    volume = Volume(np.full((40, 40, 40), 2.1, np.float32), Geometry((4, 4, 4)), Units.SUV)
    excluded = np.zeros((40, 40, 40), bool)
    excluded[:10] = True
    mask = find_uniform_tissue(volume, (80, 80, 80), excluded)
    assert mask.any()
    assert not mask[:12].any()
    assert find_isolated_peaks(volume, mask) == []
    assert not find_uniform_tissue(volume).any()


def test_peak_count_in_real_liver(unpacked):
    volume = load_volume(unpacked("data/pet/sts001_wholebody_fdg.tar.xz"))
    mask = find_uniform_tissue(volume, volume.geometry.to_patient_mm((47, 66, 155)))
    assert mask.sum() * volume.geometry.voxel_ml == pytest.approx(800, abs=5)
    assert len(find_isolated_peaks(volume, mask)) == 5
    assert find_isolated_peaks(apply_gaussian_filter(volume, 9), mask) == []
    assert (find_uniform_tissue(volume) & mask).sum() > 0.9 * mask.sum()
