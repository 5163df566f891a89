import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from inference.denoising.engines import open_engine
from inference.denoising.model import OnnxModel, build_pet_card, load_model
from inference.denoising.model_import import build_picture_card, import_model
from inference.errors import InputError
from inference.volumes.volume import Units
from tests.support.models import build_box_blur_graph, build_graph, build_scaling_graph

node = helper.make_node
IMAGE = np.random.default_rng(1).random((1, 51, 22, 27), np.float32)


def import_graph(graph):
    return import_model(graph.SerializeToString(), build_pet_card("Mine", Units.SUV, None))


def build_pooling_graph():
    """Halves the grid twice, blurs there, and adds the result to its input."""
    nodes = [
        node("AveragePool", ["x"], ["a"], kernel_shape=[4] * 3, strides=[4] * 3),
        node("Conv", ["a", "w"], ["b"], pads=[1] * 6),
        node("Resize", ["b", "", "s"], ["c"]),
        node("Add", ["x", "c"], ["y"]),
    ]
    return build_graph(nodes, {"w": np.ones((1, 1, 3, 3, 3)), "s": [1, 1, 4, 4, 4]})


@pytest.mark.parametrize(
    ("graph", "multiple", "border"),
    [(build_scaling_graph(), 1, 0), (build_box_blur_graph(5), 1, 2), (build_pooling_graph(), 4, 4)],
)
def test_the_layout_is_found_and_tiles_equal_the_whole(graph, multiple, border):
    model = OnnxModel.from_bytes(import_graph(graph).data)
    assert (model.card.layout.multiple, model.card.layout.border) == (multiple, border)
    engine = open_engine(model)
    whole = engine.denoise(IMAGE)
    np.testing.assert_allclose(engine.denoise(IMAGE, max_pixels=6000), whole, rtol=1e-5)


def test_a_model_that_normalises_by_the_whole_volume_is_never_tiled():
    graph = build_graph([node("ReduceMean", ["x"], ["m"]), node("Div", ["x", "m"], ["y"])])
    result = open_engine(import_graph(graph)).denoise(IMAGE, max_pixels=100)
    np.testing.assert_allclose(result, IMAGE / IMAGE.mean(), rtol=1e-4)


@pytest.mark.parametrize("shape", [("n", "z", "y", "x", 1), (1, 1, 16, 16, 16), (1, 8, 16, 32, 1)])
def test_a_last_channel_or_a_fixed_size_is_handled(shape):
    result = open_engine(import_graph(build_scaling_graph(2, shape))).denoise(IMAGE)
    np.testing.assert_allclose(result, 2 * IMAGE)


@pytest.mark.parametrize("shape", [(1, 3, "y", "x"), ("n", "y", "x", 3), (1, 16, 16, 3)])
def test_a_picture_model_may_keep_its_channels_anywhere(shape):
    gains = np.reshape([1, 2, 3], (3, 1, 1) if shape[1] == 3 else 3)
    graph = build_graph([node("Mul", ["x", "k"], ["y"])], {"k": gains}, shape)
    model = import_model(graph.SerializeToString(), build_picture_card("Mine"))
    again = import_model(model.data, build_picture_card("Mine"))
    assert again.card == model.card
    result = open_engine(again).denoise(IMAGE[0, :3], max_pixels=200)
    np.testing.assert_allclose(result, IMAGE[0, :3] * gains.reshape(3, 1, 1), rtol=1e-6)


def test_a_render_models_border_is_found_without_its_card():
    bundled = load_model("readroom-picture")
    graph = onnx.load_model_from_string(bundled.data)
    del graph.metadata_props[:]
    imported = import_model(graph.SerializeToString(), build_picture_card("Mine"))
    assert imported.card.layout.multiple == bundled.card.layout.multiple
    picture, tiles = np.random.default_rng(0).random((3, 30, 700), np.float32), []
    tiled = open_engine(imported).denoise(picture, lambda _, n: tiles.append(n), max_pixels=12_000)
    assert len(tiles) > 1
    np.testing.assert_allclose(tiled, open_engine(bundled).denoise(picture), atol=1e-3)


def test_weights_in_another_file_are_refused_wherever_they_hide(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(4))
    outside = numpy_helper.from_array(np.float32(0), "k")
    outside.ClearField("raw_data")
    outside.data_location = TensorProto.EXTERNAL
    outside.external_data.add(key="location", value=str(tmp_path / "secret"))
    as_weight = build_graph([node("Mul", ["x", "k"], ["y"])])
    as_weight.graph.initializer.append(outside)
    as_constant = build_graph([node("Constant", [], ["k"], value=outside), *as_weight.graph.node])
    branches = {"then_branch": as_constant.graph, "else_branch": build_scaling_graph().graph}
    for graph in (as_weight, as_constant, build_graph([node("If", ["x"], ["y"], **branches)])):
        with pytest.raises(InputError, match="another file"):
            import_graph(graph)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (build_graph([node("EPContext", ["x"], ["y"], domain="com.microsoft")]), "standard ONNX"),
        (build_graph([node("Loop", ["x"], ["y"])]), "never end"),
        (build_graph([node("Nonsense", ["x"], ["y"])]), "cannot load"),
        (build_graph([node("Concat", ["x", "x"], ["y"], axis=2)]), "keep the size"),
        (build_scaling_graph(np.inf), "not finite"),
        (build_scaling_graph(shape=(1, 2, "z", "y", "x")), "one channel"),
    ],
)
def test_a_model_that_is_no_denoiser_is_refused_with_the_cause(graph, cause):
    with pytest.raises(InputError, match=cause):
        import_graph(graph)
