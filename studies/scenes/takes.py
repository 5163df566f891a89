"""Path-traces one scene into a case. Only workers import this, since it loads Numba."""

import hashlib
from collections.abc import Iterable
from functools import partial
from tempfile import TemporaryFile
from typing import Any

from django.core.files import File

from inference.denoising.registry import NONE
from inference.errors import InputError
from inference.rendering.frame_archive import ArchivedFrame, write_frame_archive
from inference.rendering.interaction import RenderStep
from inference.rendering.scene import Scene
from inference.rendering.tracer import ProgressCallback, Tracer
from studies.datasets.models import Case
from studies.datasets.store import load_volume, save_new_files, store_still
from studies.scenes.arms import store_arm
from studies.scenes.denoisers.choices import open_project_denoiser
from studies.scenes.models import StoredScene, Take
from studies.scenes.options import RenderingOptions
from studies.scenes.references import CONVERGED_ARM, find_long_render_arm, get_long_render_arm

SEEDS_PER_TAKE = 10_000
"""Frame n of a take has the take's seed plus n, so no two pictures of a case share noise."""
TAKE_ORDER = [CONVERGED_ARM, *Take.Name]


def render_case(
    scene_id: str,
    case_id: str,
    options: RenderingOptions,
    report_progress: ProgressCallback,
) -> None:
    """Render and store the takes, arms and reference of a scene. A repeated call skips them."""
    stored_scene = StoredScene.objects.filter(pk=scene_id).first()
    case = Case.objects.filter(pk=case_id).first()
    if not stored_scene or not case:
        raise InputError("The scene or its case was deleted before it could be rendered.")
    tracer, scene = Tracer(load_volume(stored_scene.volume)), Scene.parse(stored_scene.scene)
    path = stored_scene.path
    plans: dict[str, list[RenderStep]] = {}
    if options.stills:
        plans = {
            Take.Name.ONE_SPP: [RenderStep(scene, 1, 1)],
            Take.Name.TEN_SPP: [RenderStep(scene, 10, 1)],
        }
    if options.videos:
        plans[Take.Name.VIDEO] = path.list_steps()
    noisy_spp = sum(step.spp for steps in plans.values() for step in steps)
    total, rendered_spp = noisy_spp + options.stills * options.max_spp, 0

    def build_provenance(name: str, **extra_fields: Any) -> dict[str, Any]:
        return {
            "volume_sha256": stored_scene.volume.sha256,
            "scene": stored_scene.scene,
            "renderer": f"numba {tracer.backend.name} fp32",
            "seed": (options.seed * len(TAKE_ORDER) + TAKE_ORDER.index(name)) * SEEDS_PER_TAKE,
        } | extra_fields

    def render_steps(steps: list[RenderStep], seed: int) -> Iterable[ArchivedFrame]:
        nonlocal rendered_spp
        for index, (view, spp, repeat_count) in enumerate(steps):
            yield ArchivedFrame(
                tracer.render(view, options.size, spp=spp, seed=seed + index), repeat_count
            )
            report_progress(rendered_spp := rendered_spp + spp, total)

    denoisers = [
        open_project_denoiser(case.dataset.project, key) for key in (NONE, *options.filters)
    ]
    for name, steps in plans.items():
        is_video = name == Take.Name.VIDEO
        take_provenance = build_provenance(
            name, **{"path": path.model_dump(mode="json")} if is_video else {"spp": steps[0].spp}
        )
        take = case.takes.filter(name=name).first() or _store_take(
            Take(
                case=case, name=name, fps=path.fps if is_video else None, provenance=take_provenance
            ),
            render_steps(steps, take_provenance["seed"]),
        )
        for denoiser in denoisers:
            store_arm(take, denoiser, partial(report_progress, rendered_spp, total))

    arm = find_long_render_arm(case.dataset, options.max_spp)
    if options.stills and not case.stimuli.filter(arm=arm).exists():
        take_provenance = build_provenance(CONVERGED_ARM)
        frame = tracer.render_converged(
            scene,
            options.size,
            max_spp=options.max_spp,
            seed=take_provenance["seed"],
            report_progress=lambda spp, expected: report_progress(
                noisy_spp + spp, noisy_spp + expected
            ),
        )
        is_capped = frame.spp >= options.max_spp
        arm = get_long_render_arm(case.dataset, options.max_spp, is_capped=is_capped)
        take_provenance |= {
            "spp": frame.spp,
            "stopped_by": "max_spp" if is_capped else "stopping rule",
        }
        store_still(case, arm, frame.to_picture(), take_provenance)


def _store_take(take: Take, archived_frames: Iterable[ArchivedFrame]) -> Take:
    with TemporaryFile() as file:
        write_frame_archive(file, archived_frames)
        file.seek(0)
        take.provenance["frames_sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
        with save_new_files(take.case.dataset, {"-frames.zip": File(file)}) as (name,):
            take.file = name
            take.save()
    return take
