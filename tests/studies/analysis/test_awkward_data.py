"""Too few, missing or constant answers give a right result or a sentence, and never NaN."""

import json
import re
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from inference.errors import InputError
from studies.statistics.simulation import Scenario
from tests.support.analyses import (
    CHOICES,
    SCORES,
    VALUES,
    analyse_csv,
    analyse_single_question,
    get_rows,
    render_report_text,
)

pytestmark = pytest.mark.filterwarnings("error")


def simulate_scores(readers, cases, **parameters):
    return Scenario(readers, cases, effect=0.8, **parameters).draw_table(np.random.default_rng(0))


def test_three_cases_are_fixed_and_the_claim_says_so():
    frame = simulate_scores(51, 3)
    analysis = analyse_csv(SCORES, get_rows(frame))
    means = frame.pivot_table("score", "reader", "arm")
    claim = analysis.analyses[0].comparisons[0].mean_difference
    assert claim.p == pytest.approx(stats.ttest_rel(means["denoised"], means["standard"]).pvalue)
    assert "For these cases, the mean score was" in render_report_text(analysis)


def test_one_reader_gets_a_paired_test_about_that_reader():
    frame = simulate_scores(1, 20)
    analysis = analyse_csv(SCORES, get_rows(frame))
    scores = frame.pivot_table("score", "case", "arm")
    claim = analysis.analyses[0].comparisons[0].mean_difference
    assert claim.p == pytest.approx(stats.ttest_rel(scores["denoised"], scores["standard"]).pvalue)
    assert "For this reader, the mean score was" in render_report_text(analysis)


def test_with_gaps_each_reader_uses_their_complete_pairs_and_the_rest_are_counted():
    frame = simulate_scores(5, 40, missing=0.2)
    result = analyse_single_question(SCORES, get_rows(frame), reference="standard")
    pairs = frame.pivot(index=["reader", "case"], columns="arm", values="score").dropna()
    (comparison,) = result.comparisons
    expected = (pairs["denoised"] - pairs["standard"]).groupby("reader").mean()
    assert comparison.mean_difference.by_reader == pytest.approx(expected.to_dict())
    assert 2 * comparison.n_pairs + comparison.n_unpaired + result.n_missing == len(frame)


def test_constant_scores_get_no_interval_and_say_why():
    analysis = analyse_csv(SCORES, [[*cell, 5] for cell in product("abcde", range(20), "xy")])
    claim = analysis.analyses[0].comparisons[0].mean_difference
    assert (claim.estimate, claim.ci, claim.p) == (0, None, None)
    assert "no differences" in render_report_text(analysis)
    assert "answers that never vary" in render_report_text(analysis)


def test_readers_with_the_same_mean_by_chance_do_not_get_an_interval_of_no_width():
    changes = {reader: np.roll([1] * 6 + [0] * 24, 6 * reader) for reader in range(5)}
    rows = [
        [r, c, arm, 3 + on * changes[r][c]]
        for r, c in product(changes, range(30))
        for arm, on in (("a", 0), ("b", 1))
    ]
    claim = analyse_single_question(SCORES, rows).comparisons[0].mean_difference
    assert claim.models.random.ci is None
    assert claim.se == pytest.approx(np.std(changes[0], ddof=1) / np.sqrt(150))
    assert "below zero" in claim.notes[0]


def test_hidden_repeats_give_agreement_and_stay_out_of_the_comparison():
    rows = get_rows(simulate_scores(3, 12))
    repeats = [[*row[:3], row[3] if row[0] == "R1" else 6 - row[3], 1] for row in rows[::2]]
    result = analyse_single_question([*SCORES, "repeat"], [[*row, 0] for row in rows] + repeats)
    assert result.comparisons == analyse_single_question(SCORES, rows).comparisons
    assert result.repeatability[0].kappa.quadratic.kappa == pytest.approx(1)
    assert result.repeatability[1].kappa.quadratic.kappa < 0


def test_a_tie_counts_half_and_is_left_out_of_the_binomial_test():
    choices = ["b", "b", "b", "a", "tie", "Tie", ""]
    result = analyse_single_question(
        CHOICES, [["R", case, "a", "b", c] for case, c in enumerate(choices)]
    )
    (comparison,) = result.comparisons
    assert comparison.preference.estimate == pytest.approx(4 / 6)
    assert (comparison.binomial["R"].k, comparison.binomial["R"].n, result.n_missing) == (3, 4, 1)


def test_side_bias_is_told_from_a_liking_for_the_arm_that_was_mostly_on_the_left():
    sides = [("b", "a")] * 24 + [("a", "b")] * 6
    cells = [(reader, case, *pair) for reader in "vwxyz" for case, pair in enumerate(sides)]
    assert analyse_single_question(
        CHOICES, [[*cell, "b"] for cell in cells]
    ).side_bias.estimate == pytest.approx(0.5)
    lefts = np.random.default_rng(0).choice(["left", "right"], len(cells), p=[0.85, 0.15])
    bias = analyse_single_question(
        CHOICES, [[*cell, side] for cell, side in zip(cells, lefts, strict=True)]
    ).side_bias
    assert bias.ci[0] > 0.6


