from uuid import UUID

from django.http import FileResponse, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.defaultfilters import floatformat
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from inference.denoising.registry import list_filters
from inference.modalities import Modality
from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.core.forms import report_input_errors
from studies.core.models import Project, Role
from studies.core.pages import get_editable_or_404
from studies.datasets.models import Dataset
from studies.experiments import denoisers, denoising, forms
from studies.experiments.models import Denoiser, Denoising
from studies.experiments.simulation import start_simulation


def list_denoisers(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project, posted = get_editable_or_404(request, Project, project_id), request.POST.get("form")
    upload = (
        forms.ModelUploadForm(request.POST, request.FILES)
        if posted == "upload"
        else forms.ModelUploadForm()
    )
    gaussian = forms.GaussianForm(request.POST if posted == "gaussian" else None)
    simulation = forms.SimulationForm(
        request.POST if posted == "simulation" else None, prefix="simulation"
    )
    if upload.is_valid():
        with report_input_errors(upload):
            return redirect(denoisers.upload_model(project, request.user, **upload.cleaned_data))
    if gaussian.is_valid():
        with report_input_errors(gaussian, "fwhm_mm"):
            denoisers.add_gaussian(project, request.user, **gaussian.cleaned_data)
            return redirect("experiments:denoisers", project.pk)
    if simulation.is_valid():
        with report_input_errors(simulation, "name"):
            return redirect(start_simulation(project, request.user, **simulation.cleaned_data))
    pet_denoisers = denoisers.get_pet_denoisers(project).select_related("check_job")
    context = {
        "project": project,
        "denoisers": [(denoiser, _describe_filter(denoiser)[0]) for denoiser in pet_denoisers],
        "runs": project.training_runs.select_related("job").only(
            "name", "project", "job", "source", "created_at"
        ),
        "upload": upload,
        "gaussian": gaussian,
        "simulation": simulation,
    }
    return render(request, "experiments/denoisers.html", context)


def show_denoiser(request: SignedInRequest, denoiser_id: UUID) -> HttpResponse:
    denoiser = get_accessible_or_404(
        request.user, Denoiser.objects.select_related("check_job"), denoiser_id
    )
    context = {
        "project": denoiser.project,
        "denoiser": denoiser,
        "card": denoiser.card,
        "details": _describe_filter(denoiser)[1],
    }
    return render(request, "experiments/denoiser.html", context)


def _describe_filter(denoiser: Denoiser) -> tuple[str, dict[str, str]]:
    """Return the registry's description and details of `denoiser`. A model has neither."""
    spec = list_filters(Modality.PET).get(denoiser.source)
    if spec is None:
        return "", {}
    values = {
        name: floatformat(value, -2) if isinstance(value, float) else value
        for name, value in {**spec.options, **denoiser.filter_options}.items()
    }
    details = {term: text.format_map(values) for term, text in spec.details.items()}
    return spec.description.format_map(values), details


def download_denoiser(request: SignedInRequest, denoiser_id: UUID) -> HttpResponseBase:
    denoiser = get_accessible_or_404(request.user, Denoiser.objects.exclude(sha256=""), denoiser_id)
    log_audit_event(request.user, "downloaded denoiser", denoiser)
    name = f"{slugify(denoiser.name) or 'model'}.onnx"
    return FileResponse(denoiser.file.open(), as_attachment=True, filename=name)


@require_POST
def remove_denoiser(request: SignedInRequest, denoiser_id: UUID) -> HttpResponse:
    denoiser = get_accessible_or_404(request.user, Denoiser, denoiser_id, Role.COORDINATOR)
    denoisers.delete_denoiser(denoiser, request.user)
    page = "scenes:denoisers" if denoiser.for_renders else "experiments:denoisers"
    return redirect(page, denoiser.project_id)


def show_denoise_form(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    form = forms.DenoiseForm(request.POST or None, dataset, request.GET.get("denoiser"))
    if form.is_valid():
        with report_input_errors(form):
            denoising.denoise_dataset(dataset, request.user, **form.cleaned_data)
            return redirect("experiments:denoise", dataset.pk)
    arms = Denoising.objects.filter(arm__dataset=dataset).select_related(
        "arm__dataset", "source_arm", "denoiser", "job"
    )
    pending_counts = [
        (existing, denoising.get_pending_stimuli(existing).count()) for existing in arms
    ]
    context = {
        "project": dataset.project,
        "dataset": dataset,
        "form": form,
        "made": pending_counts,
        "is_complete": any(
            existing.source_arm and not pending_count for existing, pending_count in pending_counts
        ),
    }
    return render(request, "experiments/denoise.html", context)


@require_POST
def complete_denoising(request: SignedInRequest, denoising_id: UUID) -> HttpResponse:
    existing = get_accessible_or_404(request.user, Denoising, denoising_id, Role.COORDINATOR)
    denoising.start_denoising(existing, request.user)
    return redirect("experiments:denoise", existing.arm.dataset_id)
