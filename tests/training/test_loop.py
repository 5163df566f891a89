import itertools
import weakref

import numpy as np
import pytest
import torch
from torch.nn import functional

from inference.errors import InputError
from inference.networks.registry import NetworkSpec
from tests.support.torchrun import run_torchrun
from training.loop import join_process_group, train_network
from training.settings import OptimisationSettings

NETWORK = NetworkSpec(name="pet-residual", options={"widths": [8, 8]})
SHORT_SETTINGS = OptimisationSettings(
    epochs=2, steps_per_epoch=3, learning_rate=1e-3, mixed_precision=False
)


def draw_batch(rng):
    clean = np.ones((2, 1, 12, 12, 12), np.float32) * rng.uniform(1, 3)
    return [clean + 0.3 * rng.standard_normal(clean.shape, np.float32), clean]


def compute_squared_error(output, noisy, clean):
    return functional.mse_loss(output, clean)


def train_small_network(*, data_key="", checkpoint=None, validation=(), report=None, **changes):
    settings = OptimisationSettings(
        **{"epochs": 4, "steps_per_epoch": 5, "learning_rate": 3e-3} | changes
    )
    options = {"checkpoint": checkpoint, "validation": validation, "report": report}
    return train_network(
        NETWORK, settings, draw_batch, compute_squared_error, data_key=data_key, **options
    )


@pytest.mark.parametrize("optimiser", ["adam", "muon"])
def test_resumed_run_ends_with_identical_weights(tmp_path, optimiser):
    def raise_interrupt(step, steps):
        if step == 13:
            raise KeyboardInterrupt

    options = {"optimiser": optimiser, "cool_down_share": 0.5, "weight_decay": 0.1}
    whole, history = train_small_network(**options)
    assert history[-1].loss < 0.9 * history[0].loss
    with pytest.raises(KeyboardInterrupt):
        train_small_network(checkpoint=tmp_path / "run", report=raise_interrupt, **options)
    steps = []
    resumed, again = train_small_network(
        checkpoint=tmp_path / "run", report=lambda n, _: steps.append(n), **options
    )
    assert steps == list(range(11, 21))
    assert again == history
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("change", [{"seed": 1}, {"data_key": "other scans"}])
def test_a_checkpoint_of_another_run_is_refused(tmp_path, change):
    train_small_network(checkpoint=tmp_path / "run", epochs=1)
    with pytest.raises(InputError, match="other data or other settings"):
        train_small_network(checkpoint=tmp_path / "run", **change)


def test_early_stopping_keeps_the_best_weights():
    noisy, _ = draw_batch(np.random.default_rng(0))
    # The better it denoises, the worse it does on a target that is the noisy input.
    stopped, history = train_small_network(validation=[[noisy, noisy]], patience=2, epochs=20)
    assert len(history) == 3
    torch.testing.assert_close(stopped.state_dict(), train_small_network(epochs=1)[0].state_dict())


def test_divergence_is_an_error():
    with pytest.raises(InputError, match="diverged"):
        train_small_network(learning_rate=1e30)


@pytest.mark.parametrize(
    "spec", [NETWORK, NetworkSpec(name="pet-paper", options={"widths": [4, 4, 4, 4]})]
)
def test_receptive_field_lies_within_network_border(spec):
    network = spec.build().train()
    for weights in network.parameters():
        torch.nn.init.uniform_(weights, 0, 0.02, torch.Generator().manual_seed(0))
    image = torch.rand(1, 1, 160, 8, 8, generator=torch.Generator().manual_seed(0)).requires_grad_()
    network(image)[:, :, 72:88].sum().backward()
    seen = image.grad.abs().sum((0, 1, 3, 4)).nonzero()
    assert network.border / 2 < max(72 - seen.min(), seen.max() - 87) <= network.border


@pytest.mark.slow
def test_two_processes_match_one_process_on_concatenated_batches(tmp_path):
    run_torchrun(__file__, cwd=tmp_path)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    steps = itertools.count()

    def draw_both_batches(rng):
        step = next(steps)
        halves = [draw_batch(np.random.default_rng([0, step, rank])) for rank in range(2)]
        return [np.concatenate(pair) for pair in zip(*halves, strict=True)]

    alone, _ = train_network(NETWORK, SHORT_SETTINGS, draw_both_batches, compute_squared_error)
    torch.testing.assert_close(first, alone.state_dict(), rtol=0, atol=1e-4)


if __name__ == "__main__":
    with join_process_group():
        group = weakref.ref(torch.distributed.group.WORLD)
        weights = train_network(NETWORK, SHORT_SETTINGS, draw_batch, compute_squared_error)[
            0
        ].state_dict()
        torch.save(weights, f"{torch.distributed.get_rank()}.pt")
    assert group() is None, "The group's threads would still run as the interpreter exits."
