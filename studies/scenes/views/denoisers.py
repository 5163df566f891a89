from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render

from inference.modalities import Modality
from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.core.downloads import make_csv_response
from studies.core.forms import report_input_errors
from studies.core.models import Project
from studies.core.pages import get_editable_or_404
from studies.core.plots import make_plot_response
from studies.experiments.denoisers import get_render_denoisers, upload_model
from studies.experiments.forms import ModelUploadForm
from studies.experiments.views.sections import render_sections
from studies.reports.document import Section
from studies.scenes.denoisers.comparisons import load_evaluation, start_comparison
from studies.scenes.denoisers.forms import ComparisonForm, ExperimentForm, RenderTrainingForm
from studies.scenes.denoisers.trainings import start_training
from studies.scenes.models import Comparison, Training
from studies.training_runs.render_report import (
    build_comparison_sections,
    build_score_rows,
    build_training_section,
)


def list_denoisers(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project = get_editable_or_404(request, Project, project_id)
    form = ModelUploadForm(request.POST or None, request.FILES or None, for_renders=True)
    if form.is_valid():
        with report_input_errors(form):
            added = upload_model(
                project, request.user, modality=Modality.RENDER, **form.cleaned_data
            )
            return redirect(added)
    denoisers = get_render_denoisers(project).select_related("check_job")
    context = {"project": project, "form": form, "denoisers": denoisers}
    return render(request, "scenes/denoisers.html", context)


def list_trainings(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    return _list_experiments(request, project_id, Training, RenderTrainingForm, start_training)


def list_comparisons(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    return _list_experiments(request, project_id, Comparison, ComparisonForm, start_comparison)


def show_training(request: SignedInRequest, pk: UUID, plot: str = "") -> HttpResponse:
    experiment = get_accessible_or_404(request.user, Training.objects.select_related("job"), pk)
    started = [trainee for trainee in experiment.trainees.all() if trainee.history]
    sections = [
        build_training_section(trainee.name, trainee.history, trainee.range_test)
        for trainee in started
    ]
    return _render_report(request, experiment, sections, plot)


def show_comparison(request: SignedInRequest, pk: UUID, plot: str = "") -> HttpResponse:
    experiment = get_accessible_or_404(request.user, Comparison.objects.select_related("job"), pk)
    sections = build_comparison_sections(load_evaluation(experiment)) if experiment.file else []
    return _render_report(request, experiment, sections, plot)


def download_scores(request: SignedInRequest, pk: UUID) -> HttpResponse:
    experiment = get_accessible_or_404(request.user, Comparison, pk)
    log_audit_event(request.user, "exported comparison", experiment)
    return make_csv_response(
        f"{experiment} scores", *build_score_rows(load_evaluation(experiment).results)
    )


def _list_experiments(
    request: SignedInRequest,
    project_id: UUID,
    model_class: type[Training | Comparison],
    form_class: type[ExperimentForm],
    start: Callable[..., Any],
) -> HttpResponse:
    project = get_editable_or_404(request, Project, project_id)
    form = form_class(project, request.POST or None)
    if form.is_valid():
        with report_input_errors(form):
            return redirect(start(project, request.user, **form.cleaned_data))
    experiments = model_class.objects.filter(project=project).select_related("job")
    context = {"project": project, "form": form, "experiments": experiments}
    return render(request, f"scenes/{model_class._meta.model_name}s.html", context)


def _render_report(
    request: SignedInRequest, experiment: Training | Comparison, sections: list[Section], plot: str
) -> HttpResponse:
    if plot:
        return make_plot_response(sections, plot)
    html = render_sections(request, sections)
    context = {"project": experiment.project, "experiment": experiment, "sections": html}
    return render(request, "scenes/experiment.html", context)
