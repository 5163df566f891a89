"""Computes the time from the injection to the reference time of each slice's values."""

import numpy as np
from numpy.typing import NDArray

from inference.volumes.suv.facts import DAY_S, PetFacts, SuvUnavailableError, make_tag_error

Seconds = NDArray[np.float64]

LONG_LIVED_S = 41_400
"""From this half-life on, uptake may last days, so the injection needs a date."""
EARLIEST_UPTAKE_S = -3600
DATED_HALF_LIVES = 2
MAX_HALF_LIVES = 6
INJECTION = "Radiopharmaceutical Start DateTime (0018,1078)"


def compute_decay_times_s(
    facts: PetFacts, mode: str, half_life_s: float, uptake_s: float | None
) -> Seconds:
    """Return the decay time of each slice, or one for all, for the Decay Correction `mode`.

    `uptake_s`, if given, replaces the recorded time from the injection to the start of the scan.
    """
    if mode == "ADMIN":
        return np.zeros(1)
    if mode == "START" and uptake_s is not None:
        return np.array([uptake_s])
    reference_times_s = (
        _compute_measurement_times_s(facts, half_life_s)
        if mode == "NONE"
        else _find_scan_start_s(facts, half_life_s)
    )
    first = (
        min([*facts.acquired_s, reference_times_s.min()])
        if mode == "NONE"
        else reference_times_s.min()
    )
    if uptake_s is None:
        uptake_s = _compute_uptake_s(facts, float(first), half_life_s)
    return reference_times_s - first + uptake_s


def _compute_mean_activity_offset_s(facts: PetFacts, half_life_s: float) -> Seconds:
    """Return the time within each frame at which a decaying source has its mean activity."""
    if not facts.duration_s or min(facts.duration_s) <= 0:
        raise make_tag_error("Actual Frame Duration (0018,1242)")
    rate = np.log(2) / half_life_s
    decay = rate * np.array(facts.duration_s)
    return np.log(decay / -np.expm1(-decay)) / rate


def _compute_frame_delays_s(facts: PetFacts, half_life_s: float) -> Seconds:
    """Return each frame's start after the scan's start. GE records this as the reference time."""
    delays = np.array(facts.frame_reference_s)
    return delays if facts.from_ge else delays - _compute_mean_activity_offset_s(facts, half_life_s)


def _compute_measurement_times_s(facts: PetFacts, half_life_s: float) -> Seconds:
    if facts.measured_s:
        return np.array(facts.measured_s)
    if not facts.acquired_s:
        raise make_tag_error("Acquisition Time (0008,0032)")
    starts = np.array(facts.acquired_s)
    if facts.frame_reference_s and np.ptp(starts) == 0:
        # Some scanners, such as older GE ones, give every bed position the first one's time.
        delays = _compute_frame_delays_s(facts, half_life_s)
        starts += delays - delays.min()
    return starts + _compute_mean_activity_offset_s(facts, half_life_s)


def _find_scan_start_s(facts: PetFacts, half_life_s: float) -> Seconds:
    """Return the time to which the scanner decay-corrected the values."""
    if facts.corrected_to_s is not None:
        return np.array([facts.corrected_to_s])
    first = min(facts.acquired_s, default=None)
    vendor, series = facts.vendor_start_s, facts.series_s
    if vendor is not None and (
        first is None or -3 * 3600 <= wrap_time_difference(vendor - first) <= 3600
    ):
        return np.array([vendor])
    if first is None:
        raise make_tag_error("Acquisition Time (0008,0032), which shows when the scan began,")
    if series is not None and abs(wrap_time_difference(series - first)) < 1:
        return np.array([first])
    # Post-processing rewrites the series time, so work back from each frame's own times.
    if facts.frame_reference_s and (facts.from_ge or facts.duration_s):
        if min(facts.frame_reference_s) < 0:
            raise make_tag_error(
                "Frame Reference Time (0054,1300)", min(facts.frame_reference_s) * 1000
            )
        starts = facts.acquired_s - _compute_frame_delays_s(facts, half_life_s)
        if np.ptp(facts.acquired_s) == 0:  # every bed position has the first one's time
            return starts.max(keepdims=True)
        if (
            np.ptp(starts) > 0.01 * half_life_s / np.log(2)
            and series is not None
            and series < first
        ):
            raise SuvUnavailableError(
                "Frame Reference Time (0054,1300) contradicts the acquisition times"
            )
        return starts
    if series is not None and 0 < first - series < 3 * 3600:
        return np.array([series])
    missing_tag = (
        "Actual Frame Duration (0018,1242)"
        if facts.frame_reference_s
        else "Frame Reference Time (0054,1300)"
    )
    raise make_tag_error(f"Series Time (0008,0031) is not the start of the scan, and {missing_tag}")


