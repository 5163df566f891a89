"""The list of studies, one study's overview, and the steps of its life cycle."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from inference.errors import InputError
from studies.core.access import STAFF_ROLES, SignedInRequest, get_accessible_or_404
from studies.core.downloads import make_download_response
from studies.core.forms import report_input_errors
from studies.core.models import Project, Role, User
from studies.core.pages import get_editable_or_404
from studies.core.versions import compute_version
from studies.datasets.summaries import get_active_jobs
from studies.design import lifecycle
from studies.design.forms.studies import NewStudyForm, ProtocolFileForm
from studies.design.links import get_personal_path
from studies.design.models import Study
from studies.design.outline import build_outline
from studies.design.protocol import MAX_FILE_BYTES, read_protocol_file


def render_study_page(
    request: SignedInRequest, template: str, study: Study, **context: object
) -> HttpResponse:
    """Render `design/<template>.html` with `study` and its project in the context."""
    context |= {"project": study.project, "study": study}
    return render(request, f"design/{template}.html", context)


@contextmanager
def require_current_protocol(request: SignedInRequest, study: Study) -> Iterator[None]:
    """Lock `study` for the block. Raise `InputError` if the request has a `protocol_version`
    and the protocol changed after its page was rendered."""
    with transaction.atomic():
        lifecycle.lock_study_row(study)
        submitted = request.POST.get("protocol_version")
        if submitted and submitted != compute_version(study.protocol.as_json()):
            raise InputError(
                "Nothing was done, because the design was edited after this page was opened. "
                "Check the current design, and try again."
            )
        yield


def list_studies(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    """List a project's studies, and create one from a template or a protocol file."""
    project = get_editable_or_404(request, Project, project_id)
    form_data = request.POST if "preset" in request.POST else None
    form = NewStudyForm(form_data, project, request.GET.get("dataset"))
    upload = ProtocolFileForm(request.POST, request.FILES) if request.FILES else ProtocolFileForm()
    if form.is_valid():
        return redirect(lifecycle.create_study(request.user, project, **form.cleaned_data))
    if upload.is_valid():
        with report_input_errors(upload, "file"):
            protocol = read_protocol_file(upload.cleaned_data["file"].read(MAX_FILE_BYTES + 1))
            name = protocol.title[:150]
            return redirect(lifecycle.create_study(request.user, project, name, protocol))
    context = {"project": project, "studies": project.studies.all(), "form": form, "upload": upload}
    return render(request, "design/list.html", context)


def show_overview(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Show a study's design, its problems and the jobs that may resolve them."""
    study = get_accessible_or_404(request.user, Study, study_id)
    datasets = study.project.datasets.filter(
        name__in={block.dataset for block in study.protocol.blocks}
    )
    jobs = [
        job for dataset in datasets for job in get_active_jobs(dataset)
    ]  # first, or one might end unseen
    outline = build_outline(study)
    return render_study_page(
        request,
        "study",
        study,
        outline=outline,
        jobs=[] if outline.ready else jobs,
        protocol_version=compute_version(study.protocol.as_json()),
    )


def export_protocol(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Download the protocol in force as JSON."""
    study = get_accessible_or_404(request.user, Study, study_id)
    content = study.protocol.model_dump_json(indent=2)
    return make_download_response(f"{study.name}-protocol.json", content, "application/json")


@require_POST
def copy_study(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Copy a study as a new draft, and open it."""
    study = get_accessible_or_404(request.user, Study, study_id, Role.COORDINATOR)
    return redirect(lifecycle.copy_study(request.user, study))


@require_POST
def delete_study(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Delete a study that has had no readers."""
    study = get_accessible_or_404(request.user, Study, study_id, Role.COORDINATOR)
    lifecycle.delete_study(request.user, study)
    return redirect("design:list", study.project_id)


@require_POST
def start_preview(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Redirect to the link of a new preview reader."""
    study = get_accessible_or_404(request.user, Study, study_id, Role.COORDINATOR)
    return redirect(get_personal_path(lifecycle.start_preview(request.user, study)))


def make_transition_view(
    service: Callable[[User, Study], object], next_url_name: str, message: str, *roles: Role
) -> Callable[..., HttpResponse]:
    """Return a view that calls `service`, shows `message` and redirects to `next_url_name`."""

    @require_POST
    def run_transition(request: SignedInRequest, study_id: UUID) -> HttpResponse:
        study = get_accessible_or_404(request.user, Study, study_id, *(roles or [Role.COORDINATOR]))
        with require_current_protocol(request, study):
            service(request.user, study)
        messages.success(request, message)
        return redirect(next_url_name, study.pk)

    return run_transition


pilot = make_transition_view(
    lifecycle.start_pilot, "design:readers", "The pilot has begun. Invite its readers."
)
end_pilot = make_transition_view(lifecycle.end_pilot, "design:study", "The pilot has ended.")
lock = make_transition_view(
    lifecycle.lock_study, "design:readers", "The study is locked. Invite its readers."
)
close = make_transition_view(lifecycle.close_study, "design:study", "The study is closed.")
reopen = make_transition_view(lifecycle.reopen_study, "design:readers", "Readers can answer again.")
unblind = make_transition_view(
    lifecycle.unblind_study, "results:overview", "The study is unblinded.", *STAFF_ROLES
)
