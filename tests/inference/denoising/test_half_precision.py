"""On a GPU the PyTorch engine runs in fp16, whose largest number is 65,504."""

import numpy as np
import pytest
import torch

from inference.denoising.model import load_model
from inference.denoising.registry import list_models
from inference.denoising.torch_engine import load_network
from inference.modalities import Modality


def generate_heavy_tailed_image(rng, shape, top):
    return torch.from_numpy(top * rng.random((1, *shape), np.float32) ** 4)


@pytest.mark.parametrize(
    ("name", "top"), [*((name, 4) for name in list_models(Modality.RENDER)), ("pet-vhc", 300)]
)
def test_bundled_model_activations_stay_well_inside_fp16_range(name, top):
    network, peaks = load_network(load_model(name)).eval(), []
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Conv3d):
            layer.register_forward_hook(lambda _, __, output: peaks.append(output.abs().max()))
    shape = (network.in_channels, *[32] * network.dimensions)
    image = generate_heavy_tailed_image(np.random.default_rng(0), shape, top)
    with torch.inference_mode():
        exact = network(image)
        assert max(peaks) < torch.finfo(torch.float16).max / 20
        with torch.autocast("cpu", torch.float16):
            half = network(image)
    assert (half - exact).abs().mean() < 0.005 * exact.abs().mean()
