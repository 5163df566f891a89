"""Cross-validates a PET network by subject, then trains a final model on all the scans."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from inference.denoising.model import ModelCard, OnnxModel, load_model
from inference.denoising.pet import denoise_pet
from inference.denoising.tiling import ProgressCallback
from inference.denoising.torch_engine import TorchEngine, load_network
from inference.errors import InputError
from inference.modalities import Modality
from inference.networks.base import Network
from inference.networks.registry import NetworkSpec
from inference.volumes.volume import Volume
from training.export import add_layout, export_model
from training.loop import Epoch, is_first_process, train_network
from training.pet.config import PetTrainingConfig
from training.pet.losses import CELL, get_loss
from training.pet.pairs import TrainingPairs
from training.pet.patches import PetPatchSampler

VALIDATION_BATCHES = 4
FINAL_STAGE = "Final model"


@dataclass(frozen=True)
class EpochProgress:
    stage: str
    history: list[Epoch]
    sample: NDArray[np.float32]
    """A coronal slice of a patch's input, output and target; held out, except in the last stage."""


def split_by_subject(scans: Sequence[TrainingPairs], folds: int, seed: int) -> list[set[str]]:
    """Return the set of subjects that each fold holds out."""
    subjects = sorted({scan.subject for scan in scans})
    if len(subjects) < folds:
        raise InputError(f"{folds} folds need {folds} subjects, and there are {len(subjects)}.")
    shuffled = np.random.default_rng(seed).permutation(subjects).tolist()
    return [set(shuffled[fold::folds]) for fold in range(folds)]


