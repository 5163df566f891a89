"""The PET training service, which `readroom train` and the training job both call."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from inference.denoising.model import OnnxModel
from inference.denoising.tiling import ProgressCallback
from studies.reports.pet.validation import ValidationReport
from studies.training_runs.pet_report import Histories
from training.pet.config import PetTrainingConfig
from training.pet.pairs import TrainingPairs
from training.pet.trainer import EpochProgress, PetTrainer


@dataclass(frozen=True)
class PetTrainingResult:
    model: OnnxModel
    histories: Histories
    cross_validation: ValidationReport


def train_pet_denoiser(
    config: PetTrainingConfig,
    scans: Sequence[TrainingPairs],
    checkpoint_directory: Path,
    *,
    on_epoch: Callable[[EpochProgress], None],
    report_progress: ProgressCallback,
    simulated: bool = False,
) -> PetTrainingResult | None:
    """Cross-validate on `scans`, measure the held-out scans, and train the final model.

    Training resumes from the checkpoints in `checkpoint_directory`. `simulated` marks the model's
    card when `scans` are simulated although `config` has no simulation. In a distributed run, every
    process but the first returns None.
    """
    trainer = PetTrainer(
        config,
        scans,
        checkpoint_directory,
        on_epoch=on_epoch,
        report_progress=report_progress,
        simulated=simulated,
    )
    validation = ValidationReport()
    for scan, level, denoised in trainer.run_cross_validation():
        validation.add_scan(scan, level, scan.inputs[level], denoised, scan.target)
    model = trainer.train_final_model()
    if model is None:
        return None
    histories = {stage: list(map(asdict, epochs)) for stage, epochs in trainer.histories.items()}
    return PetTrainingResult(model, histories, validation)
