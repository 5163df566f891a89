"""Estimates the time that a reader needs for a study."""

from dataclasses import dataclass

from django.db.models import Avg

from studies.design.models import Presentation, Study
from studies.design.protocol import Block
from studies.scheduling.plan import SchedulePlan

VIEWING_TIME_S = {"volume": 35, "still": 8, "video": 15}
ANSWER_TIME_S = 4
"""Assumed times, used until a block has been read."""


@dataclass(frozen=True)
class StudyLength:
    screens: int
    sittings: int
    minutes: int
    measured: bool
    """Whether every block's time comes from this study's readers."""


def estimate_study_length(study: Study, plan: SchedulePlan) -> StudyLength:
    """Return the length of `plan`, from measured times for the blocks that have been read."""
    completed = Presentation.objects.filter(
        reader__phase=study.current_phase, reader__simulated=False, completed_at__isnull=False
    )
    measured_ms = dict(completed.values_list("block").annotate(Avg("active_ms")))
    blocks = study.protocol.blocks
    seconds = sum(
        planned.screens * (measured_ms.get(block.key, 0) / 1000 or _estimate_screen_time_s(block))
        for block, planned in zip(blocks, plan.blocks, strict=True)
    )
    return StudyLength(
        screens=plan.screens,
        sittings=plan.sittings,
        minutes=max(round(seconds / 60), 1),
        measured=all(measured_ms.get(block.key) for block in blocks),
    )


def _estimate_screen_time_s(block: Block) -> float:
    return (VIEWING_TIME_S[block.kind] + ANSWER_TIME_S * len(block.questions)) * (
        1.5 if block.paired else 1
    )
