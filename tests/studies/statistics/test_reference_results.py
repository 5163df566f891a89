"""Every case of the R reference results, but for the models that Readroom does not fit."""

import json
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

from studies.analysis.services import analyse_table, list_claims
from studies.statistics import paired
from studies.statistics.base import AnalysisOptions
from studies.statistics.planning import Pilot, compute_paired_sample_size, plan_sample_size
from tests.support.requirements import require_test_data

NOT_FITTED = ("mixed_log_ratio/", "clmm/", "cluster_robust/suv_clustered/CR2")


@cache
def load_reference_results():
    return json.loads(require_test_data("stats/expected.json").read_text())


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        try:
            cases = [
                case
                for case in load_reference_results()["cases"]
                if not case["id"].startswith(NOT_FITTED)
            ]
        except pytest.skip.Exception:
            cases = [{"id": "absent"}]
        metafunc.parametrize("case", cases, ids=lambda case: case["id"])


@cache
def analyse_file(name, reference_arm=None, scale=None, margin=1.05, truth=None):
    options = AnalysisOptions(reference=reference_arm, scale=scale, margin=margin)
    table, truth = (
        require_test_data(f"stats/{name}"),
        truth and require_test_data(f"stats/{truth}").read_bytes(),
    )
    return analyse_table(table.read_bytes(), options, truth).analyses[0]


def get_comparison(case):
    return analyse_file(case["input"], "standard").comparisons[0]


def get_agreement(case):
    categories = case["options"].get("categories")
    analysis = analyse_file(case["input"], scale=categories and (categories[0], categories[-1]))
    return next(entry for entry in analysis.agreement if entry.arm == case["options"]["arm"])


def get_cohen_kappa(case):
    pairs = get_agreement(case).cohen_kappa
    return next(
        (entry for entry in pairs if list(entry.readers) == case["options"]["readers"]), None
    )


def get_friedman(case):
    analysis = analyse_file(case["input"])
    result = analysis.friedman.get(case["options"]["reader"], analysis.friedman_on_reader_mean)
    fields = result.model_dump()
    for p_values in (value for value in fields.values() if isinstance(value, dict)):
        # A two-sided p-value is the same for “A - B” and “B - A”.
        p_values |= {" - ".join(pair.split(" - ")[::-1]): p for pair, p in p_values.items()}
    return fields


def get_anova(result, case):
    if case["options"]["readers"] == "fixed":
        return result.fixed_readers
    fields = result.model_dump()
    for name, entry in result.differences.items():
        negated = {"estimate": -entry.estimate, "ci": [-entry.ci[1], -entry.ci[0]]}
        fields["differences"][" - ".join(name.split(" - ")[::-1])] = entry.model_dump() | negated
    return fields


def get_roc(case):
    figure = analyse_file(case["input"]).figures[0]
    delong = case["options"]["covariance"] == "DeLong"
    return get_anova(figure.anova_delong if delong else figure.anova, case)


def get_froc(case):
    figures = analyse_file(case["input"][0], truth=case["input"][1]).figures
    name = case["options"]["figure_of_merit"]
    return get_anova(next(figure for figure in figures if figure.name == name).anova, case)


def get_textbook_test(claim):
    return {"by_reader": claim.by_reader, **dict(claim.components), **dict(claim.models.random)}


def get_sample_size(case):
    options, pilot = case["options"], Pilot.from_claim(list_claims(analyse_file(case["input"]))[0])
    result = plan_sample_size(pilot, options["effect"], options["power"], (options["readers"],))
    powers = pilot.variances.compute_powers(options["effect"], options["readers"], np.array([200]))
    at_200 = dict(zip(("power", "ncp", "df2"), powers[:, 0].tolist(), strict=True))
    return {**dict(result.curves[0]), **dict(result), "at_200_cases": at_200}


def load_differences(case, *, log):
    """For each lesion, or each case's mean, as the case's unit says."""
    frame = pd.read_csv(require_test_data(f"stats/{case['input']}"))
    table = frame.pivot(index=["case", "lesion"], columns="arm", values="value")
    table = np.log(table) if log else table
    first, second = ("wright", "mini") if "wright" in table else ("denoised", "standard")
    values = table[first] - table[second]
    return (values if case["options"]["unit"] == "lesion" else values.groupby("case").mean()).values


