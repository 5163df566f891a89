"""A long table of answers as an array of arms × readers × cases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from inference.errors import InputError

MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class AnswerGrid:
    values: np.ndarray
    """Arms × readers × cases, NaN where there is no answer."""
    arms: list[str]
    readers: list[str]
    cases: list[str]
    subjects: np.ndarray
    """The subject of each case, numbered from 0. Subjects are the independent units."""

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, column: str, arms: Sequence[str] | None = None
    ) -> "AnswerGrid":
        """Build a grid from `column` of `frame`, which may have a `subject` column.

        Several rows for one cell are averaged.
        """
        arms = list(arms or get_arms(frame))
        arm = pd.Index(arms).get_indexer(frame["arm"])
        (reader, readers), (case, cases) = (
            factorize_labels(frame["reader"]),
            factorize_labels(frame["case"]),
        )
        shape = len(arms), len(readers), len(cases)
        check_size(*shape)
        values = frame[column].to_numpy(dtype=float)
        known = ~np.isnan(values) & (arm >= 0)
        cell = np.ravel_multi_index((arm[known], reader[known], case[known]), shape)
        size = int(np.prod(shape))
        means = divide_or_nan(
            np.bincount(cell, values[known], size), np.bincount(cell, minlength=size)
        )
        subjects = np.arange(len(cases))
        if "subject" in frame:
            subjects[case] = factorize_labels(frame["subject"])[0]
        return cls(means.reshape(shape), arms, readers, cases, subjects)

    def select_complete(self, *arms: str) -> "AnswerGrid":
        """Return a grid of `arms` with only the cases that a reader answered in all of them."""
        values = self.values[[self.arms.index(arm) for arm in arms]]
        known = ~np.isnan(values).any(axis=0)
        readers, cases = known.any(axis=1), known.any(axis=0)
        return AnswerGrid(
            np.where(known, values, np.nan)[:, readers][:, :, cases],
            list(arms),
            list(compress(self.readers, readers)),
            list(compress(self.cases, cases)),
            np.unique(self.subjects[cases], return_inverse=True)[1],
        )

    @property
    def n_subjects(self) -> int:
        return int(self.subjects.max(initial=-1)) + 1


def check_size(arms: int, readers: int, cases: int) -> None:
    """Raise `InputError` if a grid of this shape would have more than `MAX_CELLS` cells."""
    if arms * readers * cases > MAX_CELLS:
        raise InputError(
            f"{arms:,} arms × {readers:,} readers × {cases:,} cases is more than the "
            f"{MAX_CELLS:,} combinations that can be analysed."
        )


def get_arms(frame: pd.DataFrame) -> list[str]:
    """Return the arms in the order of an ordered categorical, or else of first appearance."""
    arms = frame["arm"]
    ordered = isinstance(arms.dtype, pd.CategoricalDtype) and arms.dtype.ordered
    return [str(arm) for arm in (arms.cat.categories if ordered else arms.unique())]


def sort_reference_first(arms: Sequence[str], reference: str | None) -> list[str]:
    """Return `arms` with `reference` moved to the front; unchanged if they lack it."""
    return sorted(arms, key=lambda arm: arm != reference)


def make_natural_key(label: str) -> tuple[str, str]:
    """Return a sort key that puts R2 before R10, and that differs for R01 and R1."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), label), label


def factorize_labels(labels: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's index into the distinct labels, and those in natural order (R2, R10)."""
    codes, unique_labels = pd.factorize(labels)
    names = [str(name) for name in unique_labels.tolist()]
    keys = [make_natural_key(name) for name in names]
    order = sorted(range(len(names)), key=keys.__getitem__)
    return np.argsort(order)[codes], [names[index] for index in order]


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return `numerator / denominator`, with NaN where `denominator` is at most 1e-9."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(denominator > 1e-9, numerator / denominator, np.nan)


def compute_nan_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the mean along `axis`, ignoring NaN.

    The sum is taken first, so that equal means of integer scores are exactly equal.
    """
    return divide_or_nan(np.nansum(values, axis=axis), (~np.isnan(values)).sum(axis=axis))
