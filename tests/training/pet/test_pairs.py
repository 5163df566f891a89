import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, ndimage

from inference.errors import InputError
from tests.support.phantoms import make_small_scan
from training.config import validate_config
from training.pet.config import PetTrainingConfig
from training.pet.count_levels import match_count_levels, parse_count_share
from training.pet.frames import TimeFrame, combine_frames, compute_decay_factor
from training.pet.nodules import add_nodules
from training.pet.pairs import TrainingPairs
from training.pet.patches import PetPatchSampler
from training.pet.recipes import RECIPES
from training.pet.trainer import split_by_subject

SCAN = make_small_scan(seed=25, noise=0)


def make_constant_volume(value):
    return SCAN.with_voxels(np.full((2, 2, 2), value, np.float32))


def test_frames_are_weighted_by_duration_and_interleaved():
    frames = [TimeFrame(make_constant_volume(n), 60 if n < 5 else 180) for n in range(10)]
    inputs, target = combine_frames(frames, [0.2, 0.4])
    assert target.voxels_zyx[0, 0, 0] == pytest.approx((10 * 60 + 35 * 180) / 1200)
    assert {name: scan.voxels_zyx[0, 0, 0] for name, scan in inputs.items()} == pytest.approx(
        {"20%": (2 + 7 * 3) / 4, "40%": (1 + 3 + 6 * 3 + 8 * 3) / 8}
    )


def test_decayed_frames_are_corrected_to_the_injected_activity():
    frames = []
    for start_s, duration_s in ((0, 600), (600, 1800), (2400, 3000)):
        decays = integrate.quad(lambda t: 5 * 0.5 ** (t / 1221), start_s, start_s + duration_s)[0]
        factor = compute_decay_factor(start_s, duration_s, 1221)
        frames.append(TimeFrame(make_constant_volume(decays / duration_s), duration_s, factor))
    assert combine_frames(frames, [0.3])[1].voxels_zyx == pytest.approx(5)


def test_match_count_levels_recovers_thinning_rates():
    full = np.random.default_rng(0).lognormal(np.log(0.055), 0.05, 27)
    clinical = np.concatenate([full / np.sqrt(share) for share in (0.2, 0.3, 0.4)])
    assert match_count_levels(clinical.tolist(), full.tolist()).shares == (0.2, 0.3, 0.4)
    assert [parse_count_share(name) for name in ("Low 12,5 %", "30%", "Low", "300%")] == [
        0.125,
        0.3,
        None,
        None,
    ]


@given(
    subjects=st.lists(st.integers(0, 12), min_size=1),
    folds=st.integers(2, 5),
    seed=st.integers(0, 9),
)
def test_each_subject_is_held_out_exactly_once(subjects, folds, seed):
    scans = [
        TrainingPairs(str(n), str(s), None, None, {"a": SCAN}, SCAN) for n, s in enumerate(subjects)
    ]
    if len(set(subjects)) < folds:
        with pytest.raises(InputError, match="subjects"):
            split_by_subject(scans, folds, seed)
        return
    held_out = split_by_subject(scans, folds, seed)
    assert sorted(s for fold in held_out for s in fold) == sorted(set(map(str, subjects)))
    assert max(map(len, held_out)) - min(map(len, held_out)) <= 1


def test_paper_recipe_conditions_only_input_and_flips_target_too():
    recipe = RECIPES["paper"]
    sampler = PetPatchSampler([TrainingPairs("A", "A", None, None, {"a": SCAN}, SCAN)], recipe)
    noisy, target, _ = sampler(np.random.default_rng(0))
    assert noisy.shape == (16, 1, 64, 64, 64)
    assert target.max() > 20
    assert np.array_equal(noisy, np.minimum(target, 3))
    assert len({patch.argmax() for patch in target}) > 4
    rates = [recipe.settings.get_learning_rate(step) for step in (0, 99, 100, 250)]
    assert rates == pytest.approx([1e-4, 1e-4, 0.996e-4, 0.996**2 * 1e-4])


def test_erasing_a_nodule_has_a_weighted_error_of_one():
    noisy, clean = make_small_scan().voxels_zyx, make_small_scan(noise=0).voxels_zyx
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        with_nodules, weights = add_nodules(noisy, clean, np.array([3.0, 4.0, 4.0]), 1, rng)
        nodules = with_nodules - noisy
        assert not nodules[weights == 0].any()
        if ndimage.label(weights > 0)[1] == 1:
            errors.append(np.sum(weights * nodules**2))
    assert np.median(errors) == pytest.approx(1, abs=1e-3)


def test_pairs_on_different_grids_are_refused():
    with pytest.raises(InputError, match="not on the grid"):
        TrainingPairs("A", "A", None, None, {"30%": SCAN.crop_to_box(np.s_[1:, :, :])}, SCAN)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"recipe": "best"}, "choose one of readroom, paper"),
        ({"recipe": {"settings": {"epocs": 3}}}, "recipe.settings.epocs"),
        ({"simulation": {"count_shares": [30]}}, "count_shares 1: it should be less than 1"),
        ({"simulation": {"scanner": {"subsets": 0}}}, "subsets"),
        ({"pairs": [{"subject": 1, "inputs": {}, "target": "absent.nii"}]}, "does not exist"),
    ],
)
def test_invalid_config_error_names_the_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        validate_config(PetTrainingConfig, {"name": "Mine"} | values)