def is_default(case):
    """Whether the analysis of the table does this by itself; the rest are given for contrast."""
    return "note" not in case and case["input"].startswith("suv_")


def get_paired_t(case):
    if is_default(case):
        return get_comparison(case).paired_t
    return paired.compute_paired_t(load_differences(case, log=False))


def get_tost(case):
    if is_default(case) and case["options"]["bounds"][1] == 1.05:
        return get_comparison(case).equivalence
    return paired.compute_tost(load_differences(case, log=True), tuple(case["options"]["bounds"]))


def get_bland_altman(case):
    log = "ln" in case["options"]["difference"]
    if is_default(case):
        return get_comparison(case).bland_altman_log if log else get_comparison(case).bland_altman
    values = load_differences(case, log=log)
    return paired.compute_bland_altman(
        values, np.arange(len(values)), case["options"]["multiplier"]
    )


def get_bradley_terry(case):
    scores = analyse_file(case["input"], case["options"]["reference_arm"]).bradley_terry
    return {"ability": {arm: entry.estimate for arm, entry in scores.ability.items()}}


METHODS = {
    "wilcoxon_signed_rank": lambda case: get_comparison(case).wilcoxon[case["options"]["reader"]],
    "wilcoxon_on_reader_mean": lambda case: get_comparison(case).wilcoxon_on_reader_mean,
    "friedman_holm": get_friedman,
    "paired_t": get_paired_t,
    "tost_log_ratio": get_tost,
    "bland_altman": get_bland_altman,
    "bland_altman_nested": lambda case: get_comparison(case).bland_altman_simplyagree,
    "cluster_robust_log_ratio": lambda case: get_comparison(case).cluster_robust_log_ratio,
    "linear_fit": lambda case: get_comparison(case).linear_fit,
    "lin_ccc": lambda case: get_comparison(case).lin_ccc,
    "cohen_kappa": get_cohen_kappa,
    "fleiss_kappa": lambda case: get_agreement(case).fleiss_kappa,
    "krippendorff_alpha": lambda case: get_agreement(case).krippendorff_alpha,
    "gwet_ac": lambda case: get_agreement(case).gwet_ac,
    "icc": lambda case: get_agreement(case).icc,
    "kendall_w": lambda case: {**dict(w := get_agreement(case).kendall_w), "w": w.kendall_w},
    "or_mean_score": lambda case: get_anova(analyse_file(case["input"]).anova, case),
    "or_vgc_auc": lambda case: get_textbook_test(get_comparison(case).vgc_auc),
    "or_preference": lambda case: get_textbook_test(get_comparison(case).preference),
    "or_roc_auc": get_roc,
    "or_froc": get_froc,
    "or_sample_size": get_sample_size,
    "exact_binomial": lambda case: get_comparison(case).binomial[case["options"]["reader"]],
    "bradley_terry": get_bradley_terry,
    "paired_t_sample_size": lambda case: compute_paired_sample_size(
        case["options"]["standardised_difference"], case["options"]["power"]
    ),
}


def assert_matches(actual, expected, rel_tol, path=""):
    if isinstance(expected, dict):
        for key, value in expected.items():
            part = None if actual is None else dict(actual)[key]
            assert_matches(part, value, rel_tol, f"{path}/{key}")
    elif isinstance(expected, list):
        for part, value in zip(actual, expected, strict=True):
            assert_matches(part, value, rel_tol, path)
    elif expected is None:
        assert actual is None, path
    else:
        limit = load_reference_results()["abs_tol"] + rel_tol * abs(expected)
        assert math.isclose(actual, expected, rel_tol=0, abs_tol=limit), (
            f"{path}: {actual} ≠ {expected}"
        )


def test_the_result_matches_r(case):
    load_reference_results()
    expected = dict(case["expected"])
    if case["method"] == "bradley_terry":
        del expected["se"]  # these treat all choices as independent
    if case["id"] == "kappa/agree_constant":
        assert get_agreement(case).n_complete_cases == expected.pop("n")
        assert any("every score is the same" in note for note in get_agreement(case).notes)
    assert_matches(METHODS[case["method"]](case), expected, case["rel_tol"])


def test_the_default_claim_on_van_dyke_is_the_published_one():
    claim = list_claims(analyse_file("pub_vandyke.csv"))[0]
    assert claim.scope == "population"
    assert round((claim.estimate / claim.se) ** 2, 3) == 4.456
    assert round(claim.p, 4) == 0.0517
