"""The render process's caches: recent volumes and denoisers, and each viewer's state."""

import threading
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from inference.errors import InputError
from inference.rendering.framing import sample_voxels
from inference.rendering.live import LiveFrame, LiveViewer
from inference.rendering.presets import PRESETS, build_default_scene, get_default_preset
from inference.rendering.tracer import Tracer
from studies.core.models import Project
from studies.datasets.store import load_volume
from studies.scenes.denoisers.choices import open_project_denoiser
from studies.scenes.live.messages import FrameRequest
from studies.scenes.scenes import get_renderable_volumes

VOLUME_CACHE_SIZE, DENOISER_CACHE_SIZE, VIEWER_CACHE_SIZE = 3, 4, 16
HISTOGRAM_BINS = 256


class LoadedVolume(NamedTuple):
    tracer: Tracer
    project: Project
    description: dict[str, Any]


class RenderSessionManager:
    def __init__(self) -> None:
        self._render_lock, self._load_lock = threading.Lock(), threading.Lock()
        self._get_volume = lru_cache(VOLUME_CACHE_SIZE)(_open_volume)
        self._get_denoiser = lru_cache(DENOISER_CACHE_SIZE)(open_project_denoiser)
        self._get_viewer = lru_cache(VIEWER_CACHE_SIZE)(lambda *_: LiveViewer(self._render_lock))

    def describe_volume(self, volume_id: UUID) -> dict[str, Any]:
        """Return the volume's histogram, the scene of each preset, and the default preset."""
        with self._load_lock:
            return self._get_volume(volume_id).description

    def render_frame(
        self, user_id: str, volume_id: UUID, request: FrameRequest
    ) -> LiveFrame | None:
        """Return the frame for `request`, or None if its viewer has sent a later request."""
        with self._load_lock:
            viewer = self._get_viewer(user_id, request.viewer)
            viewer.register_request(request.number)
            tracer, project, _ = self._get_volume(volume_id)
            denoiser = self._get_denoiser(project, request.filter)
        draw = viewer.render_moving if request.moving else viewer.render_stationary
        return draw(
            request.number, tracer, request.scene, (request.width, request.height), denoiser
        )


def _open_volume(volume_id: UUID) -> LoadedVolume:
    stimulus = get_renderable_volumes().filter(pk=volume_id).first()
    if stimulus is None:
        raise InputError("This volume was deleted.")
    volume = load_volume(stimulus)
    tracer = Tracer(volume)
    span = tracer.volume.min_value, tracer.volume.max_value
    counts, edges = np.histogram(sample_voxels(volume), HISTOGRAM_BINS, span)
    description = {
        "histogram": {"low": float(edges[0]), "high": float(edges[-1]), "counts": counts.tolist()},
        "presets": {
            name: build_default_scene(volume, name).model_dump(mode="json") for name in PRESETS
        },
        "preset": get_default_preset(volume),
    }
    return LoadedVolume(tracer, stimulus.case.dataset.project, description)
