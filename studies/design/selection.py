"""Resolves a protocol's blocks to the cases and stimuli of a project."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from studies.core.models import Project
from studies.datasets.models import Case, Dataset, Stimulus
from studies.design.models import Phase
from studies.design.protocol import Block, Protocol
from studies.scheduling.plan import BlockPlan, SchedulePlan, sort_by_seeded_hash


class CandidateStimulus(NamedTuple):
    """The fields of a `Stimulus` that are checked and frozen."""

    pk: UUID
    kind: str
    sha256: str
    units: str
    geometry: dict[str, Any]
    stale: bool


@dataclass(frozen=True)
class BlockSelection:
    block: Block
    dataset: Dataset | None
    cases: list[Case]
    stimuli: Mapping[UUID, Mapping[str, CandidateStimulus]]
    """By case and arm name. It may hold more cases than the block shows."""

    def get_stimuli(self, case: Case) -> dict[str, CandidateStimulus]:
        """Return the stimuli of `case` that the block shows, by arm name."""
        stimuli_by_arm = self.stimuli.get(case.pk, {})
        return {arm: stimuli_by_arm[arm] for arm in self.block.shown_arms if arm in stimuli_by_arm}


def select_cases(
    project: Project, protocol: Protocol, withdrawn: Collection[UUID]
) -> list[BlockSelection]:
    """Draw each block's cases from those that have its kind of stimulus in any arm.

    A practice block draws from the other end of the order, and other blocks skip its cases.
    """
    datasets = {
        dataset.name: dataset
        for dataset in project.datasets.filter(
            name__in=[block.dataset for block in protocol.blocks]
        )
    }
    eligible_cases = Case.objects.filter(dataset__in=datasets.values()).exclude(pk__in=withdrawn)
    cases_by_id = {case.pk: case for case in eligible_cases.only("label", "dataset")}
    names = {dataset.pk: name for name, dataset in datasets.items()}
    stimuli: dict[UUID, dict[str, CandidateStimulus]] = defaultdict(dict)
    cases: dict[tuple[str, str], dict[str, Case]] = defaultdict(dict)
    stored = Stimulus.objects.filter(case__dataset__in=datasets.values()).order_by()
    for case_id, arm, *values in stored.values_list(
        "case", "arm__name", *CandidateStimulus._fields
    ):
        if case := cases_by_id.get(case_id):
            stimulus = stimuli[case_id][arm] = CandidateStimulus(*values)
            cases[names[case.dataset_id], stimulus.kind][case.label] = case

    selections, practice_cases = {}, set()
    for block in sorted(protocol.blocks, key=lambda block: not block.practice):
        pool = cases[block.dataset, block.kind]
        order = [pool[label] for label in sort_by_seeded_hash(pool, protocol.seed)]
        if block.practice:
            drawn = order[::-1][: block.case_count]
            practice_cases.update(drawn)
        else:
            drawn = [case for case in order if case not in practice_cases][: block.case_count]
        drawn.sort(key=lambda case: case.label)
        selections[block.key] = BlockSelection(block, datasets.get(block.dataset), drawn, stimuli)
    return [selections[block.key] for block in protocol.blocks]


def select_frozen_cases(phase: Phase, withdrawn: Collection[UUID]) -> list[BlockSelection]:
    """Return the cases and stimuli that `phase` froze, whatever its datasets hold or are named
    now, without the cases in `withdrawn`."""
    frozen = phase.stimuli.exclude(case__in=withdrawn)
    cases = Case.objects.filter(pk__in=frozen.values("case")).select_related("dataset").in_bulk()
    stimuli: dict[str, dict[UUID, dict[str, CandidateStimulus]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    fields = [f"stimulus__{name}" for name in CandidateStimulus._fields]
    for block_key, case_id, arm, *values in frozen.values_list("block", "case", "arm", *fields):
        stimuli[block_key][case_id][arm] = CandidateStimulus(*values)
    selections = []
    for block in phase.protocol.blocks:
        block_cases = sorted((cases[pk] for pk in stimuli[block.key]), key=lambda case: case.label)
        dataset = block_cases[0].dataset if block_cases else None
        selections.append(BlockSelection(block, dataset, block_cases, stimuli[block.key]))
    return selections


def build_plan(protocol: Protocol, labels: Mapping[str, Iterable[str]]) -> SchedulePlan:
    """Return the scheduler's input for `protocol`, given the `labels` of each block's cases."""
    blocks = []
    for block in protocol.blocks:
        cases = tuple(sorted(labels[block.key]))
        repeats = min(block.repeats, len(cases))
        blocks.append(
            BlockPlan(block.key, cases, block.arms, block.paired, repeats, block.practice)
        )
    return SchedulePlan(tuple(blocks), protocol.seed, protocol.crossover, protocol.min_gap)
