"""The path tracer's inner loops, written once. `cpu` compiles them for threads, `gpu` for CUDA.

Everything is float32, and a Python float would widen it: hence the named constants. Vectors are
tuples, and the random state is passed in and returned, so nothing allocates.
"""

import hashlib
from pathlib import Path

_KERNEL_DIRECTORY = Path(__file__).parent
_SOURCES = [*sorted(_KERNEL_DIRECTORY.glob("*.py")), _KERNEL_DIRECTORY.parent / "frame.py"]
SOURCES_DIGEST = int.from_bytes(
    hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).digest()[:7]
)
"""Numba's cache watches only the file of the cached function, but its key covers that function's
closure. Each kernel closes over this, so that a change to any of its sources compiles it anew."""
