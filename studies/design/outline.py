"""A summary of a study's design: its blocks, its length and its problems."""

from collections import defaultdict
from dataclasses import dataclass

from studies.design.duration import StudyLength, estimate_study_length
from studies.design.lifecycle import get_selections
from studies.design.models import Study
from studies.design.protocol import Block, Protocol
from studies.design.renames import resolve_dataset_names
from studies.design.selection import build_plan
from studies.design.validation import DesignProblem, build_plan_from_selections, find_problems
from studies.scheduling.plan import BlockPlan


@dataclass(frozen=True)
class StudyOutline:
    protocol: Protocol
    blocks: list[tuple[Block, BlockPlan]]
    length: StudyLength
    problems: list[DesignProblem]

    @property
    def ready(self) -> bool:
        return not any(problem.blocking for problem in self.problems)


def build_outline(study: Study) -> StudyOutline:
    """Return the outline of `study`. A locked study has no problems to list."""
    protocol, main_phase = resolve_dataset_names(study), study.main_phase
    if main_phase:
        labels = defaultdict(set)
        remaining_stimuli = main_phase.stimuli.exclude(case__in=study.withdrawals.values("case"))
        for block, label in remaining_stimuli.values_list("block", "case__label"):
            labels[block].add(label)
        plan, problems = build_plan(protocol, labels), []
    else:
        selections = get_selections(study)
        plan, problems = (
            build_plan_from_selections(protocol, selections),
            find_problems(protocol, selections),
        )
    blocks = list(zip(protocol.blocks, plan.blocks, strict=True))
    return StudyOutline(protocol, blocks, estimate_study_length(study, plan), problems)
