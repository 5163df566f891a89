"""Runs a render study on the files that a configuration names, and writes its results."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from inference.denoising.base import RenderDenoiser
from inference.denoising.engines import open_engine
from inference.denoising.registry import open_render_denoiser
from inference.denoising.render import RenderModelDenoiser
from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.rendering.phantom import build_ct_phantom
from inference.volumes.sources import load_volume
from studies.reports.document import Section
from studies.reports.html import render_document
from studies.tables.write import write_csv
from studies.training_runs.progress import ProgressDisplay
from studies.training_runs.render import TrainingVolume, train_render_denoisers
from studies.training_runs.render_report import (
    build_comparison_sections,
    build_score_rows,
    build_training_section,
)
from training.render.config import EvaluationPlan, RenderTrainingConfig
from training.render.trials import compare_denoisers


def run_render_study(
    config: RenderTrainingConfig, output_directory: Path, display: ProgressDisplay
) -> None:
    """Train and evaluate the models of `config`, and write them, their scores and a report.

    Finished work stays in `output_directory`, so a second run resumes from it.
    """
    evaluation = config.evaluation
    denoisers = [open_render_denoiser(name) for name in evaluation.beside] if evaluation else []
    if not denoisers and not config.models:
        raise InputError("There is nothing to evaluate. Name some filters in evaluation.beside.")
    output_directory.mkdir(parents=True, exist_ok=True)
    trained = list(_train_models(config, output_directory, display)) if config.models else []
    if config.models and not trained:  # in a distributed run, every process but the first
        return
    denoisers += [denoiser for denoiser, _ in trained]
    curves = [section for _, section in trained]
    tables = _run_evaluation(evaluation, denoisers, output_directory, display) if evaluation else []
    report = render_document("Denoisers for path-traced images", "For research.", tables + curves)
    (output_directory / "report.html").write_text(report, "utf-8")
    display.log_message(f"Wrote {output_directory / 'report.html'}.")


def _train_models(
    config: RenderTrainingConfig, output_directory: Path, display: ProgressDisplay
) -> Iterator[tuple[RenderDenoiser, Section]]:
    """Write each model, and yield it with its loss curves."""
    volumes = [
        TrainingVolume(("file", index), partial(load_volume, path), simulated=False)
        for index, path in enumerate(config.volumes)
    ]
    volumes += [
        TrainingVolume(("phantom", seed), partial(build_ct_phantom, seed), simulated=True)
        for seed in range(config.phantoms)
    ]
    results = train_render_denoisers(
        config.models,
        config.set,
        volumes,
        set_directory=output_directory / "set",
        checkpoint_directory=output_directory / "checkpoints",
        open_stage=display.open_stage,
        credit=config.credit,
        distributed=True,
    )
    for model, history, range_test_history in results:
        name = model.card.name
        (output_directory / f"{name}.onnx").write_bytes(model.data)
        display.log_message(f"Wrote {name}.onnx after {len(history)} epochs.")
        section = build_training_section(name, history, range_test_history)
        yield RenderModelDenoiser(open_engine(model)), section


def _run_evaluation(
    plan: EvaluationPlan,
    denoisers: list[RenderDenoiser],
    output_directory: Path,
    display: ProgressDisplay,
) -> list[Section]:
    volumes = ((path.name.partition(".")[0], load_volume(path)) for path in plan.volumes)
    with display.open_stage("Evaluating") as report_progress:

        def start_stage(title: str) -> ProgressCallback:
            display.log_message(f"{title}…")
            return report_progress

        evaluation = compare_denoisers(
            volumes, denoisers, plan.trials, output_directory / "trials", start_stage
        )
    results = evaluation.results
    (output_directory / "results.json").write_text(results.model_dump_json(indent=2), "utf-8")
    (output_directory / "scores.csv").write_bytes(write_csv(*build_score_rows(results)))
    return build_comparison_sections(evaluation)
