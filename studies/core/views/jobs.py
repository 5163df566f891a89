from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.jobs.start import cancel_job, retry_job
from studies.core.models import Job, Project, Role
from studies.core.pages import get_page


def list_jobs(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id)
    page = get_page(request, project.jobs.filter(batch=None), 20)
    return render(request, "core/jobs.html", {"project": project, "page": page})


def show_job(request: SignedInRequest, job_id: UUID) -> HttpResponse:
    job = get_accessible_or_404(request.user, Job, job_id)
    failures = job.parts.filter(state=Job.State.FAILED).order_by("title")
    context = {"project": job.project, "job": job, "failures": failures}
    return render(request, "core/job.html", context)


def show_job_progress(request: SignedInRequest, job_id: UUID) -> HttpResponse:
    """Render the card that htmx polls. It triggers `job-ended` once the job has ended."""
    job = get_accessible_or_404(request.user, Job, job_id)
    response = render(request, "core/_job.html", {"job": job})
    if not job.is_active:
        response["HX-Trigger"] = "job-ended"
    return response


@require_POST
def handle_cancel(request: SignedInRequest, job_id: UUID) -> HttpResponse:
    job = get_accessible_or_404(request.user, Job, job_id, Role.COORDINATOR)
    cancel_job(job, request.user)
    return redirect(job)


@require_POST
def handle_retry(request: SignedInRequest, job_id: UUID) -> HttpResponse:
    job = get_accessible_or_404(request.user, Job, job_id, Role.COORDINATOR)
    retry_job(job, request.user)
    return redirect(job)
