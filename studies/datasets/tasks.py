"""The background jobs of this app."""

from typing import Any

from studies.core.jobs.start import JobContext, Queue, register_job
from studies.datasets import dicomweb, transfers


@register_job("datasets.import_files", Queue.SHORT)
def import_files(
    context: JobContext, *, import_id: str, check_first: bool, server_id: str = ""
) -> dict[str, Any]:
    """Import an upload or, with `server_id`, the series chosen from a DICOMweb server."""
    return transfers.run_import(
        import_id,
        context.job.user,
        context.report_progress,
        check_first=check_first,
        server_id=server_id,
    )


@register_job("datasets.send_stimulus", Queue.SHORT)
def send_stimulus(context: JobContext, *, stimulus_id: str, server_id: str) -> None:
    """Send one volume to a research archive."""
    dicomweb.send_stimulus(stimulus_id, server_id)
