"""Agreement between readers in one arm, and of each reader with their own hidden repeats."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from inference.errors import InputError
from studies.statistics import kappas
from studies.statistics.base import ResultModel, UndefinedStatisticError, format_count, try_compute
from studies.statistics.grid import AnswerGrid
from studies.statistics.icc import Icc, compute_icc
from studies.statistics.ranks import Concordance, compute_concordance

MAX_CATEGORIES = 101
MAX_READERS_IN_PAIRS = 12


class ReaderPair(kappas.Cohen):
    readers: tuple[str, str]


class Agreement(ResultModel):
    arm: str
    n_readers: int
    n_cases: int
    n_complete_cases: int
    """Scored by every reader. Fleiss's kappa, the ICCs and Kendall's W use only these."""
    cohen_kappa: list[ReaderPair] = []
    fleiss_kappa: kappas.Fleiss | None = None
    krippendorff_alpha: kappas.Krippendorff | None = None
    gwet_ac: kappas.Gwet | None = None
    icc: dict[str, Icc] | None = None
    kendall_w: Concordance | None = None
    notes: list[str] = []


def get_categories(
    scores: np.ndarray, scale: tuple[int, int] | None, notes: list[str]
) -> np.ndarray | None:
    """Return the categories of `scale` or `scores`; None if they are fractional or too many.

    Without a `scale`, append the assumed range to `notes`. Raise `InputError` for a score outside
    `scale`.
    """
    if scale and len(outside := scores[(scores < scale[0]) | (scores > scale[1])]):
        raise InputError(f"The score {outside[0]:g} is outside the scale {scale[0]}-{scale[1]}.")
    if not len(scores) or (scores != np.round(scores)).any():
        return None
    low, high = scale or (min(scores.min(), 1), scores.max())
    if high - low >= MAX_CATEGORIES:
        return None
    if not scale:
        notes.append(f"The scale was taken to run from {low:g} to {high:g}; AC2 depends on that.")
    return np.arange(low, high + 1, dtype=float)


def compute_agreement(grid: AnswerGrid, arm: str, categories: np.ndarray | None) -> Agreement:
    """Return the coefficients of agreement between the readers of `arm`."""
    grid = grid.select_complete(arm)
    scores = grid.values[0].T
    is_complete = ~np.isnan(scores).any(axis=1)
    result = Agreement(
        arm=arm,
        n_readers=len(grid.readers),
        n_cases=len(scores),
        n_complete_cases=int(is_complete.sum()),
    )
    notes = result.notes
    if len(grid.readers) < 2:
        notes.append("No agreement between readers: it needs two who scored this arm.")
        return result
    result.icc = try_compute(notes, "ICC", lambda: compute_icc(scores[is_complete]))
    result.kendall_w = try_compute(
        notes, "Kendall’s W", lambda: compute_concordance(scores[is_complete].T)
    )
    if categories is None:
        notes.append("No kappa, alpha or AC2: the scores are not on a scale of categories.")
        return result
    counts = kappas.count_categories(scores, categories)
    result.fleiss_kappa = try_compute(
        notes, "Fleiss’s kappa", lambda: kappas.compute_fleiss_kappa(counts[is_complete])
    )
    result.krippendorff_alpha = try_compute(
        notes, "Krippendorff’s alpha", lambda: kappas.compute_krippendorff_alpha(counts, categories)
    )
    result.gwet_ac = try_compute(
        notes, "Gwet’s AC", lambda: kappas.compute_gwet_ac(counts, categories)
    )
    if len(grid.readers) > MAX_READERS_IN_PAIRS:
        notes.append(f"No kappa for pairs of readers: there are over {MAX_READERS_IN_PAIRS}.")
        return result
    for (a, first), (b, second) in combinations(zip(grid.readers, scores.T, strict=True), 2):
        compute = partial(kappas.compute_cohen_kappa, first, second, categories)
        if kappa := try_compute(notes, f"kappa for {a} and {b}", compute):
            result.cohen_kappa.append(ReaderPair(readers=(a, b), **dict(kappa)))
    return result


class Repeatability(ResultModel):
    """One reader's hidden repeats against their first answers."""

    reader: str
    n: int
    exact_agreement: float
    kappa: kappas.Cohen | None


def split_repeats(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the first answers and the hidden repeats. Only first answers enter comparisons."""
    if "repeat" not in frame:
        return frame, frame.iloc[:0]
    is_repeat = frame["repeat"].to_numpy(dtype=bool)
    return frame[~is_repeat], frame[is_repeat]


def compute_repeatability(
    first: pd.DataFrame, repeats: pd.DataFrame, categories: np.ndarray | None, notes: list[str]
) -> list[Repeatability]:
    """Return each reader's agreement between their `first` answers and their `repeats`.

    Both frames have `reader`, `case`, `arm` and `score`; `beside` may name the other arm.
    """
    if repeats.empty:
        return []
    keys = [key for key in ("reader", "case", "arm", "beside") if key in first]
    pairs = repeats[[*keys, "score"]].merge(first[[*keys, "score"]], on=keys).dropna()
    results, reasons = [], []
    for reader, reader_pairs in pairs.groupby("reader", observed=True):
        x, y, kappa = reader_pairs["score_x"].to_numpy(), reader_pairs["score_y"].to_numpy(), None
        try:
            kappa = None if categories is None else kappas.compute_cohen_kappa(x, y, categories)
        except UndefinedStatisticError as reason:
            reasons.append(str(reason))
        results.append(
            Repeatability(reader=reader, n=len(x), exact_agreement=(x == y).mean(), kappa=kappa)
        )
    for message in dict.fromkeys(reasons):
        notes.append(
            f"No kappa on repeats for {format_count(reasons.count(message), 'reader')}: {message}."
        )
    return results
