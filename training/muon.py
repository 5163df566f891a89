"""The Muon optimiser (Jordan et al., 2024) for convolution kernels; PyTorch's needs matrices."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ADAM_UPDATE_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum, scaled so that Adam's learning rates carry over."""

    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernel in group["params"]:
            gradient = kernel.grad.flatten(1)
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(gradient))
            momentum.lerp_(gradient, 1 - MOMENTUM)
            update = _compute_orthogonal_factor(gradient.lerp(momentum, MOMENTUM))
            step_size = group["lr"] * ADAM_UPDATE_RMS * max(update.shape) ** 0.5
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(update.reshape(kernel.shape), alpha=step_size)


def _compute_orthogonal_factor(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _compute_orthogonal_factor(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
