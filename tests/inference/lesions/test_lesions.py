from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from inference.denoising.pet import apply_gaussian_filter
from inference.errors import InputError
from inference.lesions.arms import GAUSSIAN, INPUT
from inference.lesions.assessment import FidelityScan, assess_denoiser
from inference.lesions.insertion import (
    LesionSite,
    SyntheticLesion,
    compute_lesion_mask,
    insert_lesions,
)
from inference.lesions.observer import compute_detectability, compute_hotelling_scores
from inference.lesions.settings import LesionSettings
from inference.lesions.sites import find_sites
from inference.volumes.body import compute_body_mask
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.volume import Geometry, Units, Volume
from training.simulation.patient import simulate_patient

SETTINGS = LesionSettings(diameters_mm=[10], contrasts=[4])


@pytest.fixture(scope="module")
def patient():
    return simulate_patient(1)


def assess_patient(patient, denoise, **scan):
    result, gallery = assess_denoiser(
        [FidelityScan("A", "A", patient.standard, **scan)], 1, ("Model", denoise), SETTINGS
    )
    return result, {outcome.arm: outcome for outcome in result.outcomes}, gallery


@given(
    diameter=st.floats(3, 30),
    spacing=st.tuples(*[st.floats(2, 6)] * 3),
    shift=st.tuples(*[st.floats(-3, 3)] * 3),
    resolution=st.floats(4, 8),
)
def test_insert_lesions_preserves_activity_and_centre_on_any_grid(
    diameter, spacing, shift, resolution
):
    turned = ((0, 1, 0), (-1, 0, 0), (0, 0, 1))
    empty = Volume(np.zeros((41, 41, 41)), Geometry(spacing, (5, -7, 9), turned), Units.SUV)
    centre = empty.geometry.to_patient_mm([20, 20, 20]) + shift
    lesion = SyntheticLesion(LesionSite(tuple(centre), 2), diameter, 4)
    added = insert_lesions(empty, [lesion], resolution).voxels_zyx
    assert added.sum() * np.prod(spacing) == pytest.approx(6 * np.pi / 6 * diameter**3, rel=1e-3)
    index = (np.indices(added.shape)[::-1] * added).sum(axis=(1, 2, 3)) / added.sum()
    assert empty.geometry.to_patient_mm(index) == pytest.approx(centre, abs=0.5)
    box, mask = compute_lesion_mask(empty, lesion)
    assert added[box][mask].max() == pytest.approx(added.max(), rel=0.15)


def test_a_tiny_lesion_is_as_wide_as_the_scanners_resolution():
    empty = Volume(np.zeros((41, 41, 41)), Geometry((1, 1, 1)), Units.SUV)
    profile = insert_lesions(
        empty, [SyntheticLesion(LesionSite((20, 20, 20), 1), 3, 2)], 8
    ).voxels_zyx.sum(axis=(0, 1))
    variance = np.cov(np.arange(41), aweights=profile, ddof=0)
    assert variance == pytest.approx((8 / 2.3548) ** 2 + 1.5**2 / 5 + 1 / 12, rel=0.01)


