from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from studies.core.access import SignedInRequest, get_accessible_or_404, require_admin
from studies.core.audit import log_site_event
from studies.core.edit_forms import bind_edit_form
from studies.core.forms import report_input_errors, set_choices
from studies.core.models import Role
from studies.datasets.dicomweb import get_archive, start_send
from studies.datasets.forms import SearchForm, ServerForm
from studies.datasets.models import Arm, Dataset, DicomServer
from studies.datasets.search import search_server
from studies.datasets.transfers import start_pull


def configure_servers(request: SignedInRequest, server_id: UUID | None = None) -> HttpResponse:
    require_admin(request.user)
    edited = get_object_or_404(DicomServer, pk=server_id) if server_id else None
    with bind_edit_form(request, edited, lambda data: ServerForm(data, instance=edited)) as form:
        if form.is_valid():
            server = form.save()
            addresses = {"url": server.url, "proxy_url": server.proxy_url}
            log_site_event(request.user, "set up DICOMweb server", server, **addresses)
            return redirect("datasets:servers")
    all_servers = DicomServer.objects.prefetch_related("projects")
    context = {"form": form, "edited": edited, "servers": all_servers}
    return render(request, "datasets/servers.html", context)


@require_POST
def try_server(request: SignedInRequest, server_id: UUID) -> HttpResponse:
    require_admin(request.user)
    server = get_object_or_404(DicomServer, pk=server_id)
    get_archive(server).search_series({"PatientID": "readroom-connection-test"})
    messages.success(request, f"{server} answers searches.")
    return redirect("datasets:servers")


@require_POST
def remove_server(request: SignedInRequest, server_id: UUID) -> HttpResponse:
    require_admin(request.user)
    server = get_object_or_404(DicomServer, pk=server_id)
    log_site_event(request.user, "removed DICOMweb server", server)
    server.delete()
    return redirect("datasets:servers")


def search_series(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    form = SearchForm(request.POST or None)
    set_choices(form, "server", dataset.project.dicom_servers.all())
    context = {"project": dataset.project, "dataset": dataset, "form": form}
    if form.is_valid():
        with report_input_errors(form):
            server = form.cleaned_data["server"]
            rows = search_server(dataset, request.user, server, form.cleaned_data)
            context |= {"server": server, "rows": rows}
    return render(request, "datasets/search.html", context)


@require_POST
def pull_series(request: SignedInRequest, dataset_id: UUID, server_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    server = get_object_or_404(dataset.project.dicom_servers, pk=server_id)
    series = [value.partition(" ")[::2] for value in request.POST.getlist("series")]
    start_pull(dataset, request.user, server, series, request.POST.get("arm", "").strip())
    return redirect(dataset)


@require_POST
def send_arm(request: SignedInRequest, arm_id: UUID, server_id: UUID) -> HttpResponse:
    arm = get_accessible_or_404(request.user, Arm, arm_id, Role.COORDINATOR)
    server = get_object_or_404(arm.dataset.project.dicom_servers, pk=server_id)
    return redirect(start_send(arm, request.user, server))
