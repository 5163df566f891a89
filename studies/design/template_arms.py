"""Chooses the arms of a template's blocks from a dataset's stored roles and provenance.

An imported arm has no provenance, so its name is read by the convention in docs/coordinator.md.
Where the choice is ambiguous, no arm is returned, and the draft cannot be locked until the
coordinator chooses.
"""

import re
from dataclasses import dataclass

from studies.datasets.arms import get_baseline_arm, get_reference_arm
from studies.datasets.models import Arm, Dataset, Stimulus

SURVEY_SPP = (1, 10)
SPP_PATTERN = re.compile(r"(\d+) ?spp")
GAUSSIAN_PATTERN = re.compile(r"(gauss|gaussian|gaussian blur|blur|blurred)( ?\d[\d ]*(px|mm)?)?")
UNFILTERED_NAMES = {"", "noisy", "raw"}
REFERENCE_NAMES = {"converged", "reference"}


@dataclass(frozen=True)
class RenderArm:
    name: str
    method: str | None
    """An `Arm.Method`, or None for an imported arm that is named as the reference."""
    spp: int | None


def get_arms(dataset: Dataset, kind: str) -> list[Arm]:
    """Return the arms of `dataset` that have a stimulus of `kind`."""
    return list(dataset.arms.filter(stimuli__kind=kind).distinct())


def choose_volume_arms(dataset: Dataset) -> tuple[str, ...]:
    """Return the names of the baseline arm and of the one arm to compare with it."""
    arms = get_arms(dataset, Stimulus.Kind.VOLUME)
    if len(arms) < 2:
        return tuple(arm.name for arm in arms)
    baseline = get_baseline_arm(dataset) or _find_by_name(arms, "standard")
    if baseline is None or baseline not in arms:
        return ()
    others = [arm for arm in arms if arm != baseline]
    denoised = [arm for arm in others if arm.provenance.get("source_arm_id") == str(baseline.pk)]
    reference = get_reference_arm(dataset)
    candidates = (
        [arm for arm in denoised if arm.provenance["method"] == Arm.Method.MODEL]
        or [arm for arm in others if arm != reference]
        or others
    )
    chosen = candidates[0] if len(candidates) == 1 else _find_by_name(candidates, "vhc")
    return (baseline.name, chosen.name) if chosen else ()


def choose_still_reference(dataset: Dataset) -> str | None:
    """Return the name of the arm to show as the labelled reference beside stills."""
    arms = {arm: _classify_render_arm(arm) for arm in get_arms(dataset, Stimulus.Kind.STILL)}
    stored = get_reference_arm(dataset)
    # A dataset's first arm is its reference by default, even if it is one of the noisy arms.
    if stored and stored in arms and arms[stored].spp not in SURVEY_SPP:
        return stored.name
    named = [arm.name for arm in arms.values() if arm.method is None]
    return named[0] if len(named) == 1 else None


def choose_still_arms(dataset: Dataset, spp: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the arms at `spp` for the forced choice, baseline first, and the arms to rate."""
    arms = map(_classify_render_arm, get_arms(dataset, Stimulus.Kind.STILL))
    unfiltered, blurred, denoised = _group_by_method([arm for arm in arms if arm.spp == spp])
    # With no denoiser's arm, the survey compares blurring with no filter at all.
    baselines, rated = (blurred or unfiltered, denoised) if denoised else (unfiltered, blurred)
    return (*baselines, *rated) if len(baselines) == 1 else (), rated


def choose_video_arms(dataset: Dataset) -> tuple[str, ...]:
    """Return the names of all video arms, baseline first."""
    arms = get_arms(dataset, Stimulus.Kind.VIDEO)
    names = [arm.name for arm in arms]
    unfiltered, blurred, _ = _group_by_method([_classify_render_arm(arm) for arm in arms])
    stored = get_baseline_arm(dataset)
    baselines = blurred or unfiltered or [arm.name for arm in arms if arm == stored] or names
    return tuple(dict.fromkeys([*baselines, *names])) if len(baselines) == 1 else ()


def _normalize_name(name: str) -> str:
    return " ".join(re.split(r"[\W_]+", name.casefold())).strip()


def _find_by_name(arms: list[Arm], name: str) -> Arm | None:
    matches = [arm for arm in arms if _normalize_name(arm.name) == name]
    return matches[0] if len(matches) == 1 else None


def _classify_render_arm(arm: Arm) -> RenderArm:
    if "method" in arm.provenance:
        return RenderArm(arm.name, arm.provenance["method"], arm.provenance.get("spp"))
    name = _normalize_name(arm.name)
    match = SPP_PATTERN.search(name)
    label = _normalize_name(re.sub(r"\bvideos?\b", "", SPP_PATTERN.sub("", name)))
    if label in REFERENCE_NAMES:
        return RenderArm(arm.name, None, None)
    method = Arm.Method.MODEL
    if label in UNFILTERED_NAMES:
        method = Arm.Method.NONE
    elif GAUSSIAN_PATTERN.fullmatch(label):
        method = Arm.Method.GAUSSIAN
    return RenderArm(arm.name, method, int(match[1]) if match else None)


def _group_by_method(arms: list[RenderArm]) -> tuple[tuple[str, ...], ...]:
    """Return the names of the unfiltered, the blurred and the denoised arms."""
    groups = (
        [Arm.Method.NONE],
        [Arm.Method.GAUSSIAN],
        [Arm.Method.MODEL, Arm.Method.NON_LOCAL_MEANS],
    )
    return tuple(tuple(arm.name for arm in arms if arm.method in group) for group in groups)
