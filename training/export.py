"""Exports a trained network to ONNX, and checks its output against PyTorch."""

import logging
import warnings

import numpy as np
import onnx
import torch

from inference.denoising.engines import open_engine
from inference.denoising.model import ModelCard, OnnxModel
from inference.denoising.tiling import TileLayout
from inference.networks.base import Network

TOLERANCE = 1e-3


def export_model(network: Network, card: ModelCard) -> OnnxModel:
    """Return `network` as an ONNX model for inputs of any size, with its layout in the card."""
    network = network.cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    model = OnnxModel.from_graph(_export_graph(network), add_layout(card, network))
    example = _make_example_input(network, first_side=5)
    with torch.inference_mode():
        expected = network(example)[0].numpy()
    max_error = np.abs(open_engine(model).run(example[0].numpy()) - expected).max()
    if not max_error <= TOLERANCE * max(1.0, np.abs(expected).max()):
        raise RuntimeError(f"The exported model differs from PyTorch by {max_error:.3g}.")
    return model


def add_layout(card: ModelCard, network: Network) -> ModelCard:
    """Return a copy of `card` with the tile multiple and border of `network`."""
    layout = TileLayout(multiple=network.multiple, border=network.border)
    return card.model_copy(update={"layout": layout})


def _make_example_input(network: Network, first_side: int) -> torch.Tensor:
    sides = [network.multiple * (first_side + axis) for axis in range(network.dimensions)]
    generator = torch.Generator().manual_seed(first_side)
    return torch.rand(1, network.in_channels, *sides, generator=generator)


def _export_graph(network: Network) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    sizes = {2 + axis: torch.export.Dim.DYNAMIC for axis in range(network.dimensions)}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network,
            (_make_example_input(network, first_side=2),),
            input_names=["input"],
            output_names=["output"],
            dynamic_shapes=[sizes],
            opset_version=18,
            optimize=False,  # It merges weights, which the PyTorch engine finds by name.
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    # The exporter notes the source file of every node, with its path on this computer.
    body = graph.graph
    for part in (body, *body.node, *body.input, *body.output, *body.initializer):
        part.ClearField("metadata_props")
    body.ClearField("value_info")
    return graph
