"""The training loop for volumes and images, with mixed precision, resume and data parallelism.

Each step's batch depends only on the seed, the step and the process's rank, so a run that resumes
from its checkpoint ends with exactly the weights of an uninterrupted run.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

# PyTorch imports this on demand, and it keeps whatever process group exists by then. A group that
# is kept has threads that outlive the interpreter, and they abort the process as it exits.
import torch.distributed.nn
from numpy.typing import NDArray
from torch import Tensor, distributed, nn

from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.memory import enable_memory_reuse
from inference.networks.base import Network
from inference.networks.devices import has_bfloat16, select_device
from inference.networks.registry import NetworkSpec
from training.muon import Muon
from training.settings import OptimisationSettings, Optimiser

Batch = Sequence[NDArray[np.float32]]
"""The network's input, (batch, channels, *space), followed by the other arrays of the loss."""
Loss = Callable[..., Tensor]
"""Called with the network's output, then every array of the batch."""


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    validation_loss: float | None
    learning_rate: float


def train_network(
    spec: NetworkSpec,
    settings: OptimisationSettings,
    draw_batch: Callable[[np.random.Generator], Batch],
    loss: Loss,
    *,
    initial_weights: dict[str, Tensor] | None = None,
    validation: Sequence[Batch] = (),
    checkpoint: Path | None = None,
    data_key: str = "",
    after_epoch: Callable[[Network, list[Epoch]], None] | None = None,
    report: ProgressCallback | None = None,
) -> tuple[Network, list[Epoch]]:
    """Train a new network, or resume from `checkpoint`, which is rewritten after every epoch.

    A checkpoint is refused if `data_key`, which identifies the data and loss, has changed.
    Inside `join_process_group`, every process draws its own batches and gradients are averaged;
    only the first writes the checkpoint and calls `after_epoch` and `report`.
    """
    enable_memory_reuse()
    run = _TrainingState(spec, settings, loss, data_key)
    if checkpoint and checkpoint.exists():
        run.restore_checkpoint(torch.load(checkpoint, map_location=run.device, weights_only=True))
    elif initial_weights:
        run.network.load_state_dict(initial_weights)
    while not run.is_finished():
        run.train_epoch(draw_batch, validation, report if is_first_process() else None)
        if is_first_process():
            if checkpoint:
                partial_path = checkpoint.with_suffix(".partial")
                torch.save(run.get_checkpoint(), partial_path)
                partial_path.replace(checkpoint)
            if after_epoch:
                after_epoch(run.network.eval(), run.history)
    if run.best_weights:
        run.network.load_state_dict(run.best_weights)
    return run.network.cpu().eval(), run.history


@contextmanager
def join_process_group() -> Iterator[None]:
    """Join the other processes if `torchrun` started this one."""
    if "RANK" not in os.environ:
        yield
        return
    distributed.init_process_group("nccl" if select_device().type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def is_first_process() -> bool:
    """Return whether this process has rank 0, or is not in a process group."""
    return _get_rank() == 0


def _get_rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def _reduce_mean(value: Tensor) -> float:
    if distributed.is_initialized():
        distributed.all_reduce(value)
        value /= distributed.get_world_size()
    return float(value)


class _TrainingState:
    def __init__(
        self, spec: NetworkSpec, settings: OptimisationSettings, loss: Loss, data_key: str
    ) -> None:
        self.settings, self.loss = settings, loss
        self.identity = [
            spec.model_dump_json(),
            settings.model_dump_json(exclude={"epochs"}),
            data_key,
        ]
        self.device = select_device()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.network = spec.build().to(self.device).to_channels_last()
        self.model: nn.Module = self.network
        if distributed.is_initialized():
            self.model = nn.parallel.DistributedDataParallel(self.network)
        self.optimisers = _build_optimisers(self.network, settings)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}

    def is_finished(self) -> bool:
        patience = self.settings.patience or math.inf
        return (
            len(self.history) >= self.settings.epochs or self._count_epochs_since_best() >= patience
        )

    def train_epoch(
        self,
        draw_batch: Callable[[np.random.Generator], Batch],
        validation: Sequence[Batch],
        report: ProgressCallback | None,
    ) -> None:
        self.model.train()
        steps = self.settings.steps_per_epoch
        first_step = len(self.history) * steps
        total = torch.zeros((), device=self.device)
        for step in range(first_step, first_step + steps):
            rng = np.random.default_rng([self.settings.seed, step, _get_rank()])
            total += self._train_step(draw_batch(rng), self.settings.get_learning_rate(step))
            if report:
                report(step + 1, self.settings.epochs * steps)
        mean = _reduce_mean(total / steps)
        if not math.isfinite(mean):
            raise InputError("Training diverged: the loss is not finite. Lower the learning rate.")
        rate = self.settings.get_learning_rate(first_step + steps - 1)
        self.history.append(
            Epoch(len(self.history) + 1, mean, self._compute_validation_loss(validation), rate)
        )
        if self.settings.patience and validation and not self._count_epochs_since_best():
            self.best_weights = deepcopy(self.network.state_dict())

    def get_checkpoint(self) -> dict[str, Any]:
        return {
            "identity": self.identity,
            "weights": self.network.state_dict(),
            "best_weights": self.best_weights,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "history": [asdict(epoch) for epoch in self.history],
        }

    def restore_checkpoint(self, state: dict[str, Any]) -> None:
        if state["identity"] != self.identity:
            raise InputError(
                "The checkpoint in the output directory was made with other data or other "
                "settings. Choose a new output directory, or delete the checkpoint."
            )
        self.network.load_state_dict(state["weights"])
        self.best_weights = state["best_weights"]
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.history = [Epoch(**epoch) for epoch in state["history"]]

    def _train_step(self, batch: Batch, learning_rate: float) -> Tensor:
        self.model.zero_grad()
        loss = self._compute_loss(self.model, batch)
        loss.backward()
        if self.settings.optimiser == Optimiser.MUON:
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate
            optimiser.step()
        return loss.detach()

    def _compute_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        arrays = [torch.from_numpy(array).to(self.device) for array in batch]
        use_bfloat16 = self.settings.mixed_precision and has_bfloat16(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=use_bfloat16):
            output = model(arrays[0])
        return self.loss(output.float(), *arrays)

    @torch.no_grad()
    def _compute_validation_loss(self, batches: Sequence[Batch]) -> float | None:
        if not batches:
            return None
        self.network.eval()
        losses = [self._compute_loss(self.network, batch) for batch in batches]
        return _reduce_mean(torch.stack(losses).mean())

    def _count_epochs_since_best(self) -> int:
        losses = [e.validation_loss for e in self.history if e.validation_loss is not None]
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


def _build_optimisers(
    network: Network, settings: OptimisationSettings
) -> list[torch.optim.Optimizer]:
    weights = list(network.parameters())
    if settings.optimiser == Optimiser.ADAM:
        return [torch.optim.AdamW(weights, weight_decay=settings.weight_decay)]
    return [
        Muon([kernel for kernel in weights if kernel.ndim > 1], settings.weight_decay),
        torch.optim.Adam([bias for bias in weights if bias.ndim == 1], betas=(0.9, 0.99)),
    ]
