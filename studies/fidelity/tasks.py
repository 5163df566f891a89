"""The background jobs of this app, which a worker registers by importing this module."""

from typing import Any

from studies.core.jobs.start import JobContext, Queue, register_job
from studies.fidelity.checks import compute_check
from studies.fidelity.insertion import copy_case_with_lesions


@register_job("fidelity.run_check", Queue.COMPUTE)
def run_check(context: JobContext, **arguments: Any) -> None:
    compute_check(context.report_progress, **arguments)


@register_job("fidelity.insert_lesions", Queue.COMPUTE)
def insert_lesions(context: JobContext, **arguments: Any) -> None:
    copy_case_with_lesions(**arguments)
