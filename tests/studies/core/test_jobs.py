import errno
from datetime import timedelta

import pytest
from django.utils import timezone

from inference.errors import InputError
from studies.core.jobs.execution import run_job
from studies.core.jobs.recovery import MAX_INTERRUPTIONS, recover_abandoned_jobs
from studies.core.jobs.start import (
    Queue,
    cancel_job,
    register_job,
    retry_job,
    start_batch,
    start_job,
)
from studies.core.models import Job
from tests.support.jobs import run_jobs

JOB_NAME = "tests.run_scripted_steps"
calls = []
ERRORS = {
    "input": InputError("The scan has no weight."),
    "disk": OSError(errno.ENOSPC, "No space left on device", "/secret/path"),
    "bug": KeyError("secret"),
}
injected_errors = {}


@register_job(JOB_NAME, Queue.SHORT)
def run_scripted_steps(context, *, name):
    calls.append(name)
    if name in injected_errors:
        raise ERRORS[injected_errors[name]]
    if name == "cancelled meanwhile":
        cancel_job(context.job, context.job.user)
    context.report_progress(3, 3)
    calls.append(f"{name} finished")
    return {"name": name}


@pytest.fixture(autouse=True)
def reset_script():
    calls.clear()
    injected_errors.clear()


def start_scripted_job(cast, name):
    return start_job(
        JOB_NAME,
        project=cast.project,
        user=cast.coordinator,
        title=name,
        arguments={"name": name},
    )


def start_scripted_batch(cast):
    return start_batch(
        JOB_NAME,
        project=cast.project,
        user=cast.coordinator,
        title="All",
        parts={name: {"name": name} for name in "abc"},
    )


def test_a_job_delivered_twice_runs_once(cast):
    job = start_scripted_job(cast, "a")
    run_job(job.pk)
    run_job(job.pk)
    job.refresh_from_db()
    assert (job.state, job.done, job.total, job.result) == ("done", 3, 3, {"name": "a"})
    assert calls == ["a", "a finished"]


@pytest.mark.parametrize(
    ("fault", "words"), [("input", "no weight"), ("disk", "disk is full"), ("bug", "KeyError")]
)
def test_a_failure_is_readable_and_can_be_retried(cast, client_of, fault, words):
    injected_errors["a"] = fault
    job = start_scripted_job(cast, "a")
    run_jobs(allow_failure=True)
    client = client_of(cast.coordinator)
    page = client.get(job.get_absolute_url()).text
    assert words in page
    assert "secret" not in page
    injected_errors.clear()
    client.post(f"/jobs/{job.pk}/retry/")
    run_jobs()
    job.refresh_from_db()
    assert (job.state, job.error) == ("done", "")


def test_a_cancelled_job_stops_at_its_next_report(cast):
    job = start_scripted_job(cast, "cancelled meanwhile")
    run_jobs()
    job.refresh_from_db()
    assert job.state == "cancelled"
    assert calls == ["cancelled meanwhile"]


def test_a_batch_that_is_run_again_keeps_its_finished_parts(cast):
    injected_errors["b"] = "input"
    batch = start_scripted_batch(cast)
    run_jobs(allow_failure=True)
    batch.refresh_from_db()
    assert (batch.state, batch.done) == ("failed", 2)
    assert batch.error == "1 of 3 parts failed. b: The scan has no weight."
    injected_errors.clear()
    calls.clear()
    retry_job(batch, cast.coordinator)
    run_jobs()
    batch.refresh_from_db()
    assert batch.state == "done"
    assert calls == ["b", "b finished"]


def test_cancelling_a_batch_cancels_its_parts(cast):
    cancel_job(start_scripted_batch(cast), cast.coordinator)
    run_jobs()
    assert calls == []
    assert set(Job.objects.values_list("state", flat=True)) == {"cancelled"}


def test_recover_abandoned_jobs_requeues_up_to_the_limit(cast):
    job = start_scripted_job(cast, "a")
    states = []
    for _ in range(MAX_INTERRUPTIONS + 1):
        Job.objects.update(state="running", lease_until=timezone.now() - timedelta(seconds=1))
        recover_abandoned_jobs()
        job.refresh_from_db()
        states.append(job.state)
    assert states == ["queued"] * MAX_INTERRUPTIONS + ["failed"]
    assert "worker stopped" in job.error


def test_job_page_warns_when_no_worker_serves_the_queue(cast, client_of):
    job = start_scripted_job(cast, "a")
    Job.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    assert "No worker for" in client_of(cast.coordinator).get(job.get_absolute_url()).text
