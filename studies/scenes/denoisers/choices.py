"""The render denoisers that a project can apply to frames: the registered ones, and its own."""

from inference.denoising.base import RenderDenoiser
from inference.denoising.registry import list_denoisers, open_render_denoiser
from inference.errors import InputError
from inference.modalities import Modality
from studies.core.models import Project
from studies.experiments.denoisers import get_render_denoisers, open_stored_denoiser


def get_denoiser_choices(project: Project) -> dict[str, str]:
    """Return labels by key. A key is a registered name, or the id of a model of `project`."""
    registered = {name: spec.label for name, spec in list_denoisers(Modality.RENDER).items()}
    checked = get_render_denoisers(project).exclude(sha256="")
    return registered | {str(pk): name for pk, name in checked.values_list("pk", "name")}


def get_denoiser_label(project: Project, key: str) -> str:
    """Return the label of `key`, or raise `InputError` if `project` has no such denoiser."""
    choices = get_denoiser_choices(project)
    if key not in choices:
        raise InputError(f"This project has no filter {key!r}. Choose from {', '.join(choices)}.")
    return choices[key]


def open_project_denoiser(project: Project, key: str) -> RenderDenoiser:
    """Return the denoiser of `key`. It may load an engine, so the web process must not call it."""
    get_denoiser_label(project, key)
    if key in list_denoisers(Modality.RENDER):
        return open_render_denoiser(key)
    return open_stored_denoiser(project.denoisers.get(pk=key))
