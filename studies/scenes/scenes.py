"""Saving, previewing and deleting scenes."""

from io import BytesIO
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from inference.errors import InputError
from inference.modalities import PET
from inference.rendering.interaction import Interaction
from inference.rendering.presets import build_default_scene
from inference.rendering.scene import Scene
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_job
from studies.core.models import User
from studies.datasets.models import Stimulus
from studies.datasets.store import load_volume
from studies.scenes.models import StoredScene

PREVIEW_SIZE, PREVIEW_SPP = (256, 256), 24


def get_renderable_volumes() -> QuerySet[Stimulus]:
    """Return every volume stimulus except PET, for which there is no preset."""
    volumes = Stimulus.objects.filter(kind=Stimulus.Kind.VOLUME).exclude(units=PET.units)
    return volumes.exclude(case__modality=PET.dicom_code).select_related(
        "arm", "case__dataset__project"
    )


def get_scenes_with_volumes() -> QuerySet[StoredScene]:
    """Return all scenes, joined to their volumes and without their large columns."""
    unused = "scene", "preview", "volume__geometry", "volume__provenance"
    return StoredScene.objects.select_related("volume__case__dataset").defer(*unused)


def save_scene(
    volume: Stimulus,
    name: str,
    user: User | None,
    *,
    scene: Any = None,
    preset: str | None = None,
    interaction: Any = None,
) -> StoredScene:
    """Store a scene of `volume`, and start the job that renders its preview.

    Without `scene`, it is the last keyframe of `interaction`, or else the default view of `preset`.
    """
    if scene is not None and preset:
        raise InputError("Give a scene or a preset, not both.")
    path = None if interaction is None else Interaction.parse(interaction)
    if scene is not None:
        view = Scene.parse(scene)
    elif path and not preset:
        view = path.keyframes[-1].scene
    else:
        view = build_default_scene(load_volume(volume), preset)
    project = volume.case.dataset.project
    with transaction.atomic():
        stored_scene = StoredScene.objects.create(
            volume=volume,
            name=name,
            scene=view.model_dump(mode="json"),
            interaction=path.model_dump(mode="json") if path else None,
        )
        log_audit_event(user, "saved scene", stored_scene)
        arguments = {"scene_id": str(stored_scene.pk)}
        stored_scene.preview_job = start_job(
            "scenes.draw_preview",
            project=project,
            user=user,
            title=f"Preview {name}",
            arguments=arguments,
        )
        stored_scene.save(update_fields=["preview_job"])
    return stored_scene


def render_preview(scene_id: str) -> None:
    """Render and store a scene's preview, unless it was deleted. It imports Numba."""
    from PIL import Image

    from inference.rendering.tracer import Tracer

    if stored_scene := StoredScene.objects.filter(pk=scene_id).first():
        tracer, jpeg = Tracer(load_volume(stored_scene.volume)), BytesIO()
        frame = tracer.render(Scene.parse(stored_scene.scene), PREVIEW_SIZE, spp=PREVIEW_SPP)
        Image.fromarray(frame.to_picture()).save(jpeg, "JPEG", quality=85)
        StoredScene.objects.filter(pk=scene_id).update(preview=jpeg.getvalue())


@transaction.atomic
def delete_scene(stored_scene: StoredScene, user: User) -> None:
    """Delete `stored_scene`. Stimuli rendered from it remain, with it in their provenance."""
    log_audit_event(user, "deleted scene", stored_scene)
    stored_scene.delete()
