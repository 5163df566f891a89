"""The reference and the order of arms come from options and columns, never from row order."""

import json
import re

import numpy as np
import pytest

from inference.errors import InputError
from tests.support.analyses import SCORES, analyse_csv, render_report_text
from tests.support.random_tables import ARMS, KINDS, analyse_rows, get_comparisons, make_table


def shuffle_rows(rows, rng):
    return rows and [rows[index] for index in rng.permutation(len(rows))]


def list_pairs(part):
    return [(entry.arm, entry.reference) for entry in get_comparisons(part)]


@pytest.mark.parametrize("reference", [None, "standard"])
@pytest.mark.parametrize("kind", KINDS)
def test_shuffling_rows_changes_nothing(kind, reference):
    rng = np.random.default_rng(0)
    header, rows, truth = make_table(kind, rng)
    expected = analyse_rows(header, rows, truth, reference=reference)
    for reordered in (rows[::-1], shuffle_rows(rows, rng)):
        actual = analyse_rows(header, reordered, shuffle_rows(truth, rng), reference=reference)
        assert actual == expected


def test_row_order_does_not_choose_between_equally_frequent_spellings():
    rows = [["R", 1, "vhc", 1], ["r", 2, "VHC", 2], ["R", 1, "a", 3], ["r", 2, "A", 5]]
    assert analyse_csv(SCORES, rows) == analyse_csv(SCORES, rows[::-1])


@pytest.mark.parametrize("kind", ["ratings", "marks"])
def test_non_inferiority_needs_a_stated_reference_and_names_its_arms(kind):
    table = make_table(kind, np.random.default_rng(1))
    unstated = analyse_rows(*table)
    assert unstated.options.reference is None
    assert '"shown"' not in unstated.model_dump_json()
    assert "Non-inferiority" not in render_report_text(unstated)
    assert "State a reference with --reference" in render_report_text(unstated)
    stated = render_report_text(analyse_rows(*table, reference="standard"))
    assert re.search("Non-inferiority of vhc to standard within 0.05 was (not )?shown", stated)
    assert "State a reference" not in stated


def test_equivalence_names_its_arms_and_is_the_same_in_both_directions():
    table = make_table("measurements", np.random.default_rng(1))
    forward, backward = (analyse_rows(*table, reference=arm) for arm in ("standard", "vhc"))
    assert "Equivalence of vhc and standard within 5% was" in render_report_text(forward)
    p_values = [entry.analyses[0].comparisons[1].equivalence.p for entry in (forward, backward)]
    assert p_values[0] == pytest.approx(p_values[1])


@pytest.mark.parametrize("kind", KINDS)
def test_the_columns_of_an_export_order_and_orient_the_pairs(kind):
    rng = np.random.default_rng(2)
    header, rows, truth = make_table(kind, rng)
    rows = [[*row, "standard", json.dumps(ARMS)] for row in shuffle_rows(rows, rng)]
    analysis = analyse_rows([*header, "baseline_arm", "arm_order"], rows, truth)
    expected = [("vhc", "standard"), ("blur", "standard"), *[("blur", "vhc")] * (kind == "choices")]
    assert analysis.options.reference == "standard"
    for part in analysis.analyses:
        assert (part.arms, list_pairs(part)) == (list(ARMS), expected)
        assert part.kind != "detection" or get_comparisons(part)[0].non_inferiority


def test_each_block_has_its_own_baseline_and_the_option_overrides_it():
    header, rows, _ = make_table("ratings", np.random.default_rng(3))
    baselines = {"detail": "VHC", "noise": "standard"}
    table = [*header, "baseline_arm"], [[*row, baselines[row[0]]] for row in rows], None
    assert [part.arms[0] for part in analyse_rows(*table).analyses] == ["vhc", "standard"]
    overridden = analyse_rows(*table, reference="blur")
    assert [part.arms[0] for part in overridden.analyses] == ["blur", "blur"]
    assert "the table’s baseline is vhc" in render_report_text(overridden)


def test_a_question_without_the_reference_arm_gets_no_verdict():
    header, rows, _ = make_table("ratings", np.random.default_rng(4))
    rows = [row for row in rows if (row[0], row[3]) != ("detail", "standard")]
    detail, noise = analyse_rows(header, rows, None, reference="standard").analyses
    assert get_comparisons(detail)[0].non_inferiority is None
    assert detail.notes[0].startswith("No row has the reference “standard”")
    assert get_comparisons(noise)[0].non_inferiority


@pytest.mark.parametrize(
    ("column", "cells", "cause"),
    [
        ("baseline_arm", "ab", "Row 3: the baseline_arm “b” differs from that of row 2"),
        ("arm_order", ["a, b"] * 2, "Row 2: the arm_order “a, b” is not a JSON list"),
    ],
)
def test_an_ambiguous_baseline_or_order_is_refused(column, cells, cause):
    rows = [["R", 1, arm, 3, cell] for arm, cell in zip("ab", cells, strict=True)]
    with pytest.raises(InputError, match=cause):
        analyse_csv([*SCORES, column], rows)
