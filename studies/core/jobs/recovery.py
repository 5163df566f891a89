"""Recovers the jobs of dead workers, and jobs whose message was lost.

The broker never redelivers a message. The job rows record what remains to be done.
"""

from django.dispatch import Signal
from django.utils import timezone

from studies.core.jobs.dispatch import (
    dispatch_on_commit,
    get_gpu_queues,
    lock_job,
    send_job_messages,
)
from studies.core.models import Job, Worker

MAX_INTERRUPTIONS = 3

periodic_cleanup = Signal()
"""Sent by each worker about once a minute, so that apps can delete expired data."""


def recover_abandoned_jobs() -> None:
    """Requeue running jobs whose lease has expired, up to `MAX_INTERRUPTIONS` times each."""
    expired = Job.objects.filter(
        state=Job.State.RUNNING, awaits_parts=False, lease_until__lt=timezone.now()
    )
    for job in expired.all():
        with lock_job(job):
            still_expired = expired.filter(pk=job.pk)
            if job.interruptions < MAX_INTERRUPTIONS:
                still_expired.update(state=Job.State.QUEUED, interruptions=job.interruptions + 1)
                dispatch_on_commit([job])
                continue
            still_expired.update(
                state=Job.State.FAILED,
                finished_at=timezone.now(),
                error=f"The worker stopped during this job {MAX_INTERRUPTIONS + 1} times. "
                "It may have too little memory.",
            )


def resend_queued_jobs(worker: Worker) -> bool:
    """Resend the queued jobs that the idle `worker` should have received.

    Return False if the broker is down.
    """
    queues = set(worker.queues) - (get_gpu_queues() if worker.gpu is None else set())
    queued = Job.objects.filter(state=Job.State.QUEUED, awaits_parts=False, queue__in=queues)
    return send_job_messages(queued.order_by("created_at").only("queue"))
