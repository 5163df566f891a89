"""The kernel on CPU threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from inference.rendering.kernel import SOURCES_DIGEST
from inference.rendering.kernel.inputs import Inputs, KernelView, Medium, VoxelGrid
from inference.rendering.kernel.maths import OPTIONS, State
from inference.rendering.kernel.pixels import sample_pixel

BAND_ROWS, TILE_COLUMNS = 8, 16


def _compile_kernel(sources_digest: int) -> Callable[..., int]:
    @numba.njit(nogil=True, cache=True, **OPTIONS)
    def sample_bands(
        grid: VoxelGrid,
        medium: Medium,
        view: KernelView,
        buffers: NDArray[np.float32],
        samples: tuple[int, int],
        seed: State,
        thread_index: int,
        thread_count: int,
    ) -> int:
        _, height, width = buffers.shape
        for top in range(thread_index * BAND_ROWS, height, thread_count * BAND_ROWS):
            for left in range(0, width, TILE_COLUMNS):
                for y in range(top, min(top + BAND_ROWS, height)):
                    for x in range(left, min(left + TILE_COLUMNS, width)):
                        sample_pixel(grid, medium, view, buffers, y, x, samples, seed)
        return sources_digest

    return sample_bands


_sample_bands = _compile_kernel(SOURCES_DIGEST)


class CpuBackend:
    """Plain threads around a kernel that releases the GIL. Unlike OpenMP's, they survive a fork."""

    name = "cpu"

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

    def upload_array(self, array: NDArray[Any]) -> Any:
        return array

    def allocate_array(self, shape: tuple[int, ...]) -> Any:
        return np.empty(shape, np.float32)

    def download_array(self, array: Any) -> NDArray[np.float32]:
        return array

    def sample_frame(
        self, inputs: Inputs, buffers: Any, samples: tuple[int, int], seed: State
    ) -> None:
        def run_thread(thread_index: int) -> None:
            _sample_bands(*inputs, buffers, samples, seed, thread_index, self.threads)

        with ThreadPoolExecutor(self.threads) as pool:
            results = pool.map(run_thread, range(1, self.threads))
            run_thread(0)
            list(results)
