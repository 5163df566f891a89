"""Readroom's own estimators against pingouin's, and those that call pingouin against SciPy's."""

import math

import numpy as np
import pandas as pd
import pingouin
import pytest
from scipy import stats

from studies.statistics.base import UndefinedStatisticError
from studies.statistics.correlation import fit_line
from studies.statistics.icc import compute_icc
from studies.statistics.paired import compute_paired_t, compute_tost
from studies.statistics.planning import compute_paired_sample_size
from studies.statistics.ranks import compute_concordance

ICC_TYPES = {
    "ICC1": "ICC(1,1)",
    "ICC2": "ICC(A,1)",
    "ICC3": "ICC(C,1)",
    "ICC1k": "ICC(1,k)",
    "ICC2k": "ICC(A,k)",
    "ICC3k": "ICC(C,k)",
}


@pytest.fixture(autouse=True)
def unrounded_intervals(monkeypatch):
    monkeypatch.setitem(pingouin.options, "round.column.CI95", None)


@pytest.fixture(params=[(8, 2), (12, 3), (40, 5), (200, 12)], ids=str)
def scores(request):
    """Five-point scores, as cases × readers."""
    rng, (case_count, reader_count) = np.random.default_rng(0), request.param
    latent = rng.normal(3, 1.2, (case_count, 1)) + rng.normal(0, 0.3, reader_count)
    return (latent + rng.normal(0, 0.6, request.param)).round().clip(1, 5)


@pytest.fixture(params=[5, 30, 2000])
def pairs(request):
    rng = np.random.default_rng(0)
    reference = rng.lognormal(1, 0.2, request.param)
    return reference, reference * rng.lognormal(0.02, 0.2, request.param)


def approx(expected):
    return pytest.approx(expected, rel=1e-8, abs=0)


def test_compute_icc_matches_pingouin(scores):
    frame = pd.DataFrame(scores).reset_index().melt("index", var_name="reader")
    expected = pingouin.intraclass_corr(frame, "index", "reader", "value").set_index("Type")
    for name, icc in compute_icc(scores).items():
        row = expected.loc[ICC_TYPES[name]]
        assert [icc.icc, icc.f, icc.df1, icc.df2, icc.p, *icc.ci] == approx(
            [*row[["ICC", "F", "df1", "df2", "pval"]], *row["CI95"]]
        )


@pytest.mark.parametrize("ranked_by", ["case", "reader"])
def test_compute_concordance_matches_pingouin(scores, ranked_by):
    rankings = scores if ranked_by == "case" else scores.T
    frame = pd.DataFrame(rankings).reset_index().melt("index", var_name="item")
    expected = pingouin.friedman(frame, "value", "item", "index").iloc[0]
    actual = compute_concordance(rankings)
    assert [actual.kendall_w, actual.chi2, actual.df, actual.p] == approx(
        list(expected[["W", "Q", "ddof1", "p_unc"]])
    )


def test_fit_line_matches_pingouins_correlation(pairs):
    actual, expected = fit_line(*pairs, np.arange(len(pairs[0]))), pingouin.corr(*pairs).iloc[0]
    assert [actual.pearson_r, actual.pearson_p] == approx([expected["r"], expected["p_val"]])
    assert actual.pearson_ci == pytest.approx(expected["CI95"], abs=5e-7)  # it keeps six decimals


def test_compute_tost_matches_pingouin(pairs):
    reference, arm = np.log(pairs)
    expected = pingouin.tost(arm, reference, math.log(1.05), paired=True).iloc[0]
    actual = compute_tost(arm - reference, (1 / 1.05, 1.05))
    assert [actual.p, actual.df] == approx([expected["pval"], expected["dof"]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-200, 1, 1e25])
@pytest.mark.parametrize("shift", [0, -0.3, 5, 1e6])
@pytest.mark.parametrize("count", [2, 30, 2000])
def test_compute_paired_t_is_unrounded_and_silent_at_any_scale(count, shift, unit):
    pingouin.options["round.column.CI95"] = 2  # its default
    differences = np.random.default_rng(0).normal(shift, 1, count)
    actual, expected = compute_paired_t(differences * unit), stats.ttest_1samp(differences, 0)
    assert [actual.t, actual.df, actual.p, *np.divide(actual.ci, unit)] == approx(
        [expected.statistic, expected.df, expected.pvalue, *expected.confidence_interval()]
    )


@pytest.mark.filterwarnings("error")
def test_compute_paired_t_is_silent_where_pingouins_bayes_factor_does_not_converge():
    for shift in np.geomspace(50, 500, 60):
        assert compute_paired_t(shift + np.arange(-2.0, 3)).t == approx(shift * math.sqrt(2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("effect", [0.001, -0.5, 3, 12, 50, 1e4, -1e12])
def test_compute_paired_sample_size_is_the_smallest_with_enough_power(effect):
    def compute_power(n):
        return stats.ncf.sf(stats.f.isf(0.05, 1, n - 1), 1, n - 1, min(n * effect**2, 1e4))

    size = compute_paired_sample_size(effect)
    assert size.power_at_n == pytest.approx(compute_power(size.n))
    assert size.power_at_n >= 0.8
    assert size.n == 2 or compute_power(size.n - 1) < 0.8


@pytest.mark.parametrize("effect", [0, 1e-4])
def test_compute_paired_sample_size_is_undefined_for_a_negligible_effect(effect):
    with pytest.raises(UndefinedStatisticError, match="too small"):
        compute_paired_sample_size(effect)
