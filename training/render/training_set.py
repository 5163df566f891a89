"""Renders a training set into a directory, one file per view, so that it can resume."""

import hashlib
import random
from pathlib import Path
from uuid import uuid4

import numpy as np
from pydantic import BaseModel

from inference.rendering.scene import Scene
from inference.rendering.tone import Pixels, apply_tone_map
from inference.rendering.tracer import Tracer
from inference.volumes.volume import Volume
from training.render.plans import ProgressCallback, TrainingSetPlan
from training.render.views import ViewGenerator

BLACK = 1 / 255


def compute_volume_key(volume: Volume, plan: BaseModel) -> str:
    """Return a hash of `volume` and `plan` that does not depend on the number of views."""
    digest = hashlib.sha256(np.ascontiguousarray(volume.voxels_zyx).data)
    digest.update(
        f"{volume.geometry}{plan.model_dump_json(exclude={'views', 'timed_size'})}".encode()
    )
    return digest.hexdigest()[:12]


def render_views(
    volume: Volume, plan: TrainingSetPlan, output_directory: Path, report: ProgressCallback
) -> list[Path]:
    """Render the views that `output_directory` lacks, and return the files of all views.

    Each file holds a view's tiles as float16: every noisy frame's buffers, then the target.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    key = compute_volume_key(volume, plan)
    files = [output_directory / f"{key}-{number:04}.npy" for number in range(plan.views)]
    if not all(file.exists() for file in files):
        tracer, seed = Tracer(volume), int(key, 16)
        views = ViewGenerator(volume, tracer, seed)
        # Each process uses its own random order, and skips the views that others have rendered.
        for done, number in enumerate(random.sample(range(plan.views), plan.views), 1):
            if not (file := files[number]).exists():
                scene, first_seed = views.get_training_scene(number), seed + 10 * number
                save_array_atomically(
                    file, _split_into_tiles(_render_view(tracer, scene, plan, first_seed), plan)
                )
            report(done, plan.views)
    return files


def save_array_atomically(file: Path, array: np.ndarray) -> None:
    """Save `array` through a temporary file, so that `file` is complete if it exists."""
    with (partial_path := file.with_suffix(f".{uuid4().hex}.partial")).open("wb") as content:
        np.save(content, array)
    partial_path.replace(file)


def _render_view(tracer: Tracer, scene: Scene, plan: TrainingSetPlan, seed: int) -> Pixels:
    noisy = [
        tracer.render(scene, plan.size, spp=spp, seed=seed + offset).buffers
        for offset, spp in enumerate(plan.noisy_spp, 1)
    ]
    if plan.target_spp == "converged":
        target = tracer.render_converged(scene, plan.size, seed=seed)
    else:
        target = tracer.render(scene, plan.size, spp=plan.target_spp, seed=seed, shading=False)
    return np.concatenate([*noisy, target.buffers[:3]])


def _split_into_tiles(view: Pixels, plan: TrainingSetPlan) -> np.ndarray:
    side, (channels, height, width) = plan.tile, view.shape
    rows, columns = height // side, width // side
    top, left = height % side // 2, width % side // 2
    grid = view[:, top : top + rows * side, left : left + columns * side]
    tiles = grid.reshape(channels, rows, side, columns, side).transpose(1, 3, 0, 2, 4)
    tiles = tiles.reshape(-1, channels, side, side)
    black = (apply_tone_map(tiles[:, -3:]).max(axis=1) < BLACK).mean(axis=(1, 2))
    return tiles[black <= plan.max_black_share].astype(np.float16)
