"""The secret mapping between a phase's arms and their codes.

The seed, which the whole team can see, schedules only the codes. The mapping is drawn independently
of it when the phase is frozen, and is shown to nobody until unblinding.
"""

from secrets import SystemRandom
from string import ascii_uppercase

from studies.design.models import Phase
from studies.design.protocol import Protocol


def draw_key(protocol: Protocol) -> dict[str, list[str]]:
    """Return each block's arms in a random order, which is the order of their codes."""
    return {
        block.key: SystemRandom().sample(block.arms, len(block.arms)) for block in protocol.blocks
    }


def get_arm_codes(phase: Phase, block_key: str) -> dict[str, str]:
    """Return the code ("Arm A", "Arm B", …) of each arm of the block `block_key`."""
    return {
        arm: f"Arm {ascii_uppercase[index % 26]}{index // 26 or ''}"
        for index, arm in enumerate(phase.sealed_key[block_key])
    }


def sort_arms_by_code(phase: Phase) -> Protocol:
    """Return the protocol to schedule, with each block's arms in the order of their codes."""
    blocks = [
        block.model_copy(update={"arms": tuple(phase.sealed_key[block.key])})
        for block in phase.protocol.blocks
    ]
    return phase.protocol.replace_fields(blocks=blocks)
