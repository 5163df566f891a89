from uuid import UUID

from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.models import Role
from studies.core.pages import get_page
from studies.datasets import services
from studies.datasets.forms import ImportOptionsForm
from studies.datasets.importing import uploads
from studies.datasets.importing.options import (
    ImportOptions,
    ImportStatus,
    get_default_arm_name,
    summarize_outcomes,
)
from studies.datasets.models import Dataset, HeldSeries, Import
from studies.datasets.transfers import confirm_import

_STATUS_ORDER = [
    ImportStatus.UNUSABLE,
    ImportStatus.HELD,
    ImportStatus.IGNORED,
    ImportStatus.ADDED,
    ImportStatus.PRESENT,
]


def add_files(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    form = ImportOptionsForm()
    form.fields["arm"].widget.attrs["placeholder"] = get_default_arm_name(dataset)
    imports = dataset.imports.exclude(state=Import.State.UPLOADING).select_related("job")[:20]
    context = {
        "project": dataset.project,
        "dataset": dataset,
        "upload_form": form,
        "imports": [
            (file_import, summarize_outcomes(file_import.outcomes)) for file_import in imports
        ],
    }
    return render(request, "datasets/add.html", context)


def show_import(request: SignedInRequest, import_id: UUID) -> HttpResponse:
    with_job = Import.objects.select_related("job")  # one query: the job may end meanwhile
    file_import = get_accessible_or_404(request.user, with_job, import_id, Role.COORDINATOR)
    options = ImportOptions(**file_import.options)
    if "uploaded" in request.GET and file_import.outcomes and not options.case:
        return redirect(file_import.dataset)
    context = {
        "project": file_import.dataset.project,
        "dataset": file_import.dataset,
        "delivery": file_import,
        "summary": summarize_outcomes(file_import.outcomes),
        "outcomes": sorted(
            file_import.outcomes, key=lambda row: _STATUS_ORDER.index(row["status"])
        ),
    }
    if file_import.state == Import.State.PREVIEW:
        context["preview"] = uploads.read_metadata(file_import, "preview")
    return render(request, "datasets/import.html", context)


@require_POST
def confirm_preview(request: SignedInRequest, import_id: UUID) -> HttpResponse:
    file_import = get_accessible_or_404(request.user, Import, import_id, Role.COORDINATOR)
    confirm_import(file_import, request.user, request.POST.getlist("arm"))
    return redirect(file_import.dataset)


@require_POST
def discard_import(request: SignedInRequest, import_id: UUID) -> HttpResponse:
    file_import = get_accessible_or_404(request.user, Import, import_id, Role.COORDINATOR)
    uploads.discard_import(file_import)
    return redirect(file_import.dataset)


def list_held_series(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    page = get_page(request, dataset.held.all(), 10)
    context = {"project": dataset.project, "dataset": dataset, "page": page}
    return render(request, "datasets/held.html", context)


def serve_held_preview(request: SignedInRequest, held_id: UUID) -> FileResponse:
    held = get_accessible_or_404(request.user, HeldSeries, held_id, Role.COORDINATOR)
    return FileResponse(held.preview.open("rb"), content_type="image/png")


@require_POST
def release_held_series(request: SignedInRequest, held_id: UUID) -> HttpResponse:
    from studies.datasets.importing.quarantine import release_series

    held = get_accessible_or_404(request.user, HeldSeries, held_id, Role.COORDINATOR)
    release_series(held, request.user)
    return _redirect_after_review(held.dataset)


@require_POST
def discard_held_series(request: SignedInRequest, held_id: UUID) -> HttpResponse:
    held = get_accessible_or_404(request.user, HeldSeries, held_id, Role.COORDINATOR)
    services.delete_object(held, request.user)
    return _redirect_after_review(held.dataset)


@require_POST
def discard_all_held_series(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    for held in dataset.held.all():
        services.delete_object(held, request.user)
    return redirect(dataset)


def _redirect_after_review(dataset: Dataset) -> HttpResponse:
    return redirect("datasets:held" if dataset.held.exists() else "datasets:detail", dataset.pk)
