"""The truth about a practice case, which is the only truth that a reader ever receives."""

from typing import Any

import numpy as np

from studies.datasets.arrays import deserialize_geometry
from studies.datasets.models import Region
from studies.design.protocol import Protocol
from studies.reading.answer_validation import AnswerValidator
from studies.reading.schedule_cache import ScheduledPresentation


def compute_centre_mm(region: Region) -> list[float]:
    """Return the centre of the bounding box of `region`, in patient coordinates."""
    middle_ijk = (np.array(region.geometry["shape_zyx"][::-1]) - 1) / 2
    return deserialize_geometry(region.geometry).to_patient_mm(middle_ijk).tolist()


def build_feedback(protocol: Protocol, answered: ScheduledPresentation) -> dict[str, Any] | None:
    """Return the lesions of a practice case that asks for their positions, or else None."""
    block = protocol.get_block(answered.block)
    if not block.practice or not any(question.locates_lesions for question in block.questions):
        return None
    lesions = Region.objects.filter(case=answered.case_id, kind=Region.Kind.LESION)
    centres_mm = [compute_centre_mm(lesion) for lesion in lesions]
    texts = {0: "This case has no lesion.", 1: "This case has one lesion, ringed in green."}
    lesion_count, validator = len(centres_mm), AnswerValidator(protocol, answered)
    return {
        "text": texts.get(lesion_count, f"This case has {lesion_count} lesions, ringed in green."),
        "lesions": [validator.to_voxel(centre) for centre in centres_mm],
    }
