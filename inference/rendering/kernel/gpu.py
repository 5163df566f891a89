"""The same kernel on a CUDA device, one thread for each pixel."""

from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from numba import cuda
from numba.extending import is_jitted
from numpy.typing import NDArray

from inference.rendering.kernel import SOURCES_DIGEST, pixels
from inference.rendering.kernel.inputs import Inputs, KernelView, Medium, VoxelGrid
from inference.rendering.kernel.maths import State

BLOCK = (8, 8)


@cache
def compile_for_cuda(jitted: Any) -> Any:
    """Compile the Python source of `jitted`, and of its callees, as CUDA device functions."""
    source = jitted.py_func
    names = dict(source.__globals__)
    for name in source.__code__.co_names:
        if name in names and is_jitted(names[name]):
            names[name] = compile_for_cuda(names[name])
    return cuda.jit(device=True, fastmath=True)(FunctionType(source.__code__, names))


sample_pixel = compile_for_cuda(pixels.sample_pixel)


def _compile_kernel(sources_digest: int) -> Any:
    @cuda.jit(fastmath=True, cache=True)
    def sample_image(
        grid: VoxelGrid,
        medium: Medium,
        view: KernelView,
        buffers: Any,
        samples: tuple[int, int],
        seed: State,
    ) -> None:
        x, y = cuda.grid(2)  # type: ignore[call-arg, var-annotated]
        if y < buffers.shape[1] and x < buffers.shape[2] and sources_digest:
            sample_pixel(grid, medium, view, buffers, y, x, samples, seed)

    return sample_image


_sample_image = _compile_kernel(SOURCES_DIGEST)


class GpuBackend:
    name = "cuda"

    def upload_array(self, array: NDArray[Any]) -> Any:
        return cuda.to_device(array)

    def allocate_array(self, shape: tuple[int, ...]) -> Any:
        return cuda.device_array(shape, np.float32)

    def download_array(self, array: Any) -> NDArray[np.float32]:
        return array.copy_to_host()

    def sample_frame(
        self, inputs: Inputs, buffers: Any, samples: tuple[int, int], seed: State
    ) -> None:
        _, height, width = buffers.shape
        blocks = -(-width // BLOCK[0]), -(-height // BLOCK[1])
        _sample_image[blocks, BLOCK](*inputs, buffers, samples, seed)
