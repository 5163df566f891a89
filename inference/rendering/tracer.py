"""The path tracer's public interface.

tracer = Tracer(volume)
frame = tracer.render(build_default_scene(volume, "bone"), (512, 512), spp=10, seed=1)
Image.fromarray(frame.to_picture()).save("bone.png")
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from inference.device import Device, get_requested_device
from inference.errors import InputError
from inference.rendering.frame import CHANNELS, RenderedFrame, Size, check_size, check_spp
from inference.rendering.kernel.cpu import CpuBackend
from inference.rendering.kernel.inputs import Medium, VoxelGrid
from inference.rendering.medium import PreparedVolume
from inference.rendering.scene import Scene, TransferFunction
from inference.rendering.view import build_view
from inference.volumes.volume import Volume

if TYPE_CHECKING:
    from inference.rendering.kernel.gpu import GpuBackend

ProgressCallback = Callable[[int, int], None]

CONVERGED_CHANGE = 1e-7
"""Denisova et al.'s stopping rule: the mean squared change that one more sample makes."""
DEFAULT_MAX_SPP = 2000
FIRST_CHECK_SPP = 32
SAMPLES_PER_STEP = 4_000_000
"""Progress is reported, and work can be stopped, after about this many paths."""


class Tracer:
    """Renders scenes of one volume. Only a new transfer function needs preprocessing."""

    def __init__(
        self, volume: Volume, *, device: Device | None = None, threads: int | None = None
    ) -> None:
        self.backend = _create_backend(device or get_requested_device(), threads)
        with _translate_memory_errors():
            self.volume = PreparedVolume(volume)
        self._grid: tuple[int, PreparedVolume, VoxelGrid] | None = None
        self._medium: tuple[TransferFunction, Medium] | None = None

    def render(
        self,
        scene: Scene,
        size: Size,
        *,
        spp: int,
        seed: int = 0,
        shading: bool = True,
        report_progress: ProgressCallback | None = None,
    ) -> RenderedFrame:
        """Return a frame of `spp` samples. Without `shading`, its ray-marched buffers are zero."""
        check_spp(spp)
        progress = ProgressiveRender(self, scene, size, seed, shading=shading)
        while progress.spp < spp:
            progress.add_samples(min(progress.step_spp, spp - progress.spp))
            if report_progress:
                report_progress(progress.spp, spp)
        return progress.get_frame()

    def render_converged(
        self,
        scene: Scene,
        size: Size,
        *,
        max_spp: int = DEFAULT_MAX_SPP,
        seed: int = 0,
        report_progress: ProgressCallback | None = None,
    ) -> RenderedFrame:
        """Return a frame that meets the stopping rule, or else has `max_spp` samples."""
        check_spp(max_spp)
        progress = ProgressiveRender(self, scene, size, seed)
        while progress.spp < max_spp and not progress.converged:
            progress.refine_and_measure(
                min(progress.step_spp, FIRST_CHECK_SPP, max_spp - progress.spp)
            )
            if report_progress:
                report_progress(progress.spp, min(progress.expected_spp, max_spp))
        return progress.get_frame()

    def prepare_transfer(self, transfer: TransferFunction) -> tuple[VoxelGrid, Medium]:
        """Return the grid and medium of `transfer`. Only the latest of each is cached."""
        with _translate_memory_errors():
            if not self._grid or self._grid[0] != transfer.smoothing:
                self._grid, passes = None, transfer.smoothing
                volume = self.volume.build_smoothed(passes) if passes else self.volume
                self._grid = passes, volume, _upload_arrays(volume.grid, self.backend)
            if not self._medium or self._medium[0] != transfer:
                self._medium = None
                self._medium = (
                    transfer,
                    _upload_arrays(self._grid[1].build_medium(transfer), self.backend),
                )
        return self._grid[2], self._medium[1]


class ProgressiveRender:
    """A frame that accumulates samples. After n of them it equals `Tracer.render(spp=n)`."""

    def __init__(
        self, tracer: Tracer, scene: Scene, size: Size, seed: int, *, shading: bool = True
    ) -> None:
        check_size(size)
        if seed < 0:
            raise InputError(f"The seed cannot be negative, but it is {seed}.")
        width, height = size
        self.spp = 0
        self.change = np.inf
        self.step_spp = max(SAMPLES_PER_STEP // (width * height), 1)
        self._backend = backend = tracer.backend
        view = _upload_arrays(build_view(scene, tracer.volume, size, shading=shading), backend)
        self._inputs = *tracer.prepare_transfer(scene.transfer), view
        self._buffers = backend.allocate_array((CHANNELS, height, width))
        self._seed = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]

    def add_samples(self, spp: int) -> None:
        """Add `spp` samples to every pixel."""
        self._backend.sample_frame(
            self._inputs, self._buffers, (self.spp, self.spp + spp), self._seed
        )
        self.spp += spp

    def refine_and_measure(self, spp: int) -> None:
        """Add `spp` samples, and set `change` to the mean squared change of the last one."""
        self.add_samples(spp - 1)
        before = self.get_frame().colour.copy("K")
        self.add_samples(1)
        before -= self.get_frame().colour
        self.change = float(np.square(before, out=before).mean())

    @property
    def converged(self) -> bool:
        return self.spp >= FIRST_CHECK_SPP and self.change < CONVERGED_CHANGE

    @property
    def expected_spp(self) -> int:
        """The estimated count at which the stopping rule holds: `change` falls as 1 / SPP²."""
        return max(round(self.spp * (self.change / CONVERGED_CHANGE) ** 0.5), self.spp)

    def get_frame(self) -> RenderedFrame:
        """Return the current frame. On a CPU, later samples overwrite its buffers."""
        return RenderedFrame(self._backend.download_array(self._buffers), self.spp)


def _create_backend(device: Device, threads: int | None) -> "CpuBackend | GpuBackend":
    if device == Device.CUDA or (device == Device.AUTO and find_spec("numba_cuda")):
        from numba import cuda

        if cuda.is_available():
            from inference.rendering.kernel.gpu import GpuBackend

            return GpuBackend()
        if device == Device.CUDA:
            raise InputError("No CUDA device is usable. It needs a GPU and the `gpu` extra.")
    return CpuBackend(threads)


def _upload_arrays(inputs: Any, backend: "CpuBackend | GpuBackend") -> Any:
    """Return the named tuple `inputs` with its arrays copied to the device of `backend`."""
    return inputs._make(backend.upload_array(v) if isinstance(v, np.ndarray) else v for v in inputs)


@contextmanager
def _translate_memory_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, MemoryError) and "CUDA_ERROR_OUT_OF_MEMORY" not in str(error):
            raise
        raise InputError(
            "The volume is too large for this machine's memory. Crop or downsample it."
        ) from None
