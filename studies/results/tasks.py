"""The background jobs of this app, which a worker registers by importing this module."""

from studies.core.jobs.start import JobContext, Queue, register_job
from studies.results.measurement_jobs import measure_pending_stills, measure_pending_volumes


@register_job("results.measure_volumes", Queue.COMPUTE)
def measure_volumes(context: JobContext, *, phase_id: str) -> None:
    measure_pending_volumes(phase_id, context.report_progress)


@register_job("results.measure_stills", Queue.COMPUTE)
def measure_stills(context: JobContext, *, phase_id: str) -> None:
    measure_pending_stills(phase_id, context.report_progress)
