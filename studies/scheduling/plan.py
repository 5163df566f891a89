"""The input and the output of the scheduler."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

Version = tuple[str, ...]
"""What one screen shows of a case: one arm, or a pair of arms from left to right."""


@dataclass(frozen=True)
class BlockPlan:
    key: str
    cases: tuple[str, ...]
    arms: tuple[str, ...]
    paired: bool = False
    repeats: int = 0
    practice: bool = False

    @property
    def versions(self) -> list[Version]:
        return list(combinations(self.arms, 2 if self.paired else 1))

    @property
    def screens(self) -> int:
        return len(self.cases) * len(self.versions) + self.repeats

    @property
    def largest_gap(self) -> int:
        """The most other screens that one sitting can be sure to keep between a case's versions."""
        return max(len(self.cases) - max(self.repeats, 1), 0)


@dataclass(frozen=True)
class SchedulePlan:
    """With `crossover`, a case that is shown singly comes once in a sitting.

    Otherwise there is one sitting, in which `min_gap` other screens separate a case's versions
    (or a block's `largest_gap`, if that is smaller).
    """

    blocks: tuple[BlockPlan, ...]
    seed: int
    crossover: bool = True
    min_gap: int = 0

    def is_spread(self, block: BlockPlan) -> bool:
        """Return whether `block` is spread over sittings."""
        return self.crossover and not block.paired and not block.practice

    def count_sittings(self, block: BlockPlan) -> int:
        """Return the number of sittings that `block` needs. Repeats add one."""
        return len(block.arms) + bool(block.repeats) if self.is_spread(block) else 1

    @property
    def screens(self) -> int:
        return sum(block.screens for block in self.blocks)

    @property
    def sittings(self) -> int:
        return max(map(self.count_sittings, self.blocks), default=1)


class ScheduleSlot(NamedTuple):
    """One screen. Sittings count from 1, and so do the positions within each."""

    sitting: int
    position: int
    block: str
    case: str
    arms: Version
    repeat: bool


def sort_by_seeded_hash(cases: Iterable[str], seed: int) -> list[str]:
    """Return `cases` in an order that depends only on `seed`, so a prefix is a random sample."""
    return sorted(cases, key=lambda case: hashlib.sha256(f"{seed}/{case}".encode()).digest())
