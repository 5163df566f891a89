"""The compute device that `READROOM_DEVICE` requests."""

import os
from enum import StrEnum

from inference.errors import InputError

DEVICE_VARIABLE = "READROOM_DEVICE"


class Device(StrEnum):
    AUTO = "auto"
    """A GPU if one works, and otherwise the CPU."""
    CPU = "cpu"
    CUDA = "cuda"
    """A GPU, or an error: never the CPU."""


def get_requested_device() -> Device:
    """Return the device that `READROOM_DEVICE` names. Raise `InputError` for an unknown name."""
    name = os.environ.get(DEVICE_VARIABLE) or Device.AUTO
    try:
        return Device(name.lower())
    except ValueError:
        raise InputError(
            f"{DEVICE_VARIABLE} is {name!r}, but must be {', '.join(Device)}."
        ) from None
