"""Runs PET training on the files that a configuration names, and writes a directory of results."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from inference.denoising.engines import open_engine
from inference.denoising.model import OnnxModel
from inference.denoising.pet import denoise_pet
from inference.errors import InputError
from inference.metrics.names import COLUMNS
from inference.metrics.uptake import compute_nstd
from studies.reports.document import Section
from studies.reports.html import render_document
from studies.reports.pet.validation import HIGH_COUNT, ValidationReport
from studies.tables.write import write_csv
from studies.training_runs.pet import train_pet_denoiser
from studies.training_runs.pet_files import read_clinical_scans, read_pairs
from studies.training_runs.pet_report import CountLevelReport, build_run_sections
from studies.training_runs.progress import ProgressDisplay
from training.loop import join_process_group
from training.pet.config import PetTrainingConfig
from training.pet.pairs import TrainingPairs
from training.pet.trainer import EpochProgress


def run_pet_study(
    config: PetTrainingConfig, output_directory: Path, display: ProgressDisplay
) -> list[Section]:
    """Write the model, tables and report into `output_directory`, and return the report's sections.

    In a distributed run, only the first process writes; the others return no sections.
    """
    with join_process_group():
        scans = _read_training_scans(config, display)
        # This also reads every clinical file, so an invalid one fails before training starts.
        sections = _build_count_level_sections(config, scans)
        with display.open_stage("Training") as report_progress:
            result = train_pet_denoiser(
                config,
                scans,
                output_directory,
                on_epoch=lambda progress: display.log_message(_format_epoch(progress)),
                report_progress=report_progress,
            )
    if result is None:
        return []
    (output_directory / "model.onnx").write_bytes(result.model.data)
    clinical = _evaluate_clinical_scans(config, result.model)
    sections += build_run_sections(result.histories, result.cross_validation)
    sections += clinical.build_sections("Clinical")
    for name, table in {"cross-validation": result.cross_validation, "clinical": clinical}.items():
        if table.rows:
            (output_directory / f"{name}.csv").write_bytes(write_csv(COLUMNS, table.rows))
    subtitle = f"Trained on {result.model.card.training_data}. For research, not for diagnosis."
    document = render_document(config.name, subtitle, sections)
    (output_directory / "report.html").write_text(document, "utf-8")
    return sections


def match_clinical_noise(config: PetTrainingConfig, display: ProgressDisplay) -> list[Section]:
    """Return the report on the count levels that match the liver noise of the clinical scans."""
    sections = _build_count_level_sections(config, _read_training_scans(config, display))
    if not sections:
        raise InputError(
            "Matching needs training scans and [[clinical]] scans that show the liver."
        )
    return sections


def _read_training_scans(
    config: PetTrainingConfig, display: ProgressDisplay
) -> list[TrainingPairs]:
    total = len(config.pairs) + len(config.frames)
    total += config.simulation.patients if config.simulation else 0
    scans = []
    with display.open_stage("Making pairs") as report_progress:
        for scan in read_pairs(config):
            scans.append(scan)
            report_progress(len(scans), total)
    return scans


def _build_count_level_sections(
    config: PetTrainingConfig, scans: Sequence[TrainingPairs]
) -> list[Section]:
    clinical = [
        compute_nstd(volume, scan.liver_zyx)
        for scan, volume in read_clinical_scans(config)
        if scan.liver_zyx is not None
    ]
    training = defaultdict(list)
    for scan in scans:
        if scan.liver_zyx is not None:
            for level, volume in (scan.inputs | {HIGH_COUNT: scan.target}).items():
                training[level].append(compute_nstd(volume, scan.liver_zyx))
    if not (clinical and training):
        return []
    return [CountLevelReport.from_noise(clinical, training, HIGH_COUNT).build_section()]


def _evaluate_clinical_scans(config: PetTrainingConfig, model: OnnxModel) -> ValidationReport:
    result, engine = ValidationReport(), open_engine(model)
    for scan, volume in read_clinical_scans(config):
        result.add_scan(scan, "", volume, denoise_pet(volume, engine), None)
    return result


def _format_epoch(progress: EpochProgress) -> str:
    epoch = progress.history[-1]
    held_out = "" if epoch.validation_loss is None else f", held out {epoch.validation_loss:.4g}"
    return f"{progress.stage}, epoch {epoch.number}: loss {epoch.loss:.4g}{held_out}"
