"""Starts the jobs that turn scenes into a dataset, and that add an arm to one."""

import math
from collections import Counter
from collections.abc import Sequence

from django.db import transaction

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_batch, start_job
from studies.core.models import Job, Project, User
from studies.datasets.models import Case
from studies.datasets.services import create_dataset
from studies.scenes.denoisers.choices import get_denoiser_label
from studies.scenes.models import Rendering, StoredScene
from studies.scenes.options import RenderingOptions

MAX_SCENES = 5000
MAX_VIDEO_PIXELS = 500_000_000
"""Over a video's frames. Each pixel is kept as 60 bytes before compression."""


@transaction.atomic
def start_rendering(
    project: Project,
    name: str,
    scenes: Sequence[StoredScene],
    options: RenderingOptions,
    user: User | None,
) -> Rendering:
    """Create a dataset with a case for each of `scenes`, and start the job that renders it.

    A case has the subject of its scene's volume.
    """
    _check_rendering(project, scenes, options)
    simulated = all(stored_scene.volume.case.dataset.simulated for stored_scene in scenes)
    dataset = create_dataset(project, user, name, simulated=simulated)
    cases, uses = dict[str, Case](), Counter[str]()
    for stored_scene in scenes:
        label = stored_scene.name
        while label in cases:
            uses[stored_scene.name] += 1
            label = f"{stored_scene.name} ({uses[stored_scene.name] + 1})"
        cases[label] = Case(
            dataset=dataset, label=label, subject_id=stored_scene.volume.case.subject_id
        )
    Case.objects.bulk_create(cases.values())
    settings = options.model_dump(mode="json")
    parts = {
        label: {"scene_id": stored_scene.pk, "case_id": case.pk, "options": settings}
        for (label, case), stored_scene in zip(cases.items(), scenes, strict=True)
    }
    job = start_batch(
        "scenes.render_scene",
        project=project,
        user=user,
        title=f"Render {name}"[:150],
        parts=parts,
        link=dataset.get_absolute_url(),
    )
    log_audit_event(user, "rendered scenes", dataset, scenes=len(scenes))
    return Rendering.objects.create(dataset=dataset, options=settings, job=job)


@transaction.atomic
def add_denoised_arms(rendering: Rendering, key: str, user: User | None) -> Job:
    """Start the job that applies the denoiser `key` to the stored frames of each take."""
    dataset = rendering.dataset
    label = get_denoiser_label(dataset.project, key)
    if rendering.job and rendering.job.is_active:
        raise InputError(f"A job is still working on {dataset}. Add the filter when it has ended.")
    rendering.job = job = start_job(
        "scenes.denoise_renderings",
        project=dataset.project,
        user=user,
        title=f"Filter {dataset}: {label}"[:150],
        arguments={"dataset_id": str(dataset.pk), "key": key},
        link=dataset.get_absolute_url(),
    )
    rendering.save(update_fields=["job"])
    log_audit_event(user, "filtered renders", dataset, filter=label)
    return job


def _check_rendering(
    project: Project, scenes: Sequence[StoredScene], options: RenderingOptions
) -> None:
    if not 1 <= len(scenes) <= MAX_SCENES:
        raise InputError(f"Choose from 1 to {MAX_SCENES:,} scenes.")
    for key in options.filters:
        get_denoiser_label(project, key)
    for stored_scene in scenes:
        if stored_scene.volume.case.dataset.project_id != project.pk:
            raise InputError(f"The scene {stored_scene} belongs to another project.")
        if (
            options.videos
            and stored_scene.video_frames * math.prod(options.size) > MAX_VIDEO_PIXELS
        ):
            raise InputError(
                f"The video of {stored_scene} would have over {MAX_VIDEO_PIXELS:,} pixels in all. "
                "Choose a smaller size, or record a shorter path."
            )
