"""The export columns that tell `readroom analyze` which arm the others are compared with."""

import json
from collections.abc import Sequence

from studies.design.models import Phase
from studies.results.phases import is_unblinded

BASELINE_COLUMNS = {
    "baseline_arm": "The arm that the other arms are compared with. Empty until unblinding.",
    "arm_order": "The block's arms as JSON, in the order of comparison. Empty until unblinding.",
}


def get_baseline_columns(phase: Phase, arms: Sequence[str]) -> dict[str, str]:
    """Return the columns' values for a block whose `arms` start with its baseline.

    They are empty while `phase` is blinded, because the baseline's code would identify that arm.
    """
    if not is_unblinded(phase):
        return dict.fromkeys(BASELINE_COLUMNS, "")
    return {"baseline_arm": arms[0], "arm_order": json.dumps(list(arms), ensure_ascii=False)}
