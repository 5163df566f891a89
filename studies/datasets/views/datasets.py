from uuid import UUID

from django.contrib import messages
from django.db.models import Count, Prefetch, Q
from django.http import FileResponse, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from inference.volumes.volume import Units
from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.edit_forms import add_edit_version
from studies.core.models import Project, Role
from studies.core.pages import get_page
from studies.datasets import services
from studies.datasets.export import export_arm
from studies.datasets.forms import ImportOptionsForm, RenameDatasetForm
from studies.datasets.importing.options import ImportStatus, summarize_outcomes
from studies.datasets.models import Arm, Dataset, Import, Stimulus
from studies.datasets.search import find_cases
from studies.datasets.summaries import get_active_jobs, get_stopped_job

CASES_PER_PAGE = 60


def list_datasets(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id)
    stimuli = Stimulus.objects.only("id").order_by("arm__created_at", "case__label")
    datasets = project.datasets.annotate(case_count=Count("cases")).prefetch_related("arms")
    context = {
        "project": project,
        "datasets": [
            (dataset, stimuli.filter(case__dataset=dataset)[:4])
            for dataset in datasets.order_by("name")
        ],
        "free_name": services.get_unused_dataset_name(project),
        "upload_form": ImportOptionsForm(),
    }
    return render(request, "datasets/list.html", context)


def show_dataset(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    """Render the dataset page. Searches are posted, to keep identifiers out of URLs."""
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id)
    jobs = get_active_jobs(dataset)  # first: a job may end during the other queries
    search_text = request.POST.get("find", "").replace("\0", "").strip()[:200]
    stimuli = Stimulus.objects.defer("pet", "provenance").order_by("arm__created_at")
    cases = (find_cases(dataset, search_text) if search_text else dataset.cases.all()).annotate(
        region_count=Count("regions")
    )
    cases = cases.prefetch_related(Prefetch("stimuli", stimuli)).order_by("label")
    arms = dataset.arms.annotate(
        count=Count("stimuli"),
        stale=Count("stimuli", filter=Q(stimuli__stale=True)),
        in_suv=Count("stimuli", filter=Q(stimuli__units=Units.SUV)),
    )
    imports = dataset.imports.select_related("job").exclude(state=Import.State.UPLOADING)
    last_import = imports.first()
    outcomes = last_import.outcomes if last_import else []
    context = {
        "project": dataset.project,
        "dataset": dataset,
        "page": get_page(request, cases, CASES_PER_PAGE),
        "sought": search_text,
        "case_count": dataset.cases.count(),
        "arms": arms.order_by("created_at"),
        "jobs": jobs,
        "stopped": get_stopped_job(dataset),
        "without_suv": dataset.cases.filter(stimuli__suv_problem__gt="").distinct().count(),
        "previews": imports.filter(state=Import.State.PREVIEW),
        "last": last_import,
        "last_summary": summarize_outcomes(outcomes),
        "last_problems": [row for row in outcomes if row["status"] == ImportStatus.UNUSABLE],
        "last_added": any(row["status"] == ImportStatus.ADDED for row in outcomes),
        "archives": dataset.project.dicom_servers.filter(accepts_results=True),
        "has_volumes": stimuli.filter(arm__dataset=dataset, kind=Stimulus.Kind.VOLUME).exists(),
        "upload_form": ImportOptionsForm(),
        "rename_form": add_edit_version(RenameDatasetForm(None, dataset)),
    }
    return render(request, "datasets/detail.html", context)


@require_POST
def create_dataset(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id, Role.COORDINATOR)
    return redirect("datasets:search", services.create_dataset(project, request.user).pk)


def serve_thumbnail(request: SignedInRequest, stimulus_id: UUID) -> FileResponse:
    stimulus = get_accessible_or_404(request.user, Stimulus.objects.only("thumbnail"), stimulus_id)
    headers = {"Cache-Control": "private, max-age=86400, immutable"}
    return FileResponse(stimulus.thumbnail.open("rb"), content_type="image/png", headers=headers)


@require_POST
def delete_dataset(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    services.delete_object(dataset, request.user)
    messages.success(request, f"{dataset} and its files were deleted.")
    return redirect("datasets:list", dataset.project_id)


@require_POST
def delete_arm(request: SignedInRequest, arm_id: UUID) -> HttpResponse:
    arm = get_accessible_or_404(request.user, Arm, arm_id, Role.COORDINATOR)
    services.delete_object(arm, request.user)
    return redirect(arm.dataset)


def download_arm(request: SignedInRequest, arm_id: UUID, dicom: bool = False) -> HttpResponseBase:
    return export_arm(get_accessible_or_404(request.user, Arm, arm_id), request.user, dicom=dicom)
