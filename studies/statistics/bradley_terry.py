"""Bradley-Terry scores: one number for each arm, from choices between pairs of arms."""

from typing import Literal

import numpy as np
from scipy import special

from studies.statistics.base import Estimate, ResultModel, UndefinedStatisticError, compute_t_test
from studies.statistics.claims import Scope, choose_scope
from studies.statistics.grid import AnswerGrid

RESAMPLES = 1000
SEED = 0


class BradleyTerry(ResultModel):
    fit: Literal["maximum_likelihood", "firth"]
    """Firth's bias reduction is used where some arms never lose, or never win."""
    scope: Scope
    ability: dict[str, Estimate]
    """Log odds of being chosen over the reference. The error is from resampling."""
    notes: list[str]


def fit_bradley_terry(
    shares: AnswerGrid, pairs: list[tuple[int, int]], arms: list[str]
) -> BradleyTerry:
    """Return the Bradley-Terry score of each arm, with bootstrap errors.

    Layer i of `shares` is the share of choices for the second arm of `pairs[i]`.
    """
    design = np.zeros((len(pairs), len(arms)))
    for row, pair in zip(design, pairs, strict=True):
        row[list(pair)] = -1, 1
    wins, trials = np.nan_to_num(shares.values), (~np.isnan(shares.values)).astype(float)
    abilities, finite = _fit_abilities(
        design, wins.sum(axis=(1, 2))[None], trials.sum(axis=(1, 2))[None]
    )
    if not len(abilities):
        raise UndefinedStatisticError("the pairs that were shown do not link all the arms")
    n_readers, n_subjects = len(shares.readers), shares.n_subjects
    scope, rng = choose_scope(n_readers, n_subjects), np.random.default_rng(SEED)
    by_reader = _draw_resample_counts(n_readers, rng, fixed=scope == "these_readers")
    by_case = _draw_resample_counts(n_subjects, rng, fixed=scope == "these_cases")[
        :, shares.subjects
    ]
    totals = [
        np.stack([((by_case @ layer.T) * by_reader).sum(axis=1) for layer in counts], axis=1)
        for counts in (wins, trials)
    ]
    resampled = _fit_abilities(design, *totals)[0]
    sampled = {"these_readers": n_subjects, "these_cases": n_readers}
    df = sampled.get(scope, min(n_readers, n_subjects)) - 1
    notes = []
    if not finite[0]:
        notes.append(
            "Some arms never lose or never win, so their scores have no finite best estimate. "
            "Firth’s bias-reduced scores are given, without intervals."
        )
    elif df == 0 or len(resampled) < 0.9 * RESAMPLES:
        notes.append("There are no intervals: there are too few answers to resample.")
    variances = np.zeros(len(arms)) if notes else resampled.var(axis=0, ddof=1)
    return BradleyTerry(
        fit="maximum_likelihood" if finite[0] else "firth",
        scope=scope,
        ability={
            arm: compute_t_test(ability, variance, df)
            for arm, ability, variance in zip(arms, abilities[0], variances, strict=True)
        },
        notes=notes,
    )


def _draw_resample_counts(n: int, rng: np.random.Generator, *, fixed: bool) -> np.ndarray:
    """Return how often each of `n` units is drawn in each resample; once each if `fixed`."""
    if fixed:
        return np.ones((RESAMPLES, n))
    return rng.multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(float)


def _fit_abilities(
    design: np.ndarray, wins: np.ndarray, trials: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit many samples at once by Fisher scoring, dropping those that do not link all arms.

    Return the abilities, and for each sample whether its likelihood has a finite maximum (Ford
    1957).
    """
    linked = _is_strongly_connected(design, trials > 0, trials > 0)
    wins, trials, x = wins[linked], trials[linked], design[:, 1:]
    finite = _is_strongly_connected(design, wins > 1e-9, trials - wins > 1e-9)
    abilities = np.zeros((len(wins), x.shape[1]))
    for _ in range(200):
        p = special.expit(abilities @ x.T)
        weights = trials * p * (1 - p)
        inverse = np.linalg.inv(x.T @ (weights[:, :, None] * x))
        leverage = weights * ((x @ inverse) * x).sum(axis=2) * ~finite[:, None]
        score = (wins - trials * p + leverage * (0.5 - p)) @ x
        step = np.einsum("sab,sb->sa", inverse, score)
        # Firth's term adds to the curvature; the full step would overshoot on sparse counts.
        step *= np.where(finite, 1, 0.5)[:, None]
        abilities += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        if np.abs(step).max(initial=0) < 1e-10:
            break
    return np.pad(abilities, ((0, 0), (1, 0))), finite


def _is_strongly_connected(
    design: np.ndarray, forward: np.ndarray, backward: np.ndarray
) -> np.ndarray:
    """Return, for each sample, whether its directed graph of pairs connects every arm to all."""
    n_arms, first, second = design.shape[1], design.argmin(axis=1), design.argmax(axis=1)
    reach = np.tile(np.eye(n_arms), (len(forward), 1, 1))
    reach[:, first, second], reach[:, second, first] = forward, backward
    return np.linalg.matrix_power(reach, n_arms).min(axis=(1, 2)) > 0
