"""One reader's schedule.

It depends on the plan and the reader's number alone, so enrolment can stay open: each run of k
readers completes a Latin square of k versions, and each pair of readers mirrors left and right.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random
from typing import TypeVar

from studies.scheduling.plan import BlockPlan, SchedulePlan, ScheduleSlot, Version

T = TypeVar("T")
Screen = tuple[str, Version]


def build_schedule(plan: SchedulePlan, reader: int) -> list[ScheduleSlot]:
    """Return the screens of reader number `reader`, counted from 1, in reading order."""
    sittings: list[list[tuple[str, Screen]]] = [[] for _ in range(plan.sittings)]
    # A pair shows both arms at once, so it waits until those spread over sittings are read.
    for block in sorted(
        plan.blocks,
        key=lambda block_plan: (not block_plan.practice, not plan.is_spread(block_plan)),
    ):
        randomiser = _BlockRandomiser(plan.seed, block, reader - 1)
        if plan.is_spread(block):
            parts = list(enumerate(randomiser.split_over_sittings(plan.count_sittings(block))))
        else:
            gap = min(plan.min_gap, block.largest_gap)
            parts = [(0 if block.practice else -1, randomiser.order_single_sitting(gap))]
        for sitting, screens in parts:
            sittings[sitting] += [(block.key, screen) for screen in screens]

    slots, seen = [], set()
    for number, sitting_screens in enumerate(filter(None, sittings), start=1):
        for position, (key, (case, arms)) in enumerate(sitting_screens, start=1):
            identity = (key, case, frozenset(arms))
            slots.append(ScheduleSlot(number, position, key, case, arms, identity in seen))
            seen.add(identity)
    return slots


class _BlockRandomiser:
    """The random choices for one block and one reader (counted from 0)."""

    def __init__(self, seed: int, block: BlockPlan, reader: int) -> None:
        self.block, self.reader = block, reader
        self.seed_prefix = f"{seed}/{block.key}"
        self.reader_random = Random(f"{self.seed_prefix}/reader/{reader}")

    def split_over_sittings(self, count: int) -> list[list[Screen]]:
        """Return the screens of each of `count` sittings.

        With repeats there is a spare symbol, for which a case is either omitted or repeated.
        """
        versions = self.block.versions
        repeated = set(self.reader_random.sample(self.block.cases, self.block.repeats))
        sittings = []
        for symbols in self._build_latin_rounds(count):
            screens = [(case, versions[index]) for case, index in symbols if index < len(versions)]
            shown = Counter(version for _, version in screens)
            for case, index in symbols:
                if index == len(versions) and case in repeated:
                    screens.append((case, self._pick_least_shown(versions, shown)))
            sittings.append(_shuffle_copy(screens, self.reader_random))
        return sittings

    def order_single_sitting(self, gap: int) -> list[Screen]:
        """Return rounds that each show every case once, with `gap` screens between versions."""
        versions = self.block.versions
        screens: list[Screen] = []
        order = _shuffle_copy(self.block.cases, self.reader_random)
        for symbols in self._build_latin_rounds(len(versions)):
            version_indices = dict(symbols)
            order = self._shuffle_with_gap(order, gap)
            screens += [(case, versions[version_indices[case]]) for case in order]
        if self.block.paired:
            oriented = self._assign_sides()
            screens = [(case, oriented[case, version]) for case, version in screens]
        if self.block.repeats:
            self._insert_repeats(screens, gap)
        return screens

    def _build_latin_rounds(self, size: int) -> list[list[tuple[str, int]]]:
        """Return each case's symbol in each round, after Williams (1949)."""
        cohort_random = Random(f"{self.seed_prefix}/square/{self.reader // size}")
        cases, symbols = (
            _shuffle_copy(self.block.cases, cohort_random),
            _shuffle_copy(range(size), cohort_random),
        )
        steps = [(index + 1) // 2 if index % 2 else -(index // 2) for index in range(size)]
        return [
            [(case, symbols[(row + self.reader + step) % size]) for row, case in enumerate(cases)]
            for step in steps
        ]

    def _assign_sides(self) -> dict[Screen, Version]:
        pair_random = Random(f"{self.seed_prefix}/sides/{self.reader // 2}")
        screens = [
            (case, version)
            for version in self.block.versions
            for case in _shuffle_copy(self.block.cases, pair_random)
        ]
        return {
            (case, version): version[::-1] if index % 2 else version
            for index, (case, version) in enumerate(screens, self.reader + pair_random.randrange(2))
        }

    def _shuffle_with_gap(self, previous: list[str], gap: int) -> list[str]:
        """Fill each position with a random case last shown at least `gap` screens earlier."""
        eligible, order = previous[: len(previous) - gap - 1], []
        for index in range(len(eligible), len(eligible) + len(previous)):
            eligible += previous[index : index + 1]
            order.append(eligible.pop(self.reader_random.randrange(len(eligible))))
        return order

    def _insert_repeats(self, screens: list[Screen], gap: int) -> None:
        """Insert the repeats. That only widens other gaps, and `largest_gap` leaves room for it."""
        placements = [
            *{
                orientation: None
                for version in self.block.versions
                for orientation in (version, version[::-1])
            }
        ]
        shown = Counter(version for _, version in screens)
        unrepeated = _shuffle_copy(self.block.cases, self.reader_random)
        indices = defaultdict(list)
        before: list[int] = []  # for each repeat, in order: how many first showings precede it
        for index, (case, _) in enumerate(screens):
            indices[case].append(index)
        for _ in range(self.block.repeats):
            for case in unrepeated:
                shifted = [index + bisect_right(before, index) for index in indices[case]]
                free_ranges = _find_free_ranges(shifted, len(screens), gap)
                if any(free_ranges):
                    insert_index = _get_nth_value(
                        free_ranges, self.reader_random.randrange(sum(map(len, free_ranges)))
                    )
                    rank = bisect_left(
                        range(len(before)), insert_index, key=lambda n: before[n] + n
                    )
                    before.insert(rank, insert_index - rank)
                    screens.insert(insert_index, (case, self._pick_least_shown(placements, shown)))
                    unrepeated.remove(case)
                    break

    def _pick_least_shown(self, versions: Sequence[Version], shown: Counter[Version]) -> Version:
        version = min(_shuffle_copy(versions, self.reader_random), key=shown.__getitem__)
        shown[version] += 1
        return version


def _find_free_ranges(indices: list[int], length: int, gap: int) -> list[range]:
    """Return the insertion points that leave at least `gap` screens to each of `indices`."""
    starts, ends = (
        [0, *(index + gap + 1 for index in indices)],
        [*(index - gap for index in indices), length],
    )
    return [range(start, end + 1) for start, end in zip(starts, ends, strict=True)]


def _get_nth_value(ranges: list[range], n: int) -> int:
    for values in ranges:
        if n < len(values):
            break
        n -= len(values)
    return values[n]


def _shuffle_copy(items: Sequence[T], random: Random) -> list[T]:
    return random.sample(items, len(items))
