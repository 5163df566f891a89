from studies.core.jobs.execution import run_job
from studies.core.models import Job


def run_jobs(*, allow_failure=False):
    """Run queued jobs in this process until none is left."""
    queued = Job.objects.filter(state=Job.State.QUEUED, awaits_parts=False).order_by("created_at")
    while job := queued.first():
        run_job(job.pk)
        job.refresh_from_db()
        assert allow_failure or job.state != Job.State.FAILED, f"{job}: {job.error}"
