"""The rendering survey, on the visitor's CT or on phantoms, which the workers render."""

import time

from django.db import transaction

from inference.errors import InputError
from readroom.demo.scans import IMPORTED_CT_NAME
from studies.core.models import Job, Project, User
from studies.design.lifecycle import create_study, lock_study
from studies.design.models import Study
from studies.design.presets import PRESETS
from studies.scenes.demo import DEMO_OPTIONS, render_demo
from studies.scenes.models import Rendering
from studies.scenes.renderings import start_rendering
from studies.scenes.scenes import get_renderable_volumes, save_scene

PRESET = PRESETS["rendering"]


def start_survey_rendering(project: Project, user: User) -> Rendering:
    """Return the project's first rendering, starting one if there is none."""
    if (
        existing := Rendering.objects.filter(dataset__project=project)
        .order_by("created_at")
        .first()
    ):
        return existing
    imported = get_renderable_volumes().filter(
        case__dataset__project=project, case__dataset__name=IMPORTED_CT_NAME
    )
    scenes = [
        save_scene(volume, f"Bones of {volume.case}", user, preset="bone") for volume in imported
    ]
    if scenes:
        return start_rendering(project, "Your CT, in 3D", scenes, DEMO_OPTIONS, user)
    return render_demo(project, user)


def create_survey_study(rendering: Rendering, user: User) -> Study:
    """Wait for the job of `rendering`, and return the locked survey study on its images."""
    project = rendering.dataset.project
    if study := project.studies.filter(name=PRESET.name).last():
        return study
    jobs = Job.objects.filter(pk=str(rendering.job_id))
    while jobs.filter(state__in=Job.ACTIVE).exists():
        time.sleep(1)
    if not jobs.filter(state=Job.State.DONE).exists():
        raise InputError("Its rendering did not finish: see the project's jobs.")
    with transaction.atomic():
        study = create_study(user, project, PRESET.name, PRESET.build(rendering.dataset))
        lock_study(user, study)
    return study
