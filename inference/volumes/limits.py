"""Input size limits. Each is well above the size of a total-body PET/CT."""

from collections.abc import Sequence
from math import prod

from inference.errors import InputError

GIGABYTE = 10**9
MAX_VOXELS = 1_200_000_000  # a 2 m CT of 512 × 512 × 4,000 voxels has 1.05 billion
MAX_FILES = 500_000
MAX_UPLOAD_BYTES = 50 * GIGABYTE
MAX_UNPACKED_BYTES = 100 * GIGABYTE
MAX_ARCHIVE_DEPTH = 4
# Empty masks compress a thousandfold, so the ratio applies only above the allowance.
MAX_EXPANSION_RATIO = 200
EXPANSION_ALLOWANCE_BYTES = 2 * GIGABYTE


def check_voxel_count(size: Sequence[int]) -> None:
    """Raise `InputError` if an image of dimensions `size` exceeds `MAX_VOXELS`."""
    if prod(size) > MAX_VOXELS:
        raise InputError(
            f"The image has {' × '.join(map(str, size))} voxels; the limit is {MAX_VOXELS:,}."
        )