def wrap_time_difference(seconds: float) -> float:
    """Return `seconds` modulo one day, in the range of -12 h to +12 h."""
    return (seconds + DAY_S / 2) % DAY_S - DAY_S / 2


def _compute_uptake_s(facts: PetFacts, start_s: float, half_life_s: float) -> float:
    injected, clock = facts.injected_s, facts.injected_clock_s
    if injected is None and clock is None:
        raise SuvUnavailableError(f"{INJECTION} and Start Time (0018,1072) are both missing")
    if half_life_s >= LONG_LIVED_S:
        return _compute_dated_uptake_s(facts, start_s, half_life_s)
    # Anonymisers shift the dates of some tags and not of others, so only the time of day counts.
    times = [time for time in (injected, clock) if time is not None]
    if start_s % DAY_S == 0 and not any(time % DAY_S for time in times):
        raise SuvUnavailableError(
            f"{INJECTION} and the scan's times are all 00:00:00, as an anonymiser leaves them"
        )
    if injected is not None and 0 <= start_s - injected < DATED_HALF_LIVES * half_life_s:
        return start_s - injected
    uptakes = [(start_s - time - EARLIEST_UPTAKE_S) % DAY_S + EARLIEST_UPTAKE_S for time in times]
    plausible = [
        uptake for uptake in uptakes if _is_plausible_uptake(facts, start_s, uptake, half_life_s)
    ]
    if not plausible:
        hours = wrap_time_difference(uptakes[0]) / 3600
        raise SuvUnavailableError(
            f"{INJECTION} or Start Time (0018,1072) puts the injection {abs(hours):.2g} h "
            f"{'before' if hours > 0 else 'after'} the scan, which is implausible"
        )
    if np.ptp(plausible) > 60:
        raise SuvUnavailableError(f"{INJECTION} and Start Time (0018,1072) disagree")
    return plausible[0]


def _is_plausible_uptake(
    facts: PetFacts, start_s: float, uptake_s: float, half_life_s: float
) -> bool:
    """Return whether `uptake_s` is plausible. No whole static frame precedes the injection."""
    if uptake_s >= 0 or facts.dynamic:
        may_be_blanked = 0 in (start_s % DAY_S, (start_s - uptake_s) % DAY_S)
        return uptake_s < (DATED_HALF_LIVES if may_be_blanked else MAX_HALF_LIVES) * half_life_s
    wait_s = wrap_time_difference(min(facts.acquired_s, default=start_s) - start_s)
    return uptake_s + wait_s + max(min(facts.duration_s, default=0) / 2, 60) >= 0


def _compute_dated_uptake_s(facts: PetFacts, start_s: float, half_life_s: float) -> float:
    if facts.injected_s is None:
        raise make_tag_error(f"uptake of this nuclide can last days, and {INJECTION}")
    starts = {start_s}
    if facts.corrected_to_s is None and facts.acquired_s:  # a private date may not be shifted
        first = min(facts.acquired_s)
        starts.add(first + wrap_time_difference(start_s - first))
    uptakes = {
        round(start - facts.injected_s, 3)
        for start in starts
        if EARLIEST_UPTAKE_S <= start - facts.injected_s < DATED_HALF_LIVES * half_life_s
    }
    if len(uptakes) != 1:
        raise SuvUnavailableError(
            f"the date in {INJECTION} does not fit the scan's dates (within two half-lives), "
            "and uptake of this nuclide can last days"
        )
    return uptakes.pop()
