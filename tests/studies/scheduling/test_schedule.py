import csv
from collections import Counter, defaultdict
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studies.scheduling.plan import BlockPlan, SchedulePlan, sort_by_seeded_hash
from studies.scheduling.schedule import build_schedule
from tests.support.commands import run_readroom

seeds, readers = st.integers(0, 2**32), st.integers(1, 40)


@st.composite
def generate_blocks(draw, *, paired=False, repeats=True):
    cases = tuple(f"c{n}" for n in range(draw(st.integers(1, 30))))
    arms = tuple("abcde"[: draw(st.integers(2 if paired else 1, 5))])
    extra = draw(st.integers(0, len(cases))) if repeats else 0
    return BlockPlan("main", cases, arms, paired=paired, repeats=extra)


def compute_count_range(counts, keys):
    return max(counts[key] for key in keys) - min(counts[key] for key in keys)


@settings(max_examples=200)
@given(
    generate_blocks() | generate_blocks(paired=True),
    seeds,
    readers,
    st.booleans(),
    st.integers(0, 40),
)
def test_each_version_comes_once_and_then_the_repeats(block, seed, reader, crossover, gap):
    slots = build_schedule(SchedulePlan((block,), seed, crossover, gap), reader)
    first = [(slot.case, tuple(sorted(slot.arms))) for slot in slots if not slot.repeat]
    assert sorted(first) == sorted(
        (case, version) for case in block.cases for version in block.versions
    )
    assert len({slot.case for slot in slots if slot.repeat}) == block.repeats
    assert len(slots) == block.screens


@given(generate_blocks(), seeds, readers)
def test_a_sitting_shows_a_case_once_and_the_arms_equally(block, seed, reader):
    slots = build_schedule(SchedulePlan((block,), seed), reader)
    for sitting in {slot.sitting for slot in slots}:
        shown = [slot for slot in slots if slot.sitting == sitting]
        assert len({slot.case for slot in shown}) == len(shown)
        assert [slot.position for slot in shown] == list(range(1, len(shown) + 1))
        assert compute_count_range(Counter(slot.arms[0] for slot in shown), block.arms) <= 1


@given(generate_blocks(repeats=False), seeds, st.integers(1, 12))
def test_arms_are_balanced_across_however_many_readers(block, seed, count):
    plan = SchedulePlan((block,), seed)
    arms = defaultdict(Counter)
    for reader in range(1, count + 1):
        for slot in build_schedule(plan, reader):
            arms[slot.case, slot.sitting][slot.arms[0]] += 1
    assert max(compute_count_range(counts, block.arms) for counts in arms.values()) <= 1


@settings(max_examples=200)
@given(generate_blocks() | generate_blocks(paired=True), seeds, readers, st.integers(0, 40))
def test_one_sitting_keeps_the_gap(block, seed, reader, gap):
    positions_by_case = defaultdict(list)
    for slot in build_schedule(SchedulePlan((block,), seed, crossover=False, min_gap=gap), reader):
        assert slot.sitting == 1
        positions_by_case[slot.case].append(slot.position)
    for positions in positions_by_case.values():
        assert all(b - a - 1 >= min(gap, block.largest_gap) for a, b in pairwise(positions))


@given(generate_blocks(paired=True), seeds, st.integers(1, 9))
def test_sides_are_balanced_within_and_across_readers(block, seed, count):
    across = Counter()
    for reader in range(1, count + 1):
        slots = build_schedule(SchedulePlan((block,), seed), reader)
        within = Counter(slot.arms for slot in slots)
        assert all(abs(within[pair] - within[pair[::-1]]) <= 1 for pair in block.versions)
        across.update((slot.case, slot.arms) for slot in slots if not slot.repeat)
    if not block.repeats:
        assert all(abs(n - across[case, arms[::-1]]) <= 1 for (case, arms), n in across.items())


def test_practice_comes_first_and_pairs_wait_for_the_last_sitting():
    cases, arms = tuple("uvwx"), ("a", "b")
    plan = SchedulePlan(
        (
            BlockPlan("pairs", cases, arms, paired=True),
            BlockPlan("singles", cases, arms),
            BlockPlan("practice", ("p",), arms, practice=True),
        ),
        seed=1,
    )
    assert [(slot.sitting, slot.block) for slot in build_schedule(plan, 1)] == (
        [(1, "practice")] * 2 + [(1, "singles")] * 4 + [(2, "singles")] * 4 + [(2, "pairs")] * 4
    )


def test_schedule_depends_on_seed_and_reader():
    block = BlockPlan("main", tuple(map(str, range(20))), ("a", "b"))
    assert build_schedule(SchedulePlan((block,), 1), 1) == build_schedule(
        SchedulePlan((block,), 1), 1
    )
    assert build_schedule(SchedulePlan((block,), 1), 1) != build_schedule(
        SchedulePlan((block,), 2), 1
    )
    orders = {
        tuple(slot.case for slot in build_schedule(SchedulePlan((block,), 1), n))
        for n in range(1, 9)
    }
    assert len(orders) == 8


@given(st.permutations(list("abcdefgh")), seeds)
def test_a_draw_ignores_the_order_of_its_input(cases, seed):
    assert sort_by_seeded_hash(cases, seed) == sort_by_seeded_hash(sorted(cases), seed)


def test_the_command_prints_the_same_list_each_time():
    arguments = ["schedule", "--cases", 5, "--arms", "standard, vhc", "--readers", 2, "--seed", 7]
    printed = run_readroom(*arguments).stdout
    rows = list(csv.DictReader(printed.splitlines()))
    assert list(rows[0]) == ["reader", "sitting", "position", "case", "arm"]
    assert Counter(row["arm"] for row in rows) == {"standard": 10, "vhc": 10}
    assert run_readroom(*arguments).stdout == printed


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--arms", "a,A"], "each arm once"), (["--arms", "a,b", "--min-gap", 5], "4 at most")],
)
def test_schedule_command_reports_impossible_options(options, cause):
    result = run_readroom(
        "schedule", "--cases", 5, "--readers", 1, "--seed", 1, *options, check=False
    )
    assert result.returncode == 1
    assert cause in result.stderr
