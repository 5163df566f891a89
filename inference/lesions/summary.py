"""Contrast, SUV bias and detectability for each kind of lesion and each arm, with intervals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from inference.lesions.arms import INPUT, LesionObservation
from inference.lesions.observer import Array, compute_detectability, compute_hotelling_scores
from inference.lesions.results import BootstrapEstimate, FreeResponsePoint, LesionOutcome
from inference.lesions.search import FALSE_MARK_RATES, REPORTED_FALSE_MARK_RATE

RESAMPLE_COUNT = 1000
MIN_OBSERVER_LESIONS = 20
MIN_RESAMPLED_UNITS = 5
MIN_RESAMPLED_SUBJECTS = 10
Thresholds = Mapping[str, Mapping[int, float]]
"""The search observer's threshold, by arm and by false marks per scan."""


def summarise_observations(
    observations: Sequence[LesionObservation], thresholds: Thresholds, seed: int
) -> list[LesionOutcome]:
    """Return the outcomes by kind and arm. Each kind is resampled independently of the others."""
    by_kind = defaultdict(list)
    for observation in observations:
        by_kind[observation.lesion.diameter_mm, observation.lesion.contrast].append(observation)
    return [
        outcome
        for _, group in sorted(by_kind.items())
        for outcome in _summarise_kind(group, thresholds, np.random.default_rng(seed))
    ]


def compute_free_response(
    observations: Sequence[LesionObservation], thresholds: Thresholds
) -> list[FreeResponsePoint]:
    """Return the fraction of all lesions found in each arm, at each rate of false marks."""
    scores = {
        arm: np.array([observation.arms[arm].search_score for observation in observations])
        for arm in thresholds
    }
    return [
        FreeResponsePoint(
            false_marks_per_scan=rate,
            sensitivity={
                arm: float(np.mean(scores[arm] > thresholds[arm][rate])) for arm in scores
            },
        )
        for rate in FALSE_MARK_RATES
    ]


def _draw_weights(group: Sequence[LesionObservation], rng: np.random.Generator) -> Array:
    """Return weights on the lesions: the sample itself in row 0, and resamples in the others."""
    subjects, units = np.unique([observation.subject for observation in group], return_inverse=True)
    units = units if len(subjects) >= MIN_RESAMPLED_SUBJECTS else np.arange(len(group))
    n = int(units.max()) + 1
    draws = rng.multinomial(n, np.full(n, 1 / n), RESAMPLE_COUNT * (n >= MIN_RESAMPLED_UNITS))
    weights = np.vstack([np.ones(n), draws])[:, units]
    return weights / weights.sum(axis=1, keepdims=True)


def _make_estimate(values: Array) -> BootstrapEstimate:
    ci = np.percentile(values[1:], [2.5, 97.5]).tolist() if len(values) > 1 else None
    return BootstrapEstimate(estimate=values[0], ci=ci if ci and ci[1] - ci[0] > 1e-9 else None)


def _summarise_kind(
    group: Sequence[LesionObservation], thresholds: Thresholds, rng: np.random.Generator
) -> Iterator[LesionOutcome]:
    weights, kind = _draw_weights(group, rng), group[0].lesion
    added = np.array([observation.lesion.added_suv for observation in group])
    true_suv = added * kind.contrast / (kind.contrast - 1)
    input_rise, d_primes = [observation.arms[INPUT].added_suv for observation in group], {}
    for arm in group[0].arms:
        measurements = [observation.arms[arm] for observation in group]
        rise, mean, peak, score = np.array(
            [(m.added_suv, m.suv_mean, m.suv_max, m.search_score) for m in measurements]
        ).T
        is_detected = score > thresholds[arm][REPORTED_FALSE_MARK_RATE]
        outcome = LesionOutcome(
            diameter_mm=kind.diameter_mm,
            contrast=kind.contrast,
            arm=arm,
            n=len(group),
            recovery=_make_estimate(weights @ (rise / added)),
            kept=_make_estimate(weights @ (rise / input_rise)),
            suv_mean_bias=_make_estimate(weights @ (mean / true_suv - 1)),
            suv_max_bias=_make_estimate(weights @ (peak / true_suv - 1)),
            sensitivity=_make_estimate(weights @ is_detected),
        )
        if len(group) >= MIN_OBSERVER_LESIONS:
            outputs = np.array([(m.present, m.absent) for m in measurements]).swapaxes(0, 1)
            d_primes[arm], auc = compute_detectability(*compute_hotelling_scores(*outputs), weights)
            outcome.d_prime, outcome.auc = _make_estimate(d_primes[arm]), _make_estimate(auc)
            outcome.d_prime_change = _make_estimate(d_primes[arm] - d_primes[INPUT])
        yield outcome
