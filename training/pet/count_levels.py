"""Choosing the thinning rates at which training scans are as noisy as a clinic's scans."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from inference.errors import InputError

CANDIDATE_SHARES = np.arange(5, 100, 5) / 100
QUANTILES = np.linspace(0.05, 0.95, 19)


@dataclass(frozen=True)
class CountLevelMatch:
    shares: tuple[float, ...]
    expected_nstd: list[float]
    """The predicted liver NSTD of every training scan at each of `shares`."""


def parse_count_share(name: str) -> float | None:
    """Return the fraction of the counts that a name such as "Low 30%" states, or None."""
    match = re.search(r"(\d+(?:[.,]\d+)?)\s*%", name)
    share = float(match[1].replace(",", ".")) / 100 if match else 0
    return share if 0 < share <= 1 else None


def match_count_levels(
    clinical_nstd: Sequence[float], full_count_nstd: Sequence[float], levels: int = 3
) -> CountLevelMatch:
    """Return the rates, in steps of 5%, whose quantiles of log NSTD are closest to the clinic's.

    Noise is assumed to grow as one over the square root of the counts.
    """
    if min(*clinical_nstd, *full_count_nstd, 1, 1) <= 0 or not (clinical_nstd and full_count_nstd):
        raise InputError("Matching needs the liver noise of clinical scans and of training scans.")
    clinical_quantiles = np.quantile(np.log(clinical_nstd), QUANTILES)
    candidates = np.array(list(combinations(CANDIDATE_SHARES, levels)))
    expected = (np.array(full_count_nstd) / np.sqrt(candidates[..., None])).reshape(
        len(candidates), -1
    )
    distances = np.abs(
        np.quantile(np.log(expected), QUANTILES, axis=1).T - clinical_quantiles
    ).mean(axis=1)
    return CountLevelMatch(
        tuple(candidates[distances.argmin()].tolist()), expected[distances.argmin()].tolist()
    )
