from celery import shared_task
from django.db import close_old_connections

from studies.core.jobs.dispatch import TASK_NAME
from studies.core.jobs.execution import run_job


@shared_task(name=TASK_NAME)
def run_stored_job(job_id: str) -> None:
    close_old_connections()
    run_job(job_id)
