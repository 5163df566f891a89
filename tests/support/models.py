"""Small ONNX models whose output is known, as a user might bring them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from inference.denoising.engines import open_engine
from inference.denoising.model import OnnxModel, build_pet_card
from inference.denoising.tiling import TileLayout
from inference.volumes.volume import Units

DYNAMIC_SHAPE = (1, 1, "z", "y", "x")


def build_graph(nodes, weights=None, shape=DYNAMIC_SHAPE):
    """The nodes go from "x" to "y"."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy")
    stored = [numpy_helper.from_array(np.float32(v), name) for name, v in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", [x], [y], stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def build_scaling_graph(factor=1.0, shape=DYNAMIC_SHAPE):
    return build_graph([helper.make_node("Mul", ["x", "k"], ["y"])], {"k": factor}, shape)


def build_box_blur_graph(side=3, shape=DYNAMIC_SHAPE):
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[side // 2] * 6)
    return build_graph([node], {"w": np.full((1, 1, side, side, side), side**-3.0)}, shape)


def open_test_engine(graph, *, spacing_mm=None, **card_fields):
    card = build_pet_card(
        "Test", Units.SUV, spacing_mm, **{"layout": TileLayout(border=2)} | card_fields
    )
    return open_engine(OnnxModel.from_graph(graph, card))
