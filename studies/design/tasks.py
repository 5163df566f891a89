"""The background jobs of this app, which a worker registers by importing this module."""

from studies.core.jobs.start import JobContext, Queue, register_job
from studies.design.emails import send_link_email
from studies.design.media.prepare import prepare_phase


@register_job("design.email_reader", Queue.SHORT)
def email_reader(context: JobContext, *, reader_id: str) -> None:
    send_link_email(reader_id)


@register_job("design.prepare_media", Queue.SHORT)
def prepare_media(context: JobContext, *, phase_id: str) -> None:
    prepare_phase(phase_id, context.report_progress)
