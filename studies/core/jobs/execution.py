"""Runs one attempt at a job: claims the row, calls the function, and stores the outcome."""

import logging
import time
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from inference.errors import InputError
from studies.core.jobs.dispatch import lock_job, update_batch_state
from studies.core.jobs.registry import get_job_definition
from studies.core.models import Job
from studies.core.models.jobs import LEASE_DURATION
from studies.core.storage import DISK_FULL_MESSAGE, is_disk_full

log = logging.getLogger(__name__)
PROGRESS_INTERVAL_S = 0.5

active_contexts: set["JobContext"] = set()


class JobInterrupted(BaseException):
    """The job was cancelled or reassigned. `except Exception` does not catch this."""


class JobContext:
    """The first argument of a job function: its row, and the means to report progress."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._reported_at = float("-inf")

    @property
    def _row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=Job.State.RUNNING)

    def report_progress(self, done: int, total: int) -> None:
        """Store the progress, or raise `JobInterrupted`. Frequent calls are skipped cheaply."""
        if time.monotonic() - self._reported_at >= PROGRESS_INTERVAL_S or done == total:
            self._reported_at = time.monotonic()
            if not self.renew_lease(done=done, total=total):
                raise JobInterrupted

    def renew_lease(self, **field_values: int) -> bool:
        """Extend the lease. Return False if this attempt no longer owns the job."""
        return bool(self._row.update(lease_until=timezone.now() + LEASE_DURATION, **field_values))

    def finish_job(self, state: Job.State, **field_values: Any) -> None:
        """Store the final `state`, unless this attempt no longer owns the job."""
        with lock_job(self.job):
            self._row.update(state=state, finished_at=timezone.now(), **field_values)


def run_job(job_id: UUID | str) -> None:
    """Run a queued job in this process. A second message for the same job does nothing."""
    now = timezone.now()
    with transaction.atomic():
        if not Job.objects.filter(pk=job_id, state=Job.State.QUEUED, awaits_parts=False).update(
            state=Job.State.RUNNING,
            attempt=F("attempt") + 1,
            lease_until=now + LEASE_DURATION,
            started_at=now,
        ):
            return
        context = JobContext(Job.objects.select_related("project", "user").get(pk=job_id))
    active_contexts.add(context)
    try:
        if context.job.batch_id:
            update_batch_state(context.job.batch_id)
        result = get_job_definition(context.job.function).function(context, **context.job.arguments)
        context.finish_job(Job.State.DONE, result=result, done=F("total"))
    except JobInterrupted:
        pass
    except Exception as error:
        if not isinstance(error, InputError):
            log.exception("Job %s failed", job_id)
        context.finish_job(Job.State.FAILED, error=format_job_error(error))
    finally:
        active_contexts.discard(context)


def format_job_error(error: Exception) -> str:
    """Return the message for a job's page. It quotes no path or value of an unexpected error."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The worker ran out of memory."
    if isinstance(error, FileNotFoundError):
        return "A file is missing. Every worker needs the site's folder of files, or its bucket."
    if is_disk_full(error):
        return DISK_FULL_MESSAGE
    return f"Something unexpected went wrong ({type(error).__name__}). The worker's log has more."
