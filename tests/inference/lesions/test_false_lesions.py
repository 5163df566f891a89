from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.denoising.pet import apply_gaussian_filter
from inference.lesions.arms import GAUSSIAN, INPUT
from inference.lesions.assessment import FidelityScan, assess_denoiser
from inference.lesions.insertion import LesionSite, SyntheticLesion
from inference.lesions.placement import split_into_batches
from inference.lesions.search import compute_thresholds
from inference.lesions.settings import LesionSettings
from inference.lesions.texture import compute_excess_kurtosis, compute_noise_power_spectrum
from inference.volumes.volume import Geometry, Units, Volume
from studies.fidelity.report.findings import list_findings
from tests.support.fidelity import make_cylinder, smooth_except_spikes


def assess_cylinder(denoise, diameters_mm=(10,), contrasts=(4,), lesion_count=25):
    settings = LesionSettings(diameters_mm=diameters_mm, contrasts=contrasts)
    scans = [FidelityScan("A", "A", make_cylinder())]
    return assess_denoiser(scans, 1, ("Model", denoise), settings, lesion_count)


def test_spike_keeping_filter_is_flagged_although_it_adds_no_hot_spot():
    assessment, gallery = assess_cylinder(smooth_except_spikes)
    (scan,) = assessment.scans
    before, after, gaussian = (scan.texture[arm] for arm in (INPUT, "Model", GAUSSIAN))
    assert (scan.hot_spots["Model"], before.peak_count, gaussian.peak_count) == (0, 0, 0)
    assert after.peak_count > 10
    assert after.peaks_per_litre == pytest.approx(1000 * after.peak_count / scan.uniform_tissue_ml)
    assert after.excess_kurtosis > 3 > abs(gaussian.excess_kurtosis)
    assert assessment.peak_limit_exceeded
    findings = list_findings(assessment)
    assert findings[0].startswith("Harm: Noise peaks look like small lesions.")
    harm_flags = [text.startswith("Harm:") for text in findings]
    assert harm_flags == sorted(harm_flags, reverse=True)
    peaks = [item for item in gallery.items if item.worst_case.kind == "peak"]
    severities = [item.worst_case.severity for item in peaks]
    assert severities == sorted(severities, reverse=True)
    assert len(peaks) == 4
    for worst_case, crops in peaks:
        index = np.rint(crops["Model"].geometry.to_index_ijk(worst_case.centre_mm)).astype(int)
        assert 0.75 < crops["Model"].voxels_zyx[*index[::-1]] / worst_case.window_suv[1] < 1


def test_identity_has_no_harm_and_the_free_response_of_the_input():
    assessment, _ = assess_cylinder(lambda volume: volume, contrasts=(2, 4))
    assert assessment.peak_limit_exceeded is False
    assert not any(text.startswith("Harm:") for text in list_findings(assessment))
    model_sensitivities, before = (
        [point.sensitivity[arm] for point in assessment.free_response] for arm in ("Model", INPUT)
    )
    assert model_sensitivities == before == sorted(before)
    assert before[0] < before[-1]


def test_gaussian_makes_no_peaks_and_its_loss_of_contrast_comes_first():
    assessment, _ = assess_cylinder(lambda volume: apply_gaussian_filter(volume, 10))
    assert assessment.peak_limit_exceeded is False
    assert list_findings(assessment)[0].startswith("Harm:")
    assert "isolated" not in list_findings(assessment)[0]


def test_search_observer_misses_lesions_that_a_denoiser_erases():
    ceiling = make_cylinder().voxels_zyx
    assessment, _ = assess_cylinder(
        lambda volume: volume.with_voxels(np.minimum(volume.voxels_zyx, ceiling)), contrasts=(6,)
    )
    sensitivity = assessment.free_response[2].sensitivity
    assert sensitivity[INPUT] > 0.9
    assert sensitivity["Model"] < 0.1
    assert "harder to detect in 1 of 1 lesion kind" in list_findings(assessment)[0]


@pytest.mark.parametrize(
    ("diameters_mm", "contrasts"), [((7, 10), (2, 4)), ((10, 22), (4, 8)), ((10, 40), (4, 5))]
)
def test_input_d_prime_does_not_depend_on_other_lesion_kinds(diameters_mm, contrasts):
    def get_d_prime(*settings):
        outcomes = assess_cylinder(lambda volume: volume, *settings)[0].outcomes
        return next(
            outcome.d_prime.estimate
            for outcome in outcomes
            if (outcome.diameter_mm, outcome.contrast, outcome.arm) == (10, 4, INPUT)
        )

    assert get_d_prime(diameters_mm, contrasts) == pytest.approx(get_d_prime(), rel=0.02)


@given(st.lists(st.tuples(st.floats(0, 200), st.floats(0, 100), st.floats(3, 40)), max_size=25))
def test_batches_hold_each_lesion_once_and_keep_lesions_apart(rows):
    lesions = [
        SyntheticLesion(LesionSite((x, y, 0), 1), diameter_mm, 2) for x, y, diameter_mm in rows
    ]
    batches = split_into_batches(lesions)
    assert sorted(id(lesion) for batch in batches for lesion in batch) == sorted(map(id, lesions))
    for first, second in (pair for batch in batches for pair in combinations(batch, 2)):
        distance_mm = np.linalg.norm(np.subtract(first.site.centre_mm, second.site.centre_mm))
        assert distance_mm > max(39.9, (first.diameter_mm + second.diameter_mm) / 2 + 17.9)


def test_thresholds_allow_the_stated_number_of_false_marks_per_scan():
    scores = [np.arange(0.0, 20, 2), np.arange(1.0, 20, 2)]
    thresholds = compute_thresholds(scores)
    counts = [int((np.concatenate(scores) > value).sum()) for value in thresholds.values()]
    assert counts == [2, 4, 8, 16, 20, 20]


def test_white_noise_has_a_flat_spectrum_of_variance_times_voxel_volume():
    voxels = np.float32(np.random.default_rng(0).normal(3, 0.3, (60, 50, 50)))
    volume, mask = Volume(voxels, Geometry((4, 4, 3)), Units.SUV), np.zeros(voxels.shape, bool)
    mask[5:-5, 5:-5, 5:-5] = True
    spectrum = compute_noise_power_spectrum(volume, mask)
    assert len(spectrum) == 12
    assert spectrum[2:] == pytest.approx([0.1**2 * 48] * 10, rel=0.15)
    assert compute_excess_kurtosis(volume, mask) == pytest.approx(0, abs=0.1)
    assert compute_excess_kurtosis(volume.with_voxels(np.ones_like(voxels)), mask) is None
