"""Selects PyTorch's device, and detects native support for reduced precision."""

import os

import torch

from inference.device import Device, get_requested_device
from inference.errors import InputError


def select_device() -> torch.device:
    """Return this process's GPU (`torchrun` sets LOCAL_RANK), or else the CPU."""
    requested_device = get_requested_device()
    if requested_device != Device.CPU and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if requested_device == Device.CUDA:
        raise InputError("A GPU is required, but PyTorch finds no CUDA device.")
    return torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has native bfloat16. Emulation is slower than single precision."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