def simulate_choices(abilities, readers, cases):
    rng = np.random.default_rng(0)
    return [
        [r, c, a, b, a if rng.logistic() < abilities[a] - abilities[b] else b]
        for r, c, (a, b) in product(range(readers), range(cases), permutations(abilities, 2))
    ]


def test_bradley_terry_intervals_cover_the_true_scores():
    truth = {"a": 0, "b": 0.7, "c": 1.5}
    scores = analyse_single_question(CHOICES, simulate_choices(truth, 8, 20)).bradley_terry
    for arm in "bc":
        low, high = scores.ability[arm].ci
        assert 0 < low < truth[arm] < high


def test_an_arm_that_never_loses_gets_a_finite_score_and_no_interval():
    scores = analyse_single_question(
        CHOICES, simulate_choices({"a": 0, "b": 0.5, "c": 99}, 4, 12)
    ).bradley_terry
    assert (scores.fit, scores.ability["c"].ci) == ("firth", None)
    assert "never lose" in scores.notes[0]


def test_a_value_of_zero_stops_only_the_tests_on_ratios():
    rows = [[c, "L", arm, c * f] for c in range(6) for arm, f in (("a", 1), ("b", 1.1))]
    (comparison,) = analyse_single_question(VALUES, rows).comparisons
    assert comparison.paired_t.mean_difference == pytest.approx(0.25)
    assert comparison.equivalence is None
    assert any("1 pair had a value of zero or less" in note for note in comparison.notes)


def generate_tables(*axes, answers):
    """A few of the cells, so that every kind of gap and tie comes up."""
    cells = st.sampled_from(list(product(*axes)))
    return st.dictionaries(cells, st.sampled_from(answers), min_size=1, max_size=40).map(
        lambda table: [[*cell, answer] for cell, answer in table.items()]
    )


def assert_no_nan_in_outputs(header, rows, truth=None):
    if all(row[-1] is None for row in rows):
        with pytest.raises(InputError, match="no scores"):
            analyse_csv(header, rows)
        return
    analysis = analyse_csv(header, rows, truth)
    json.dumps(analysis.model_dump(), allow_nan=False)
    assert not re.search(r"\b(nan|inf|None)\b", render_report_text(analysis))


@settings(max_examples=150)
@given(generate_tables("RST", "1234", "abc", answers=[1, 2, 2, 5, None]))
def test_any_table_of_scores_gives_numbers_or_reasons(rows):
    assert_no_nan_in_outputs(SCORES, rows)


@given(generate_tables("RST", "1234", "ab", "cd", answers=["left", "right", "tie", None]))
def test_any_table_of_choices_gives_numbers_or_reasons(rows):
    assert_no_nan_in_outputs(CHOICES, rows)


@settings(max_examples=150)
@given(generate_tables("12345", "LM", "abc", answers=[0, 1, 1.1, 2.2, 1e-9, 1e9, None]))
def test_any_table_of_measurements_gives_numbers_or_reasons(rows):
    assert_no_nan_in_outputs(VALUES, rows)


@given(generate_tables("RST", "1234", "ab", answers=[1, 2, 2.5, None]))
def test_any_table_of_ratings_with_truth_gives_numbers_or_reasons(rows):
    assert_no_nan_in_outputs(SCORES, rows, truth=b"case,truth\n1,0\n2,0\n3,1\n4,1")


@given(generate_tables("RST", "1234", "ab", ["", "L"], answers=[1, 2, None]))
def test_any_table_of_marks_gives_numbers_or_reasons(rows):
    rows = [[r, c, arm, lesion if c in "34" else "", score] for r, c, arm, lesion, score in rows]
    truth = b"case,truth,lesion\n1,0,\n2,0,\n3,1,L\n3,1,M\n4,1,L"
    assert_no_nan_in_outputs([*SCORES[:3], "lesion", "score"], rows, truth)


def test_a_reader_who_left_early_is_named_beside_the_claim():
    frame = simulate_scores(4, 20)
    remaining_rows = frame[(frame["reader"] != "R3") | frame["case"].isin(["C1", "C2"])]
    assert "1 reader (R3) gave under half as many" in render_report_text(
        analyse_csv(SCORES, get_rows(remaining_rows))
    )
    assert "under half" not in render_report_text(analyse_csv(SCORES, get_rows(frame)))


def test_empty_columns_that_r_wrote_as_na_are_empty():
    rows = get_rows(simulate_scores(4, 12))
    optional = ["subject", "excluded", "repeat", "truth", "lesion"]
    assert analyse_single_question(
        SCORES + optional, [row + ["NA"] * 5 for row in rows]
    ) == analyse_single_question(SCORES, rows)


def test_the_unread_rows_of_an_open_studys_export_are_counted_and_left_out():
    rows = get_rows(simulate_scores(4, 12))
    analysis = analyse_csv(SCORES, [["R5", None, None, None], *rows])
    assert analysis.analyses == [analyse_single_question(SCORES, rows)]
    assert analysis.notes == ["Left out for having no case and no answer: 1 row."]
    with pytest.raises(InputError, match="Row 2: the case is empty"):
        analyse_csv(SCORES, [["R5", None, "standard", 3], *rows])
