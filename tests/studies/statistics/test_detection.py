import numpy as np
import pandas as pd
import pytest

from studies.reports.sections import build_question_section
from studies.statistics.base import AnalysisOptions
from studies.statistics.marks import analyse_marks
from tests.support.analyses import SCORES, analyse_csv, render_report_text
from tests.support.random_tables import analyse_rows, make_table

TRUTH = pd.DataFrame(
    [("1", 0, "", None), ("2", 0, "", None), ("3", 1, "l", 3), ("3", 1, "m", 1), ("4", 1, "l", 1)],
    columns=["case", "truth", "lesion", "weight"],
)
MARKS = pd.DataFrame(
    [("1", "", 2), ("3", "l", 3), ("3", "l", 1), ("3", "", 5), ("4", "l", 2)],
    columns=["case", "lesion", "score"],
).assign(reader="R", arm="a")


def test_areas_and_rates_match_a_count_by_hand():
    # Against cases 1 (marked 2) and 2 (unmarked), the lesions win 2, 0.5 and 1.5 of 2.
    result = analyse_marks(MARKS, TRUTH, AnalysisOptions())
    areas = {figure.name: figure.areas["a"].estimate for figure in result.figures}
    weighted = (0.75 * 2 + 0.25 * 0.5 + 1.5) / 4
    assert areas == pytest.approx({"wAFROC": weighted, "AFROC": 4 / 6, "HrAuc": 3.5 / 4})
    (rates,) = result.mark_rates
    assert (rates.sensitivity, rates.false_marks_per_case) == pytest.approx((2 / 3, 0.5))
    for figure in result.figures:
        curve = figure.curves["a"]
        assert np.trapezoid(curve.y, curve.x) == pytest.approx(areas[figure.name], abs=0.005)


def test_a_case_that_was_not_read_is_not_taken_for_a_missed_lesion():
    read = pd.DataFrame({"reader": "R", "arm": "a", "case": ["1", "2", "3"]})
    result = analyse_marks(MARKS[MARKS["case"] != "4"], TRUTH, AnalysisOptions(), read)
    assert result.figures[1].areas["a"].estimate == pytest.approx(2.5 / 4)
    assert (result.n_missing, result.mark_rates[0].n_lesions) == (1, 2)


def test_analyse_marks_notes_each_assumption_about_absent_marks():
    other = pd.DataFrame([{"reader": "S", "arm": "b", "case": "4", "lesion": "l", "score": None}])
    notes = " ".join(
        analyse_marks(
            pd.concat([MARKS, other.astype({"score": float})], ignore_index=True),
            TRUTH,
            AnalysisOptions(),
        ).notes
    )
    for phrase in ("1 row with a lesion but no score", "R has no row in b", "S has no row in a"):
        assert phrase in notes


@pytest.mark.parametrize(("separation", "shown"), [(2.0, True), (1.0, False)])
def test_non_inferiority_is_shown_only_for_an_arm_that_keeps_its_auc(separation, shown):
    rng = np.random.default_rng(0)
    rows = [
        [reader, case, arm, rng.normal(gap * (case % 2)), case % 2]
        for arm, gap in (("a", 2), ("b", separation))
        for reader in range(6)
        for case in range(800)
    ]
    analysis = analyse_csv([*SCORES, "truth"], rows, reference="a")
    test = analysis.analyses[0].figures[0].comparisons[0].non_inferiority
    assert (test.shown, test.p < 0.025) == (shown, shown)
    assert f"of b to a within 0.05 was {'' if shown else 'not '}shown." in render_report_text(
        analysis
    )


def test_an_analysis_without_a_hit_says_so_in_place_of_a_headline():
    header, rows, truth = make_table("marks", np.random.default_rng(0))
    missed = [[*row[:4], "", *row[5:]] for row in rows]
    analysis = analyse_rows(header, missed, truth, reference="standard")
    part = analysis.analyses[0]
    (headline,) = build_question_section(part).headlines
    assert headline.startswith("No mark hit any lesion")
    assert (part.figures, part.n_hits, analysis.planning) == ([], 0, [])
    assert f"Marks on a lesion: 0 of {part.n_marks}." in render_report_text(analysis)
    assert "Non-inferiority" not in render_report_text(analysis)


def test_an_arm_without_a_hit_is_named():
    header, rows, truth = make_table("marks", np.random.default_rng(0))
    rows = [[*row[:4], "" if row[3] == "blur" else row[4], *row[5:]] for row in rows]
    part = analyse_rows(header, rows, truth, reference="standard").analyses[0]
    assert part.figures
    assert part.notes == [
        "No mark in blur hit a lesion, so its AFROC areas reflect false marks alone."
    ]
