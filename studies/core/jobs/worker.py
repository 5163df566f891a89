"""A Celery worker, and its heartbeat thread."""

import logging
import threading
import time
import warnings
from itertools import count

from celery import Celery
from celery.exceptions import SecurityWarning
from django.db import Error, close_old_connections
from django.utils import timezone

from studies.core.jobs.dispatch import get_broker_queue
from studies.core.jobs.execution import active_contexts
from studies.core.jobs.recovery import periodic_cleanup, recover_abandoned_jobs, resend_queued_jobs
from studies.core.models import Worker
from studies.core.models.jobs import LEASE_DURATION

log = logging.getLogger(__name__)
HEARTBEAT_INTERVAL = LEASE_DURATION / 6
HEARTBEATS_PER_CLEANUP = 12
BROKER_DOWN_MESSAGE = "The broker takes no messages: Redis is down, or the disk is full."


def run_worker(app: Celery, worker: Worker) -> None:
    """Consume jobs until the process ends.

    If `worker.problem` is set, only the heartbeat runs, so that the workers' page shows it.
    """
    if worker.problem:
        log.error("This worker takes no jobs. %s", worker.problem)
        worker.queues = []
        run_heartbeat_loop(worker)
    threading.Thread(target=run_heartbeat_loop, args=[worker], daemon=True).start()
    # Celery's warning about root is for pickled messages. These are JSON, and hold one id.
    warnings.simplefilter("ignore", SecurityWarning)
    # The solo pool, because forking breaks CUDA and Numba's threads.
    app.Worker(
        hostname=worker.name,
        queues=[get_broker_queue(queue, gpu=worker.gpu is not None) for queue in worker.queues],
        pool="solo",
        concurrency=1,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def run_heartbeat_loop(worker: Worker) -> None:
    """Renew leases, recover lost jobs and save `worker` at each interval. Never returns."""
    was_idle = False
    for heartbeat_number in count(1):
        try:
            close_old_connections()
            for context in list(active_contexts):
                context.renew_lease()
            recover_abandoned_jobs()
            if was_idle and not active_contexts and worker.queues:
                worker.problem = "" if resend_queued_jobs(worker) else BROKER_DOWN_MESSAGE
            elif active_contexts:
                worker.problem = ""
            was_idle = not active_contexts
            worker.seen_at = timezone.now()
            worker.save()
            Worker.objects.filter(seen_at__lt=worker.seen_at - LEASE_DURATION).delete()
            if heartbeat_number % HEARTBEATS_PER_CLEANUP == 0:
                periodic_cleanup.send_robust(Worker)
        except Error as error:
            log.warning("The worker cannot use the database: %s", error)
        except Exception:  # without this thread, every lease of this worker would expire
            log.exception("The worker's heartbeat failed")
        time.sleep(HEARTBEAT_INTERVAL.total_seconds())
