from uuid import UUID

from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from inference.metrics.names import COLUMNS
from inference.volumes.volume import Units
from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.core.downloads import make_csv_response
from studies.core.forms import report_input_errors
from studies.core.models import Project, Role
from studies.core.plots import make_plot_response
from studies.datasets.models import Arm
from studies.experiments import forms, runs
from studies.experiments.count_levels import match_arms
from studies.experiments.models import TrainingRun
from studies.experiments.views.sections import render_sections

Source = TrainingRun.Source
UNDENOISED_ORIGINS = [origin for origin in Arm.Origin if origin != Arm.Origin.DENOISED]


def choose_source(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id, Role.COORDINATOR)
    scanned = Q(arms__stimuli__units=Units.SUV, arms__origin__in=UNDENOISED_ORIGINS)
    counted = project.datasets.filter(scanned).annotate(count=Count("arms", distinct=True))
    datasets = counted.filter(count__gt=1).order_by("name")
    return render(request, "experiments/sources.html", {"project": project, "datasets": datasets})


def create_run(
    request: SignedInRequest, project_id: UUID, source: str, dataset_id: UUID | None = None
) -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id, Role.COORDINATOR)
    if source not in Source.values or (source == Source.SIMULATION) == bool(dataset_id):
        raise Http404
    dataset = (
        get_accessible_or_404(request.user, project.datasets.all(), dataset_id)
        if dataset_id
        else None
    )
    form = forms.PetTrainingForm(request.POST or None, Source(source), dataset)
    if form.is_valid():
        with report_input_errors(form):
            run = runs.start_training(project, request.user, source=source, **form.cleaned_data)
            return redirect(run)
    context = {"project": project, "form": form, "source": Source(source), "dataset": dataset}
    return render(request, "experiments/new_run.html", context)


def show_run(request: SignedInRequest, run_id: UUID, plot: str = "") -> HttpResponse:
    """Show a run. While it is active, htmx polls and gets 204 until another epoch has ended."""
    run = get_accessible_or_404(request.user, TrainingRun.objects.select_related("job"), run_id)
    epochs = sum(len(history) for _, history in run.histories)
    if request.headers.get("HX-Request") and request.GET.get("epochs") == str(epochs):
        return HttpResponse(status=204)
    sections = runs.build_run_sections(run)
    if plot:
        return make_plot_response(sections, plot)
    context = {
        "project": run.project,
        "run": run,
        "job": run.job,
        "epochs": epochs,
        "sections": render_sections(request, sections, epochs=epochs),
    }
    return render(request, "experiments/run.html", context)


def export_run(request: SignedInRequest, run_id: UUID) -> HttpResponse:
    run = get_accessible_or_404(request.user, TrainingRun, run_id)
    log_audit_event(request.user, "exported cross-validation", run)
    return make_csv_response(f"{run} cross-validation", COLUMNS, run.measurements)


def show_count_levels(request: SignedInRequest, project_id: UUID, plot: str = "") -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id)
    form = forms.CountLevelsForm(request.GET, project)
    matching = match_arms(user=request.user, **form.cleaned_data) if form.is_valid() else None
    sections = [matching.match.build_section()] if matching and matching.match else []
    if plot:
        return make_plot_response(sections, plot)
    context = {"project": project, "form": form, "matching": matching}
    context["sections"] = render_sections(request, sections)
    return render(request, "experiments/count_levels.html", context)
