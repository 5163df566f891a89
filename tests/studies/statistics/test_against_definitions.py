"""The fast formulas against slow, literal ones, and against other libraries."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from studies.statistics.base import AnalysisOptions, adjust_holm
from studies.statistics.choices import compute_binomial_test
from studies.statistics.correlation import fit_line
from studies.statistics.grid import AnswerGrid
from studies.statistics.measurements import analyse_measurements
from studies.statistics.merit import RatingSample, compute_auc_merit, compute_mean_merit
from studies.statistics.paired import compute_bland_altman
from studies.statistics.planning import Pilot
from studies.statistics.ranks import compute_signed_rank_test
from studies.statistics.scores import analyse_scores
from studies.statistics.simulation import Scenario

differences = st.lists(st.integers(-4, 4), min_size=1, max_size=11).filter(any).map(np.array)


@given(differences)
def test_the_exact_p_counts_every_assignment_of_signs(values):
    is_nonzero = values != 0
    result = compute_signed_rank_test(values.astype(float))
    for ranks, sums in (
        (stats.rankdata(abs(values[is_nonzero])), result.drop_zeros),
        (stats.rankdata(abs(values))[is_nonzero], result.pratt),
    ):
        totals = np.array(list(product((-1, 1), repeat=len(ranks)))) @ ranks
        observed = np.sign(values[is_nonzero]) @ ranks
        assert sums.p_exact == pytest.approx(np.mean(abs(totals) >= abs(observed)))


@given(differences)
def test_swapping_the_arms_changes_only_the_sign(values):
    one, other = (compute_signed_rank_test(sign * values / 10).drop_zeros for sign in (1, -1))
    assert (one.p_exact, one.rank_biserial) == (other.p_exact, -other.rank_biserial)


def test_thousands_of_tied_pairs_are_still_exact():
    sums = compute_signed_rank_test(np.repeat([1.0, -1, 0], [2600, 2450, 900])).drop_zeros
    assert sums.p_exact == pytest.approx(stats.binomtest(2600, 5050).pvalue, rel=1e-8)


@pytest.mark.parametrize("spread", [0.8, 2, 12, 1e6])
@pytest.mark.parametrize("shift", [0, 0.3, 1.5])
def test_the_exact_p_of_hundreds_of_pairs_is_that_of_adding_one_rank_at_a_time(spread, shift):
    values = np.round(spread * np.random.default_rng(0).normal(shift, 1, 420))
    sums = compute_signed_rank_test(values).pratt
    probabilities = np.eye(1, round(2 * min(sums.w_plus, sums.w_minus)) + 1)[0]
    for rank in (2 * stats.rankdata(abs(values))[values != 0]).astype(int):
        probabilities[rank:] += probabilities[:-rank].copy()
        probabilities /= 2
    assert sums.p_exact == pytest.approx(2 * probabilities.sum(), rel=1e-10, abs=0)


def test_a_hundred_thousand_distinct_differences_get_the_normal_approximation():
    values = np.random.default_rng(0).normal(0.001, 1, 100_000)
    sums = compute_signed_rank_test(values).drop_zeros
    assert sums.p_exact is None
    assert sums.p == pytest.approx(stats.wilcoxon(values, method="approx").pvalue, rel=1e-5)


@settings(max_examples=10)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8).map(lambda p: [*p, p[0]]))
def test_holm_agrees_with_statsmodels(p_values):
    assert adjust_holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@given(st.integers(0, 30), st.integers(1, 30))
def test_the_binomial_test_agrees_with_scipy(won, lost):
    actual = compute_binomial_test(np.repeat([1, 0, 0.5, np.nan], [won, lost, 2, 1]))
    reference = stats.binomtest(won, won + lost)
    assert (actual.p, *actual.ci) == pytest.approx((reference.pvalue, *reference.proportion_ci()))


@pytest.mark.parametrize("seed", range(5))
def test_the_jackknife_equals_leaving_each_subject_out(seed):
    rng = np.random.default_rng(seed)
    high, low = np.where(rng.random((2, 3, 24)) < 0.2, np.nan, rng.integers(1, 6, (2, 3, 24)))
    subjects, weights = np.sort(np.r_[:8, rng.integers(0, 8, 16)]), rng.uniform(0.2, 1, 24)
    grid = AnswerGrid(high[None], ["a"], list("xyz"), list(map(str, range(24))), subjects)

    def compute_auc(reader, mask):
        wins = (np.sign(np.subtract.outer(high[reader, mask], low[reader, mask])) + 1) / 2
        return np.nansum(weights[mask, None] * wins) / (weights[mask] @ ~np.isnan(wins)).sum()

    for merit, figure in (
        (
            compute_auc_merit(
                grid, RatingSample(high, subjects, weights), RatingSample(low, subjects)
            ),
            compute_auc,
        ),
        (compute_mean_merit(grid, high), lambda reader, mask: np.nanmean(high[reader, mask])),
    ):
        left_out = [[figure(reader, subjects != s) for s in range(8)] for reader in range(3)]
        assert merit.values == pytest.approx([figure(r, subjects >= 0) for r in range(3)])
        assert merit.spread @ merit.spread.T == pytest.approx(7 * np.cov(left_out, ddof=0))


def test_copies_of_a_subjects_case_add_no_certainty_to_the_claim():
    once = Scenario(5, 30, effect=0.3).draw_table(np.random.default_rng(1))
    once["subject"] = once["case"]
    twice = pd.concat([once, once.assign(case=once["case"] + "b")])
    one, two = (analyse_scores(frame, AnalysisOptions()).comparisons[0] for frame in (once, twice))
    assert two.mean_difference.ci == pytest.approx(one.mean_difference.ci)
    assert two.vgc_auc.ci == pytest.approx(one.vgc_auc.ci)


def test_copies_of_a_subjects_lesion_add_no_certainty_to_the_measurements():
    rng = np.random.default_rng(2)
    x = rng.lognormal(1, 0.5, 20)
    y = x * rng.normal(0.97, 0.05, 20)
    rows = [
        (f"C{i}", lesion, arm, values[i])
        for arm, values in (("a", x), ("b", y))
        for i, lesion in product(range(20), "12345")
    ]
    frame = pd.DataFrame(rows, columns=["case", "lesion", "arm", "value"])
    result = analyse_measurements(frame, AnalysisOptions()).comparisons[0]
    assert result.paired_t.p == pytest.approx(stats.ttest_rel(y, x).pvalue)
    alone = fit_line(x, y, np.arange(20))
    assert np.ptp(result.linear_fit.pearson_ci) > 0.7 * np.ptp(alone.pearson_ci)


def test_nested_limits_rest_on_an_unbiased_variance_when_many_subjects_have_one_lesion():
    rng = np.random.default_rng(3)
    subjects = np.repeat(np.arange(30), [1] * 20 + [2] * 10)
    draws = [rng.normal(0, 1, 40) for _ in range(1000)]
    actual, reference = (
        np.mean([compute_bland_altman(d, subjects, simplyagree=flag).sd ** 2 for d in draws])
        for flag in (False, True)
    )
    assert actual == pytest.approx(1, abs=0.03)
    assert reference < 0.92


def test_metric_tracking_is_spearmans_correlation_with_the_mean_rating():
    rng = np.random.default_rng(4)
    frame = Scenario(4, 40).draw_table(rng)
    means = frame.groupby(["case", "arm"], as_index=False)["score"].mean()
    metrics = means.assign(measure="SSIM", value=means["score"] + rng.normal(0, 1, len(means)))
    (tracking,) = analyse_scores(frame, AnalysisOptions(), metrics).metric_tracking
    assert tracking.rho == pytest.approx(stats.spearmanr(metrics["value"], means["score"])[0])
    assert 0 < tracking.ci[0] < tracking.rho < tracking.ci[1] < 1


@pytest.mark.parametrize("effect", [0.01, 0.2, 1, 5, 1000])
def test_power_is_that_of_scipys_noncentral_f_and_never_nan(effect):
    claim = analyse_scores(Scenario(5, 30).draw_table(np.random.default_rng(5)), AnalysisOptions())
    pilot = Pilot.from_claim(claim.comparisons[0].mean_difference)
    power, ncp, df = pilot.variances.compute_powers(effect, 5, np.arange(10, 2000, 7))
    expected = stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, np.minimum(ncp, 1e4))
    assert power == pytest.approx(expected)
