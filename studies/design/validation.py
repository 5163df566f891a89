"""Finds the errors that prevent a protocol from being read, and the warnings about it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from studies.datasets.models import Case, Region
from studies.design.protocol import Block, Protocol
from studies.design.selection import BlockSelection, build_plan
from studies.scheduling.plan import SchedulePlan

MAX_SCREENS = 20_000
GEOMETRY_TOLERANCE = 1e-3


@dataclass(frozen=True)
class DesignProblem:
    text: str
    blocking: bool = True
    case: Case | None = None
    """The case to withdraw, where that would solve it."""


def find_problems(protocol: Protocol, selections: Sequence[BlockSelection]) -> list[DesignProblem]:
    """Return the distinct problems of `protocol`, with the blocking ones first."""
    problems = list(_check_protocol(protocol))
    for selection in selections:
        errors = list(_check_block(selection))
        problems += [DesignProblem(f"{selection.block.name}: {error}.") for error in errors]
        if not errors:
            problems += [*_check_stimuli(selection), *_check_truth(selection)]
    problems += _check_order(protocol, build_plan_from_selections(protocol, selections))
    problems += _check_wording(protocol)
    return sorted(dict.fromkeys(problems), key=lambda problem: not problem.blocking)


def build_plan_from_selections(
    protocol: Protocol, selections: Sequence[BlockSelection]
) -> SchedulePlan:
    """Return the scheduler's input for the cases in `selections`."""
    return build_plan(
        protocol, {selection.block.key: map(str, selection.cases) for selection in selections}
    )


def get_endpoint_choices(protocol: Protocol) -> dict[str, str]:
    """Return the label of each question that can be the primary endpoint, by its key."""
    return {
        question.key: f"{block.name}: {question.text}"
        for block, question in protocol.iter_questions()
        if not block.practice and question.compares_arms
    }


def _check_protocol(protocol: Protocol) -> Iterator[DesignProblem]:
    if all(block.practice for block in protocol.blocks):
        yield DesignProblem("The study has no block yet, other than for practice.")
    elif get_endpoint_choices(protocol) and protocol.primary not in get_endpoint_choices(protocol):
        yield DesignProblem("Choose the primary endpoint in the settings.")
    if {len(block.arms) for block in protocol.blocks if not block.practice} == {1}:
        yield DesignProblem("No block has a second arm, so the study will compare nothing.", False)


def _check_block(selection: BlockSelection) -> Iterator[str]:
    block, dataset, case_count = selection.block, selection.dataset, len(selection.cases)
    yield from _check_questions(block)
    if dataset is None:
        yield f"there is no dataset “{block.dataset}”" if block.dataset else "choose a dataset"
        return
    if len(block.arms) < 1 + block.paired:
        yield f"choose {'at least two arms' if block.paired else 'its arms'} under “Edit block”"
    if block.reference in block.arms:
        yield f"“{block.reference}” is under test, so it cannot also be the labelled reference"
    arm_names = {arm.name for arm in dataset.arms.all()}
    yield from (f"{dataset} has no arm “{arm}”" for arm in block.shown_arms if arm not in arm_names)
    if not case_count:
        yield f"{dataset} has no {block.kind}s that it could show"
    elif case_count < (block.case_count or 0):
        yield f"it draws {block.case_count} cases, but only {case_count} are available"
    elif case_count < block.repeats:
        yield f"it repeats {block.repeats} cases, but has only {case_count}"


def _check_questions(block: Block) -> Iterator[str]:
    if not block.questions:
        yield "add a question"
    for question in block.questions:
        yield from question.find_problems(block)


def _check_truth(selection: BlockSelection) -> Iterator[DesignProblem]:
    block = selection.block
    if block.practice or not any(question.needs_truth for question in block.questions):
        return
    lesions = Region.objects.filter(case__dataset=selection.dataset, kind=Region.Kind.LESION)
    diseased = set(lesions.values_list("case", flat=True))
    if len({case.pk in diseased for case in selection.cases}) == 1:
        yield DesignProblem(
            f"{block.name}: an AUC needs cases with lesions and cases without. Add lesion regions "
            "or healthy cases, or upload a truth table on the results page.",
            blocking=False,
        )


def _check_stimuli(selection: BlockSelection) -> Iterator[DesignProblem]:
    block, uses_by_hash = selection.block, defaultdict(list)
    for case in selection.cases:
        stimuli = selection.get_stimuli(case)
        first_arm, first = next(iter(stimuli.items()), ("", None))
        reference = stimuli.get(block.reference or "")
        for arm in block.shown_arms:
            stimulus = stimuli.get(arm)
            if stimulus is None or first is None or stimulus.kind != block.kind:
                yield DesignProblem(f"{case} has no {block.kind} in {arm}.", case=case)
                continue
            uses_by_hash[stimulus.sha256].append((case, arm))
            if reference and arm != block.reference and stimulus.sha256 == reference.sha256:
                yield DesignProblem(
                    f"{case} in {arm} is identical to its labelled reference, which unblinds it.",
                    case=case,
                )
            if stimulus.stale:
                yield DesignProblem(
                    f"{case} in {arm} is stale: its source was corrected.", case=case
                )
            if stimulus.units != first.units:
                yield DesignProblem(
                    f"{case} has other units in {arm} than in {first_arm}.", case=case
                )
            elif not _is_close(stimulus.geometry, first.geometry):
                yield DesignProblem(
                    f"{case} has another geometry in {arm} than in {first_arm}: "
                    "that tells the arms apart.",
                    case=case,
                )
    for uses in uses_by_hash.values():
        if len(uses) > 1:
            description = " and ".join(f"{case} in {arm}" for case, arm in uses[:4])
            yield DesignProblem(f"These are identical files: {description}.", False, uses[-1][0])


def _is_close(first: Any, second: Any) -> bool:
    if first == second:
        return True
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(
            _is_close(first[key], second[key]) for key in first
        )
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_is_close, first, second))
    if isinstance(first, int | float) and isinstance(second, int | float):
        return math.isclose(first, second, abs_tol=GEOMETRY_TOLERANCE)
    return False


def _check_order(protocol: Protocol, plan: SchedulePlan) -> Iterator[DesignProblem]:
    if plan.screens > MAX_SCREENS:
        yield DesignProblem(f"A reader can be given at most {MAX_SCREENS:,} screens.")
    spread: Counter[tuple[str, str]] = Counter()
    for block, planned in zip(protocol.blocks, plan.blocks, strict=True):
        if plan.is_spread(planned):
            spread.update((block.dataset, case) for case in planned.cases)
        elif (
            not block.practice
            and planned.screens > len(planned.cases)
            and planned.largest_gap < protocol.min_gap
        ):
            yield DesignProblem(
                f"{block.name}: with {len(planned.cases)} cases, the gap between a case's "
                f"versions is {planned.largest_gap} screens, not {protocol.min_gap}.",
                blocking=False,
            )
    if max(spread.values(), default=0) > 1:
        yield DesignProblem(
            "Two blocks show the same cases singly, so a case would come twice in a sitting. "
            "Ask their questions in one block, or use one sitting."
        )


def _check_wording(protocol: Protocol) -> Iterator[DesignProblem]:
    for block in protocol.blocks:
        texts = [protocol.title, protocol.instructions, block.instructions]
        visible_text = " ".join(texts + [question.text for question in block.questions])
        for arm in block.arms:
            is_kind_name = arm.lower() == block.kind
            if not is_kind_name and re.search(rf"(?i)(?<!\w){re.escape(arm)}(?!\w)", visible_text):
                yield DesignProblem(f"{block.name}: text that readers see names “{arm}”.", False)
