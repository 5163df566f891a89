"""The background jobs of this app, which a worker registers by importing this module."""

from typing import Any

from studies.core.jobs.start import JobContext, Queue, register_job
from studies.scenes.arms import denoise_takes
from studies.scenes.denoisers.comparisons import run_comparison
from studies.scenes.denoisers.trainings import run_render_training
from studies.scenes.options import RenderingOptions
from studies.scenes.scenes import render_preview


@register_job("scenes.draw_preview", Queue.COMPUTE)
def draw_preview(context: JobContext, *, scene_id: str) -> None:
    render_preview(scene_id)


@register_job("scenes.render_scene", Queue.COMPUTE)
def render_scene(
    context: JobContext, *, scene_id: str, case_id: str, options: dict[str, Any]
) -> None:
    from studies.scenes.takes import render_case

    render_case(scene_id, case_id, RenderingOptions.parse(options), context.report_progress)


@register_job("scenes.denoise_renderings", Queue.COMPUTE)
def denoise_renderings(context: JobContext, *, dataset_id: str, key: str) -> None:
    denoise_takes(context.job.project, dataset_id, key, context.report_progress)


@register_job("scenes.compare_denoisers", Queue.COMPUTE)
def compare_denoisers(context: JobContext, *, pk: str) -> None:
    run_comparison(pk, context.report_progress)


@register_job("scenes.train_denoisers", Queue.TRAINING)
def train_denoisers(context: JobContext, *, pk: str) -> None:
    run_render_training(pk, context.report_progress)
