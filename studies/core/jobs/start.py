"""Starts, cancels and retries jobs.

An app defines its jobs in its `tasks.py`, and services start them by name:

    @register_job("experiments.denoise_case", Queue.COMPUTE)
    def denoise_case(context: JobContext, *, case_id: str) -> None:
        context.report_progress(1, 2)

    start_job("experiments.denoise_case", project=project, arguments={"case_id": …}, …)

A job can run again after its worker died, so it must be idempotent. Its arguments and its return
value are stored as JSON.
"""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.jobs.dispatch import dispatch_on_commit, lock_job, update_batch_state
from studies.core.jobs.execution import JobContext
from studies.core.jobs.registry import get_job_definition, register_job
from studies.core.models import Job, Project, Queue, User

__all__ = [
    "JobContext",
    "Queue",
    "cancel_job",
    "register_job",
    "retry_job",
    "start_batch",
    "start_job",
    "start_job_for_row",
]

JobArguments = Mapping[str, Any]


def start_job(
    job_name: str,
    *,
    project: Project,
    user: User | None,
    title: str,
    arguments: JobArguments,
    link: str = "",
    queue: Queue | None = None,
) -> Job:
    """Store and return a job, which is dispatched when the transaction commits.

    `link` is the page of its result. `queue` overrides the queue that it was registered with.
    """
    definition = get_job_definition(job_name)
    job = Job.objects.create(
        project=project,
        user=user,
        title=title,
        link=link,
        function=job_name,
        arguments=arguments,
        queue=queue or definition.queue,
    )
    dispatch_on_commit([job])
    return job


def start_job_for_row(row: Any, job_name: str, user: User | None, title: str) -> Job:
    """Start a job with the argument `pk=row.pk`. `row` needs `project` and `get_absolute_url`."""
    arguments, link = {"pk": row.pk}, row.get_absolute_url()
    return start_job(
        job_name, project=row.project, user=user, title=title, arguments=arguments, link=link
    )


@transaction.atomic
def start_batch(
    job_name: str,
    *,
    project: Project,
    user: User | None,
    title: str,
    parts: Mapping[str, JobArguments],
    link: str = "",
) -> Job:
    """Start a job for each of `parts`, which maps titles to arguments. Return their batch."""
    definition = get_job_definition(job_name)
    batch = Job.objects.create(
        project=project,
        user=user,
        title=title,
        link=link,
        queue=definition.queue,
        awaits_parts=True,
        total=len(parts),
    )
    common_fields = {
        "project": project,
        "user": user,
        "function": job_name,
        "queue": definition.queue,
    }
    jobs = [
        Job(batch=batch, title=name, arguments=part, **common_fields)
        for name, part in parts.items()
    ]
    dispatch_on_commit(Job.objects.bulk_create(jobs))
    update_batch_state(batch.pk)
    batch.refresh_from_db()
    return batch


def cancel_job(job: Job, user: User) -> None:
    """Cancel `job` and its parts. A running job stops at its next progress report."""
    with lock_job(job):
        unfinished = Job.objects.filter(Q(pk=job.pk) | Q(batch=job), state__in=Job.ACTIVE)
        if not unfinished.update(state=Job.State.CANCELLED, finished_at=timezone.now()):
            raise InputError("This job has already ended.")
        log_audit_event(user, "cancelled job", job)
    job.refresh_from_db()


def retry_job(job: Job, user: User) -> None:
    """Requeue a failed or cancelled job. A batch's finished parts are kept."""
    root = job.batch or job
    stopped = Job.objects.filter(
        Q(pk=root.pk) | Q(batch=root), state__in=[Job.State.FAILED, Job.State.CANCELLED]
    )
    with lock_job(job):
        jobs = list(stopped)
        if job not in jobs:
            raise InputError("Only a job that failed or was cancelled can be run again.")
        stopped.update(state=Job.State.QUEUED, error="", done=0, interruptions=0, finished_at=None)
        dispatch_on_commit([candidate for candidate in jobs if not candidate.awaits_parts])
        log_audit_event(user, "retried job", job)
    job.refresh_from_db()