def test_sites_are_seeded_apart_and_in_soft_tissue_away_from_known_lesions(patient):
    volume, avoided = patient.standard, np.zeros(patient.standard.voxels_zyx.shape, bool)
    avoided[::2][: len(avoided) // 4] = True
    sites, repeated_sites, other = (
        find_sites(volume, np.random.default_rng(s), 10, avoided) for s in (1, 1, 2)
    )
    assert sites == repeated_sites != other
    assert (
        min(
            np.linalg.norm(np.subtract(a.centre_mm, b.centre_mm)) for a, b in combinations(sites, 2)
        )
        >= 40
    )
    z, y, x = (
        np.rint(volume.geometry.to_index_ijk([s.centre_mm for s in sites])).astype(int).T[::-1]
    )
    assert compute_body_mask(volume)[z, y, x].all()
    assert z.min() >= len(avoided) // 2
    assert all(0.3 <= site.background_suv <= 4 for site in sites)


def test_the_observer_reaches_the_theoretical_detectability_and_finds_nothing_in_noise():
    rng, mixing = np.random.default_rng(0), np.tril(np.ones((4, 4)))
    present, absent = rng.normal(size=(2, 1500, 4))
    for signal in (1.5, 0):
        scores = compute_hotelling_scores(
            (present + np.array([signal, 0, 0, 0])) @ mixing, absent @ mixing
        )
        (d_prime,), (auc,) = compute_detectability(*scores, np.ones((1, 1500)))
        assert d_prime == pytest.approx(signal, abs=0.12)
        assert auc == pytest.approx(stats.norm.cdf(signal / np.sqrt(2)), abs=0.04)


def test_an_identity_model_keeps_everything_and_invents_nothing(patient):
    result, arms, _ = assess_patient(patient, lambda volume: volume)
    assert arms["Model"].kept.estimate == pytest.approx(1)
    assert arms["Model"].d_prime == arms[INPUT].d_prime
    assert (result.scans[0].hot_spots["Model"], result.gallery) == (0, [])


def test_a_heavy_blur_loses_contrast_like_the_gaussian_of_equal_noise(patient):
    liver = make_ellipsoid_mask(patient.standard, patient.liver_centre_mm)
    result, arms, gallery = assess_patient(
        patient, lambda v: apply_gaussian_filter(v, 14), liver_zyx=liver
    )
    assert arms["Model"].kept.ci[1] < 0.3
    assert arms["Model"].suv_max_bias.ci[1] < arms[INPUT].suv_max_bias.ci[0]
    noise = result.scans[0].noise
    assert noise[GAUSSIAN] == pytest.approx(noise["Model"], rel=0.01)
    assert arms[GAUSSIAN].kept.estimate == pytest.approx(arms["Model"].kept.estimate, abs=0.01)
    assert [finding.kind for finding, _ in gallery.items] == ["faded"] * 4


def test_a_model_that_erases_small_lesions_loses_detectability(patient):
    ceiling = apply_gaussian_filter(patient.standard, 20).voxels_zyx * 1.1
    _, arms, _ = assess_patient(patient, lambda v: v.with_voxels(np.minimum(v.voxels_zyx, ceiling)))
    assert arms["Model"].d_prime_change.ci[1] < -1


def test_inserted_hot_spots_are_detected_at_their_centres(patient):
    sites = find_sites(patient.standard, np.random.default_rng(9), 12)[:3]
    planted = [SyntheticLesion(site, 12, 8) for site in sites]
    result, *_ = assess_patient(patient, lambda volume: insert_lesions(volume, planted, 6))
    assert result.scans[0].hot_spots["Model"] == 3
    found_mm = np.array([finding.centre_mm for finding in result.gallery])
    assert all(np.linalg.norm(found_mm - site.centre_mm, axis=1).min() < 6 for site in sites)


def test_against_a_reference_the_inputs_own_false_spots_count_too(patient):
    reference = insert_lesions(patient.standard, [], 6)
    site = find_sites(reference, np.random.default_rng(9), 12)[0]
    scan = FidelityScan(
        "A", "A", insert_lesions(reference, [SyntheticLesion(site, 12, 8)], 6), reference=reference
    )
    result, _ = assess_denoiser([scan], 1, ("Model", lambda volume: volume), SETTINGS)
    assert result.scans[0].hot_spots[INPUT] == result.scans[0].hot_spots["Model"] == 1


def test_scan_without_soft_tissue_or_suv_is_refused():
    for units, cause in ((Units.SUV, "uniform soft tissue"), (Units.ARBITRARY, "in SUV")):
        volume = Volume(np.ones((4, 4, 4), np.float32), Geometry((4, 4, 4)), units)
        with pytest.raises(InputError, match=cause):
            assess_denoiser(
                [FidelityScan("A", "A", volume)], 1, ("Model", lambda given: given), SETTINGS
            )
