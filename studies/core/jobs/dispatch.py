"""Notifies workers of queued jobs. A job's row, not its message, decides whether it runs."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

from celery import current_app
from django.db import transaction
from django.db.models import Count
from django.utils import timezone
from kombu.exceptions import ChannelError, OperationalError

from studies.core.models import Job, Worker

log = logging.getLogger(__name__)
TASK_NAME = "readroom.run_job"


def get_broker_queue(queue: str, *, gpu: bool) -> str:
    """Return the broker's name for `queue`. GPU workers consume separate broker queues."""
    return f"{queue}-gpu" if gpu else queue


def get_gpu_queues() -> set[str]:
    """Return the queues that a live GPU worker serves. Their jobs go to no CPU worker."""
    return {queue for worker in Worker.filter_alive().exclude(gpu=None) for queue in worker.queues}


def dispatch_on_commit(jobs: Iterable[Job]) -> None:
    """Send a message for each of `jobs` when the current transaction commits."""
    transaction.on_commit(lambda: send_job_messages(jobs))


def send_job_messages(jobs: Iterable[Job]) -> bool:
    """Send a message for each of `jobs`, and return whether the broker accepted all."""
    gpu_queues = get_gpu_queues()
    try:
        for job in jobs:
            broker_queue = get_broker_queue(job.queue, gpu=job.queue in gpu_queues)
            current_app.send_task(TASK_NAME, [str(job.pk)], queue=broker_queue, ignore_result=True)
    except (OperationalError, ChannelError, OSError) as error:
        log.warning("The broker refused a message (%s); an idle worker will resend it", error)
        return False
    return True


@contextmanager
def lock_job(job: Job) -> Iterator[None]:
    """Lock `job`, or its batch, for the block, and then update the batch's state.

    Locking the batch before any of its parts prevents deadlocks.
    """
    with transaction.atomic():
        Job.objects.select_for_update(no_key=True).filter(pk=job.batch_id or job.pk).exists()
        yield
        if job.batch_id or job.awaits_parts:
            update_batch_state(job.batch_id or job.pk)


@transaction.atomic
def update_batch_state(batch_id: UUID) -> None:
    """Derive a batch's progress and state from those of its parts."""
    waiting = Job.objects.filter(pk=batch_id, awaits_parts=True, state__in=Job.ACTIVE)
    batch = waiting.select_for_update(no_key=True).first()
    if batch is None:
        return
    counts = dict(batch.parts.order_by().values_list("state").annotate(Count("pk")))
    batch.done = counts.get(Job.State.DONE, 0)
    if any(state in counts for state in Job.ACTIVE):
        if counts.keys() != {Job.State.QUEUED}:
            batch.state, batch.started_at = Job.State.RUNNING, batch.started_at or timezone.now()
    elif failed := batch.parts.filter(state=Job.State.FAILED).last():
        batch.state = Job.State.FAILED
        batch.error = (
            f"{counts[Job.State.FAILED]} of {batch.total} parts failed. {failed}: {failed.error}"
        )
    elif Job.State.CANCELLED in counts:
        batch.state = Job.State.CANCELLED
    else:
        batch.state = Job.State.DONE
    batch.finished_at = None if batch.is_active else timezone.now()
    batch.save()
