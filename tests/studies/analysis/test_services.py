import re

import numpy as np
import pytest

from inference.errors import InputError
from studies.analysis.services import analyse_table
from studies.statistics.base import AnalysisOptions
from studies.statistics.simulation import Scenario
from tests.support import workbooks
from tests.support.analyses import SCORES, analyse_csv, get_rows

ROWS = get_rows(Scenario(4, 12, effect=0.7, missing=0.05).draw_table(np.random.default_rng(0)))
MARKS = "reader,case,arm,lesion,score\nR,1,a,L,3\n"


def test_a_table_as_people_save_it_gives_the_same_analysis():
    typed = [
        [r, c, arm.upper() if i % 7 == 6 else arm, "Cannot assess" if s is None else f"{s:.0f},0"]
        for i, (r, c, arm, s) in enumerate(ROWS)
    ]
    typed[0][2] = "Ｓtandard."
    text = "Our study\r\n\r\nRater;Case ID;ARM;Rating\r\n" + "\r\n;;;\r\n".join(
        map(";".join, typed)
    )
    workbook = workbooks.make_workbook(Scores=[["Our study"], [], SCORES, *ROWS])
    for source in (text, workbook):
        assert analyse_table(source, AnalysisOptions()) == analyse_csv(SCORES, ROWS)


def test_each_question_is_analysed_apart_and_excluded_rows_are_counted():
    rows = [[*row, question, ""] for question in ("Noise", "Sharpness") for row in ROWS]
    rows += [["R9", "C1", "standard", 1, "Noise", "pilot"], ["R1", "C1", "", "", "Comment", ""]]
    analysis = analyse_csv([*SCORES, "question", "excluded"], rows)
    assert [(part.question, part.n_readers) for part in analysis.analyses] == [
        ("Noise", 4),
        ("Sharpness", 4),
    ]
    assert "1 row" in analysis.notes[0]
    assert "“Comment” is not analysed" in analysis.notes[1]


@pytest.mark.parametrize(
    ("table", "truth", "options", "cause"),
    [
        ("name,height\nA,1", None, {}, "scores need reader, case, arm, score"),
        (
            "reader,case,arm,grade\nR,1,a,1",
            None,
            {},
            "looks like scores, but has no column “score”",
        ),
        ("reader,case,arm,score\nR,1,a,1\nr,1,A,2", None, {}, "Row 3: row 2 already has reader"),
        ("reader,case,arm,score\nR,1,a,good", None, {}, "Row 2: the score “good”"),
        ("reader,case,arm,score\nR,1,a,1\n,2,a,1", None, {}, "Row 3: the reader is empty"),
        (
            "reader,case,arm,score\nR,1,a,9",
            None,
            {"scale": (1, 5)},
            "Row 2: the score 9 is outside",
        ),
        ("reader,case,arm,score\nR,1,a,1", None, {"reference": "z"}, "The arms are: a"),
        ("reader,case,arm,score,truth\nR,1,a,1,0\nS,1,a,1,1", None, {}, "another truth"),
        ("reader,case,arm,score,truth\nR,1,a,1,maybe", None, {}, "neither 1 nor 0"),
        ("reader,case,arm_left,arm_right,chosen\nR,1,a,b,{c}", None, {}, "the choice “{c}” is not"),
        ("reader,case,arm_left,arm_right,chosen\nR,1,a,A,a", None, {}, "on both sides"),
        ("case,arm,value\n1,a,2\n1,a,3", None, {}, "column named “lesion”"),
        ("case,arm,value\n1,a,1e300", None, {}, "too large"),
        ("subject,case,arm,value\nP,1,a,2\nQ,1,b,3", None, {}, "another subject"),
        ("case,arm,value\n" + "".join(f"1,a{i},2\n" for i in range(31)), None, {}, "31 arms"),
        (MARKS, None, {}, "need a truth file"),
        (MARKS, b"case,truth,lesion\n2,1,L", {}, "case “1” is not in the truth file"),
        (MARKS, b"case,truth,lesion\n1,1,M", {}, "lesion “L” of case “1” is not in"),
        (MARKS, b"case,truth,lesion\n1,0,L", {}, "In the truth file: Row 2"),
        (MARKS, b"case,truth,lesion,weight\n1,1,L,1\n1,1,M,", {}, "needs a weight"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(table, truth, options, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        analyse_table(table, AnalysisOptions(**options), truth)