class PetTrainer:
    """Trains each stage, resuming from its checkpoint in `checkpoint_directory`."""

    def __init__(
        self,
        config: PetTrainingConfig,
        scans: Sequence[TrainingPairs],
        checkpoint_directory: Path,
        *,
        on_epoch: Callable[[EpochProgress], None] = lambda progress: None,
        report_progress: ProgressCallback = lambda done, total: None,
        simulated: bool = False,
    ) -> None:
        if not scans:
            raise InputError("There is nothing to train on. Give pairs, frames or a simulation.")
        # With only two cells a side, oneDNN's bfloat16 gradients are not reproducible, or finite.
        multiple = max(config.recipe.network.build().multiple, CELL)
        if any(side % multiple or side < 3 * multiple for side in config.recipe.patch_zyx):
            raise InputError(
                f"patch_zyx is {list(config.recipe.patch_zyx)}, but each side must be a "
                f"multiple of {multiple}, and at least {3 * multiple}."
            )
        self._config, self._scans, self._checkpoint_directory, self._on_epoch = (
            config,
            scans,
            checkpoint_directory,
            on_epoch,
        )
        self._report_progress = report_progress
        self._initial_model = load_model(config.start_from) if config.start_from else None
        self._initial_weights = (
            _load_initial_weights(config.recipe.network, self._initial_model)
            if self._initial_model
            else {}
        )
        self._simulated = simulated or config.simulation is not None
        if len({scan.name for scan in scans}) < len(scans):
            raise InputError("Two training scans have the same name.")
        self._folds = split_by_subject(scans, config.folds, config.recipe.settings.seed)
        self.histories: dict[str, list[Epoch]] = {}
        checkpoint_directory.mkdir(parents=True, exist_ok=True)

    def run_cross_validation(self) -> Iterator[tuple[TrainingPairs, str, Volume]]:
        """Yield each scan and count level, denoised by the fold that held its subject out."""
        for fold, subjects in enumerate(self._folds):
            held_out = [scan for scan in self._scans if scan.subject in subjects]
            training_scans = [scan for scan in self._scans if scan.subject not in subjects]
            network = self._train_stage(fold, f"Fold {fold + 1}", training_scans, held_out)
            if is_first_process():
                engine = TorchEngine(
                    OnnxModel(b"", add_layout(self._build_card(training_scans), network)), network
                )
                for scan in held_out:
                    for level, noisy in scan.inputs.items():
                        yield scan, level, denoise_pet(noisy, engine)

    def train_final_model(self) -> OnnxModel | None:
        """Return the model trained on all scans; in a distributed run, None unless rank is 0."""
        network = self._train_stage(len(self._folds), FINAL_STAGE, self._scans, [])
        return export_model(network, self._build_card(self._scans)) if is_first_process() else None

    def _train_stage(
        self,
        index: int,
        stage: str,
        scans: Sequence[TrainingPairs],
        held_out: Sequence[TrainingPairs],
    ) -> Network:
        recipe = self._config.recipe
        validation_sampler = PetPatchSampler(held_out or scans[:1], recipe)
        rng = np.random.default_rng(recipe.settings.seed)
        batches = [validation_sampler(rng) for _ in range(VALIDATION_BATCHES)]
        stage_count = len(self._folds) + 1

        def report_epoch(network: Network, history: list[Epoch]) -> None:
            self._on_epoch(
                EpochProgress(stage, history, _compute_sample_slices(network, *batches[0][:2]))
            )

        def report_step(step: int, step_count: int) -> None:
            self._report_progress(index * step_count + step, stage_count * step_count)

        network, self.histories[stage] = train_network(
            recipe.network,
            recipe.settings,
            PetPatchSampler(scans, recipe),
            get_loss(recipe),
            initial_weights=self._initial_weights,
            validation=batches if held_out else (),
            checkpoint=self._checkpoint_directory / f"{stage.lower().replace(' ', '-')}.checkpoint",
            data_key=recipe.model_dump_json(exclude={"settings"}) + self._hash_training_data(scans),
            after_epoch=report_epoch,
            report=report_step,
        )
        return network

    def _build_card(self, scans: Sequence[TrainingPairs]) -> ModelCard:
        config = self._config
        spacings = np.array([scan.target.geometry.spacing_mm for scan in scans]).round(3)
        pair_count = sum(len(scan.inputs) for scan in scans)
        subject_count = len({scan.subject for scan in scans})
        only_simulated = self._simulated and not (config.pairs or config.frames)
        subjects = "simulated subjects" if only_simulated else "subjects"
        return ModelCard(
            name=config.name,
            modality=Modality.PET,
            origin="Trained with Readroom",
            training_data=f"{pair_count} pairs from {subject_count} {subjects}",
            simulated=self._simulated
            or bool(self._initial_model and self._initial_model.card.simulated),
            spacing_range_mm=(spacings.min(axis=0).tolist(), spacings.max(axis=0).tolist()),
            bladder_rule=config.recipe.bladder_rule,
            network=config.recipe.network,
            # File names can identify patients, and model files are shared.
            training=config.model_dump(mode="json", include={"recipe", "simulation"})
            | ({"started_from": self._initial_model.card.training} if self._initial_model else {}),
        )

    def _hash_training_data(self, scans: Sequence[TrainingPairs]) -> str:
        """Return a hash of `scans` and the initial model, to refuse another run's checkpoint."""
        digest = hashlib.sha256(self._initial_model.data if self._initial_model else b"")
        for scan in scans:
            for volume in (*scan.inputs.values(), scan.target):
                digest.update(volume.voxels_zyx[::3, ::3, ::3].tobytes())
        return digest.hexdigest()


def _load_initial_weights(spec: NetworkSpec, model: OnnxModel) -> dict[str, torch.Tensor]:
    weights = load_network(model).state_dict()
    try:
        spec.build().load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"start_from: {model.card.name} does not have the recipe's network."
        ) from None
    return weights


@torch.no_grad()
def _compute_sample_slices(
    network: Network, noisy: NDArray[np.float32], target: NDArray[np.float32]
) -> NDArray[np.float32]:
    index = int(np.median(target, axis=(1, 2, 3, 4)).argmax())
    device = next(network.parameters()).device
    output = network(torch.from_numpy(noisy[index : index + 1]).to(device)).cpu().numpy()
    return np.stack([noisy[index, 0], output[0, 0], target[index, 0]])[:, :, noisy.shape[3] // 2]
