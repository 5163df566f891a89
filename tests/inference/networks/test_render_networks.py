import numpy as np
import pytest
import torch

from inference.denoising.tiling import TileLayout, run_tiled
from inference.networks.registry import NetworkSpec

TABLE_A1 = {
    "ae-lite": 52_451,
    "ae-full": 188_675,
    "samsung": 683_907,
    "tyan": 10_918_915,
    "oidn-unet": 914_627,
}
NETWORKS = [*TABLE_A1, "render-guided", "render-fast", "render-picture"]


def build_random_network(name):
    """With weights that keep a signal's size, so that the furthest pixels count."""
    torch.manual_seed(0)
    network = NetworkSpec(name=name).build().eval()
    for weights in network.parameters():
        if weights.ndim > 1:
            torch.nn.init.kaiming_normal_(weights, nonlinearity="linear")
    return network


@pytest.mark.parametrize(("name", "count"), TABLE_A1.items())
def test_the_papers_networks_have_the_parameters_of_its_table(name, count):
    network = NetworkSpec(name=name).build()
    assert sum(weights.numel() for weights in network.parameters()) == pytest.approx(
        count, rel=0.01
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_no_pixel_beyond_the_border_changes_the_output(name):
    network = build_random_network(name)
    cell, border = network.multiple, network.border
    start = (border // cell + 2) * cell
    image = torch.rand(1, network.in_channels, max(cell, 4), 2 * start + cell, requires_grad=True)
    network(image)[..., start : start + cell].sum().backward()
    seen = image.grad.abs().sum(dim=(0, 1, 2)).nonzero()
    reach = max(start - seen.min(), seen.max() + 1 - start - cell)
    assert border / 2 < reach <= border


@pytest.mark.parametrize("name", ["ae-full", "oidn-unet", "render-guided"])
@pytest.mark.parametrize("shape", [(21, 431), (415, 3)])
def test_tiles_equal_the_whole_at_odd_sizes(name, shape):
    network, calls = build_random_network(name), []

    def run(tile):
        calls.append(tile.shape)
        return network(torch.from_numpy(tile[None]))[0].detach().numpy()

    image = np.random.default_rng(0).random((network.in_channels, *shape), np.float32)
    layout = TileLayout(multiple=network.multiple, border=network.border)
    whole, tiled = (run_tiled(run, image, layout, pixels) for pixels in (10**7, 500))
    assert len(calls) > 2
    assert tiled.shape == (3, *shape)
    np.testing.assert_allclose(tiled, whole, atol=1e-4 * np.abs(whole).max())
