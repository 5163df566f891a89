"""Matches names of arms, cases and readers that differ only in how they were typed."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def fold(label: str) -> str:
    """Return a key that ignores letter case, character width, spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def choose_spellings(cells: Iterable[str]) -> dict[str, str]:
    """Map each label in `cells` to its most frequent spelling; on a tie, the first sorted."""
    spellings: dict[str, str] = {}
    counts = sorted(Counter(cells).items(), key=lambda item: (-item[1], item[0]))
    return {
        label: spellings.setdefault(label and (fold(label) or label), label) for label, _ in counts
    }
