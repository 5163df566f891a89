"""The findings of a fidelity assessment, harms first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inference.lesions.arms import GAUSSIAN, INPUT
from inference.lesions.peaks import compute_peak_limit
from inference.lesions.results import BootstrapEstimate, FidelityAssessment, LesionOutcome
from inference.lesions.search import REPORTED_FALSE_MARK_RATE
from studies.reports.formatting import format_interval, format_number
from studies.statistics.base import format_count

MIN_CONTRAST_KEPT = 0.9
MIN_SENSITIVITY_CHANGE = -0.05


class Finding(NamedTuple):
    is_harm: bool
    text: str


def list_findings(assessment: FidelityAssessment) -> list[str]:
    """Return one paragraph for each measure. Those that show a harm come first, marked as such."""
    findings = [
        _describe_peaks(assessment),
        _describe_hot_spots(assessment),
        *_describe_detectability(assessment),
        _describe_contrast(assessment),
        *_describe_search(assessment),
    ]
    findings.sort(key=lambda finding: not finding.is_harm)
    return [f"Harm: {text}" if is_harm else text for is_harm, text in findings]


def _describe_peaks(assessment: FidelityAssessment) -> Finding:
    name, scans = assessment.denoiser, [scan for scan in assessment.scans if scan.texture]
    if not scans:
        reason = (
            "no scan has enough uniform tissue"
            if assessment.free_response
            else "this check was made by an earlier version. Run a new check to count them"
        )
        return Finding(False, f"Isolated peaks, or false lesions, were not counted: {reason}.")
    litres = sum(scan.uniform_tissue_ml for scan in scans) / 1000
    denoised_count, input_count = (
        sum(scan.texture[arm].peak_count for scan in scans) for arm in (name, INPUT)
    )
    counts = (
        f"In {litres:.2f} litres of uniform tissue, {name} showed "
        f"{format_count(denoised_count, 'isolated peak')} "
        f"({denoised_count / litres:.1f} per litre) and the input {input_count:,} "
        f"({input_count / litres:.1f} per litre)."
    )
    exceeding_count = sum(scan.exceeds_peak_limit(name) for scan in scans)
    limit = "1.25 times the input’s count, plus 2"
    if len(assessment.scans) == 1:
        verdict = "exceeds" if exceeding_count else "is within"
        verdict = f"That {verdict} the limit of {compute_peak_limit(input_count):g} ({limit})."
    else:
        verdict = (
            f"The limit ({limit}) was exceeded in {exceeding_count or 'none'} of "
            f"{format_count(len(scans), 'scan')} with uniform tissue."
        )
    lead = "Noise peaks look like small lesions. " if exceeding_count else ""
    return Finding(exceeding_count > 0, f"{lead}{counts} {verdict}")


def _describe_hot_spots(assessment: FidelityAssessment) -> Finding:
    name, scans = assessment.denoiser, [scan for scan in assessment.scans if scan.hot_spots]
    denoised_count, input_count = (
        sum(scan.hot_spots[arm] for scan in scans) for arm in (name, INPUT)
    )
    referenced = any(scan.against_reference for scan in scans)
    return Finding(
        denoised_count > input_count,
        f"In {format_count(len(scans), 'scan')} without added lesions, {name} showed "
        f"{format_count(denoised_count, 'hot spot') if denoised_count else 'no hot spot'} that the "
        + (f"reference lacks; the input showed {input_count:,}." if referenced else "input lacks.")
        + " A hot spot has at least 1.5 times that image’s uptake, so noise peaks do not count.",
    )


def _describe_detectability(assessment: FidelityAssessment) -> Iterator[Finding]:
    """Describe the kind with the lowest ratio of d′, among those with a significant loss if any."""
    comparisons = [
        (outcome, outcome.d_prime.estimate, outcome.d_prime_change)
        for outcome in _select_arm(assessment, assessment.denoiser)
        if outcome.d_prime and outcome.d_prime_change
    ]
    if not comparisons:
        return
    losses = [
        comparison for comparison in comparisons if comparison[2].ci and comparison[2].ci[1] < 0
    ]
    outcome, d_prime, change = min(
        losses or comparisons, key=lambda comparison: _compute_relative_change(*comparison[1:])
    )
    kind_count = format_count(len(comparisons), "lesion kind")
    lead = (
        f"Lesions became harder to detect in {len(losses)} of {kind_count}."
        if losses
        else f"No loss of detectability was shown in {kind_count}."
    )
    interval = f" (95% CI of the change {format_interval(change.ci)})" if change.ci else ""
    yield Finding(
        bool(losses),
        f"{lead} At worst, in {_describe_kind(outcome)}, d′ was {format_number(d_prime)} against "
        f"{format_number(d_prime - change.estimate)} in the input{interval}.",
    )


def _compute_relative_change(d_prime: float, change: BootstrapEstimate) -> float:
    return change.estimate / max(d_prime - change.estimate, 1e-6)


def _describe_contrast(assessment: FidelityAssessment) -> Finding:
    name = assessment.denoiser
    pairs = list(zip(_select_arm(assessment, name), _select_arm(assessment, GAUSSIAN), strict=True))
    pairs.sort(key=lambda pair: pair[0].kept.estimate)
    (worst, gaussian), (best, _) = pairs[0], pairs[-1]
    ci = worst.kept.ci
    interval = f"95% CI {ci[0]:.0%} to {ci[1]:.0%}; " if ci else ""
    text = (
        f"In {_describe_kind(worst)}, {name} kept {worst.kept.estimate:.0%} of the input’s "
        f"contrast ({interval}{format_count(worst.n, 'lesion')}). "
        f"A Gaussian filter at equal noise kept {gaussian.kept.estimate:.0%}."
    )
    if best is not worst:
        text += (
            f" That is the worst kind; the best, {_describe_kind(best)}, kept "
            f"{best.kept.estimate:.0%}."
        )
    return Finding(worst.kept.estimate < MIN_CONTRAST_KEPT, text)


def _describe_search(assessment: FidelityAssessment) -> Iterator[Finding]:
    for point in assessment.free_response:
        if point.false_marks_per_scan == REPORTED_FALSE_MARK_RATE:
            sensitivity, name = point.sensitivity, assessment.denoiser
            yield Finding(
                sensitivity[name] - sensitivity[INPUT] < MIN_SENSITIVITY_CHANGE,
                f"At {REPORTED_FALSE_MARK_RATE} false marks per scan, a search observer found "
                f"{sensitivity[name]:.0%} of the lesions after {name}, "
                f"{sensitivity[INPUT]:.0%} in the input and "
                f"{sensitivity[GAUSSIAN]:.0%} after the Gaussian.",
            )


def _select_arm(assessment: FidelityAssessment, arm: str) -> Sequence[LesionOutcome]:
    return [outcome for outcome in assessment.outcomes if outcome.arm == arm]


def _describe_kind(outcome: LesionOutcome) -> str:
    return f"{outcome.diameter_mm:g} mm lesions at {outcome.contrast:g}:1"
