"""Tunes glibc's allocator for a process that computes on large arrays."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
"""From glibc's malloc.h."""
TRIM_THRESHOLD_BYTES = 2_000_000_000


def enable_memory_reuse() -> None:
    """Make glibc reuse freed memory for large allocations, in the whole process.

    By default it maps new pages for each large array, and PyTorch has no memory pool on the CPU.
    The page faults then take as long as a network's arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES)


def release_freed_memory() -> None:
    """Return to the operating system the memory that `enable_memory_reuse` retains."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
