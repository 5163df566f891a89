"""The live view's frame loop: 1 SPP while dragging, 10 SPP on release, then refinement."""

import threading
import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inference.denoising.base import RenderDenoiser
from inference.rendering.frame import Size
from inference.rendering.interaction import MOVING_SPP, RELEASED_SPP
from inference.rendering.scene import Scene
from inference.rendering.tracer import DEFAULT_MAX_SPP, ProgressiveRender, Tracer

DRAG_SECONDS = 0.04
"""The time to render and denoise one frame, which leaves time for the network and the browser."""
REFINE_SECONDS = 0.5
MIN_SCALE = 1 / 12


class LiveFrame(NamedTuple):
    picture: NDArray[np.uint8]
    spp: int
    finished: bool


class LiveViewer:
    """The render state of one browser tab. Only its latest request is served.

    Requests may come from many threads; a superseded one returns None. Viewers share the processor
    through `render_lock`, which is held for one sample at a time.
    """

    def __init__(self, render_lock: threading.Lock) -> None:
        self._render_lock = render_lock
        self._latest_request_number = -1
        self._scale = 0.3
        self._stationary: tuple[tuple[Tracer, Scene, Size], ProgressiveRender] | None = None

    def register_request(self, request_number: int) -> None:
        """Record the arrival of a request. The browser increments `request_number` for each."""
        self._latest_request_number = max(self._latest_request_number, request_number)

    def render_moving(
        self,
        request_number: int,
        tracer: Tracer,
        scene: Scene,
        size: Size,
        denoiser: RenderDenoiser,
    ) -> LiveFrame | None:
        """Return a frame of 1 SPP, at a resolution that adapts to take `DRAG_SECONDS`."""
        with self._render_lock:
            if request_number != self._latest_request_number:
                return None
            self._stationary = None
            tracer.prepare_transfer(scene.transfer)  # untimed: fewer pixels would not speed it up
            start = time.perf_counter()
            width, height = (max(round(side * self._scale), 1) for side in size)
            frame = tracer.render(
                scene,
                (width, height),
                spp=MOVING_SPP,
                seed=request_number,
                shading=denoiser.needs_shading,
            )
            picture = denoiser.denoise(frame).image
            step = (
                DRAG_SECONDS / (time.perf_counter() - start)
            ) ** 0.25  # corrects half of the error, in log time
            self._scale = float(np.clip(self._scale * step, MIN_SCALE, 1))
        return LiveFrame(picture, MOVING_SPP, finished=False)

    def render_stationary(
        self,
        request_number: int,
        tracer: Tracer,
        scene: Scene,
        size: Size,
        denoiser: RenderDenoiser,
    ) -> LiveFrame | None:
        """Return a frame of 10 SPP on the first call for a view, and refine it on later calls."""
        deadline = time.perf_counter() + REFINE_SECONDS
        while True:
            with self._render_lock:
                if request_number != self._latest_request_number:
                    return None
                if not self._stationary or self._stationary[0] != (tracer, scene, size):
                    self._stationary = (
                        (tracer, scene, size),
                        ProgressiveRender(tracer, scene, size, 0),
                    )
                progress = self._stationary[1]
                is_past_deadline = progress.spp >= RELEASED_SPP and time.perf_counter() > deadline
                if not _is_finished(progress):
                    if is_past_deadline:
                        progress.refine_and_measure(1)
                    else:
                        progress.add_samples(1)
                if is_past_deadline or progress.spp == RELEASED_SPP or _is_finished(progress):
                    picture = denoiser.denoise(progress.get_frame()).image
                    return LiveFrame(picture, progress.spp, _is_finished(progress))
            time.sleep(0.001)  # locks are not fair: let a waiting viewer in


def _is_finished(progress: ProgressiveRender) -> bool:
    return progress.converged or progress.spp >= DEFAULT_MAX_SPP
