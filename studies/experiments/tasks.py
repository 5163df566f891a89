"""The background jobs of this app. Their names and keyword arguments are stored in job rows."""

from studies.core.jobs.start import JobContext, Queue, register_job
from studies.experiments import (
    denoisers,
    denoising,
    liver_proposals,
    measurements,
    runs,
    simulation,
)


@register_job("experiments.check_upload", Queue.COMPUTE)
def check_upload(context: JobContext, *, pk: str) -> None:
    denoisers.check_uploaded_model(pk)


@register_job("experiments.denoise_case", Queue.COMPUTE)
def denoise_case(context: JobContext, *, denoising_id: str, case_id: str) -> None:
    denoising.denoise_case(denoising_id, case_id, context.report_progress)


@register_job("experiments.measure_dataset", Queue.COMPUTE)
def measure_dataset(context: JobContext, *, dataset_id: str) -> None:
    measurements.measure_missing(dataset_id, context.report_progress)


@register_job("experiments.propose_livers", Queue.COMPUTE)
def propose_livers(context: JobContext, *, dataset_id: str) -> dict[str, list[str]]:
    return liver_proposals.propose_missing_livers(dataset_id, context.report_progress)


@register_job("experiments.simulate_case", Queue.COMPUTE)
def simulate_case(context: JobContext, *, dataset_id: str, seed: int, lesions: int) -> None:
    simulation.simulate_case(dataset_id, seed, lesions)


@register_job("experiments.train_denoiser", Queue.TRAINING)
def train_denoiser(context: JobContext, *, pk: str) -> None:
    runs.execute_training_run(pk, context.report_progress)
