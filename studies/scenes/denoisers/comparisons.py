"""Measures a project's render denoisers on views of its volumes."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from django.core.files.base import ContentFile
from django.db import transaction

from inference.denoising.registry import GAUSSIAN
from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from studies.core.models import Project, User
from studies.datasets.models import Stimulus
from studies.datasets.store import load_volume
from studies.scenes.denoisers.choices import get_denoiser_label, open_project_denoiser
from studies.scenes.denoisers.experiments import (
    get_volumes,
    open_work_directory,
    set_volumes,
    start_experiment,
)
from studies.scenes.models import Comparison, Trainee
from studies.scenes.references import MIN_REFERENCE_SPP
from training.config import validate_config
from training.render.evaluation import RenderEvaluation
from training.render.plans import TrialPlan


@transaction.atomic
def start_comparison(
    project: Project,
    user: User | None,
    *,
    name: str,
    volumes: Sequence[Stimulus],
    filters: Sequence[str],
    **plan: Any,
) -> Comparison:
    """Create a comparison and start its job. The Gaussian baseline is added to `filters`."""
    for key in filters:
        get_denoiser_label(project, key)
    keys = list(dict.fromkeys(filters if GAUSSIAN in filters else [GAUSSIAN, *filters]))
    trials = validate_config(TrialPlan, plan).model_dump()
    if trials["reference_spp"] < MIN_REFERENCE_SPP:
        raise InputError(
            f"reference_spp is {trials['reference_spp']}, but a reference for frames of 10 SPP "
            f"needs at least {MIN_REFERENCE_SPP}."
        )
    comparison = Comparison(project=project, name=name, filters=keys, plan=trials)
    set_volumes(comparison, volumes)
    subjects = set(comparison.subjects)
    for trainee in Trainee.objects.filter(training__project=project).select_related("training"):
        if str(trainee.denoiser_id) in keys and subjects & set(trainee.training.subjects):
            raise InputError(
                f"One of these subjects was in the training of {trainee}, which would flatter it. "
                "Choose other volumes."
            )
    start_experiment(comparison, "scenes.compare_denoisers", "Compare", user)
    return comparison


def run_comparison(comparison_id: str, report_progress: ProgressCallback) -> None:
    """Measure the comparison's denoisers and store the results, unless it has results already."""
    from training.render.trials import compare_denoisers

    comparison = Comparison.objects.get(pk=comparison_id)
    if comparison.file:
        return
    denoisers = [open_project_denoiser(comparison.project, key) for key in comparison.filters]
    volumes = ((volume.case.label, load_volume(volume)) for volume in get_volumes(comparison))
    with open_work_directory(comparison) as work_directory:
        evaluation = compare_denoisers(
            volumes,
            denoisers,
            TrialPlan(**comparison.plan),
            work_directory,
            lambda _: report_progress,
        )
        evaluation.save(content := BytesIO())
        name = f"comparisons/{comparison.pk}.npz"
        comparison.file.save(name, ContentFile(content.getvalue()))


def load_evaluation(comparison: Comparison) -> RenderEvaluation:
    """Return the stored results of `comparison`. Raise `InputError` if it has none yet."""
    if not comparison.file:
        raise InputError("This comparison has no results yet.")
    with comparison.file.open() as file:
        return RenderEvaluation.load(file)
