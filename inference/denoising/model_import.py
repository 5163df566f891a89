"""Validates an imported ONNX model, and measures its tile layout with trial inputs."""

import math
from typing import Any, NamedTuple

import numpy as np
import onnx

from inference.denoising.engines import Engine, open_engine
from inference.denoising.model import CARD_KEY, ModelCard, OnnxModel, parse_onnx
from inference.denoising.render import PICTURE, count_input_channels
from inference.denoising.tiling import Pixels, TileLayout
from inference.errors import InputError
from inference.modalities import Modality
from inference.volumes.volume import Units

MULTIPLES = (1, 2, 4, 8, 16, 32)
PROBE_LENGTH, PROBE_WIDTH = 320, 16
MAX_FIXED_PIXELS = 256**3
TOLERANCE = 1e-4


class _InputSpec(NamedTuple):
    """The spatial axes and the channel counts that a model of one modality must have."""

    axes: tuple[str, ...]
    input_channel_count: int
    output_channel_count: int
    typical_value: float
    """The mean of the trial inputs."""

    @classmethod
    def from_card(cls, card: ModelCard) -> "_InputSpec":
        if card.modality == Modality.PET:
            return cls(("z", "y", "x"), 1, 1, 2.0)
        return cls(("y", "x"), count_input_channels(card), 3, 0.2)

    def generate_noise(self, shape: tuple[int, ...]) -> Pixels:
        values = np.random.default_rng(0).gamma(
            4, self.typical_value / 4, (self.input_channel_count, *shape)
        )
        return values.astype(np.float32)


def build_picture_card(name: str, **card_fields: Any) -> ModelCard:
    """Return the card of an imported render model, from sRGB to sRGB in 0..1."""
    return ModelCard(
        name=name, modality=Modality.RENDER, channels=PICTURE, units=Units.ARBITRARY, **card_fields
    )


def import_model(data: bytes, card: ModelCard) -> OnnxModel:
    """Return the model in `data`, with `card` and its measured layout.

    A model that already has a card keeps it, under `card.name`. Raise `InputError` if the model is
    not a valid denoiser.
    """
    graph = parse_onnx(data)
    if any(entry.key == CARD_KEY for entry in graph.metadata_props):
        card = OnnxModel.from_bytes(data).card.model_copy(update={"name": card.name})
    spec = _InputSpec.from_card(card)
    fixed_shape = _normalize_input(graph, spec)
    engine = open_engine(OnnxModel(graph.SerializeToString(), card))
    if fixed_shape:
        _run_checked(engine, spec.generate_noise(fixed_shape))
        layout = TileLayout(fixed_shape=fixed_shape)
    elif card.network and card.layout.multiple in MULTIPLES:
        layout = card.layout
        _run_checked(engine, spec.generate_noise((2 * layout.multiple,) * len(spec.axes)))
    else:
        layout = _find_layout(engine, spec)
    return OnnxModel.from_graph(graph, card.model_copy(update={"layout": layout}))


def _normalize_input(model: onnx.ModelProto, spec: _InputSpec) -> tuple[int, ...] | None:
    """Convert a channels-last `model` to channels-first. Return its input shape, if fixed."""
    graph = model.graph
    weights = {weight.name for weight in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise InputError("A denoiser must have one input and one output.")
    tensor = inputs[0].type.tensor_type
    sizes = [max(dimension.dim_value, 0) for dimension in tensor.shape.dim]  # 0: any size
    if tensor.elem_type != onnx.TensorProto.FLOAT:
        raise InputError("The model's input must be float32.")
    has_expected_rank = len(sizes) == 2 + len(spec.axes)
    channel_last = has_expected_rank and sizes[-1] == spec.input_channel_count != sizes[1]
    if channel_last:
        sizes.insert(1, sizes.pop())
    space = sizes[2:]
    if (
        not has_expected_rank
        or sizes[0] > 1
        or sizes[1] not in (0, spec.input_channel_count)
        or any(space) != all(space)
    ):
        axes, channels = ", ".join(spec.axes), spec.input_channel_count
        expected_input = (
            "one volume of one channel" if channels == 1 else f"one image of {channels} channels"
        )
        raise InputError(
            f"This kind of model must take {expected_input}, as (1, {channels}, {axes}) or "
            f"(1, {axes}, {channels}), with those sizes all free or all fixed."
        )
    if math.prod(space) > MAX_FIXED_PIXELS:
        raise InputError(f"A model of fixed size may take at most {MAX_FIXED_PIXELS:,} pixels.")
    if channel_last:
        _move_channel_first(graph, inputs[0], len(sizes))
    return tuple(space) if all(space) else None


def _move_channel_first(graph: onnx.GraphProto, input_info: onnx.ValueInfoProto, rank: int) -> None:
    helper, output_info = onnx.helper, graph.output[0]
    to_last, to_first = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
    graph.node.insert(
        0, helper.make_node("Transpose", ["readroom in"], [input_info.name], perm=to_last)
    )
    graph.node.append(
        helper.make_node("Transpose", [output_info.name], ["readroom out"], perm=to_first)
    )
    sizes = [input_info.type.tensor_type.shape.dim[axis].dim_value for axis in to_first]
    shapes = [size if size > 0 else None for size in sizes], [None] * rank
    for value, name, shape in zip((input_info, output_info), ("in", "out"), shapes, strict=True):
        value.CopyFrom(
            helper.make_tensor_value_info(f"readroom {name}", onnx.TensorProto.FLOAT, shape)
        )


def _find_layout(engine: Engine, spec: _InputSpec) -> TileLayout:
    """Return the smallest multiple at which the model is shift-equivariant, and its border."""
    accepted_multiples: list[int] = []
    last_error = InputError("The model takes no input size that was tried.")
    for multiple in MULTIPLES:
        try:
            borders = [
                _measure_border(engine, spec, multiple, axis) for axis in range(len(spec.axes))
            ]
        except InputError as error:
            last_error = error
            continue
        if None not in borders:
            return TileLayout(multiple=multiple, border=max(filter(None, borders), default=0))
        accepted_multiples.append(multiple)
    if not accepted_multiples:
        raise last_error
    return TileLayout(multiple=accepted_multiples[0], border=None)


def _measure_border(engine: Engine, spec: _InputSpec, multiple: int, axis: int) -> int | None:
    """Return how far from the ends the output changes when a long input is cropped on `axis`."""
    cut, length = (PROBE_WIDTH // multiple | 1) * multiple, PROBE_LENGTH + multiple
    image = spec.generate_noise(tuple(length if n == axis else cut for n in range(len(spec.axes))))
    inner_indices = np.arange(cut, length - cut)
    # Higher values at the ends reveal a model that normalises by the whole input.
    np.moveaxis(image, axis + 1, 0)[:cut] *= 10
    np.moveaxis(image, axis + 1, 0)[-cut:] *= 10
    full_output = _run_checked(engine, image).take(inner_indices, axis + 1)
    differences = np.abs(_run_checked(engine, image.take(inner_indices, axis + 1)) - full_output)
    largest = np.moveaxis(differences, axis + 1, 0).reshape(len(inner_indices), -1).max(axis=1)
    depths = np.minimum(np.arange(len(inner_indices)), np.arange(len(inner_indices))[::-1]) + 1
    border = int(depths[largest > TOLERANCE * np.abs(full_output).mean()].max(initial=0))
    return border if border < len(inner_indices) // 2 - multiple else None


def _run_checked(engine: Engine, image: Pixels) -> Pixels:
    output, expected_count = (
        engine.run(image),
        _InputSpec.from_card(engine.model.card).output_channel_count,
    )
    if len(output) != expected_count:
        raise InputError(f"The model gives {len(output)} channels, and must give {expected_count}.")
    if not np.isfinite(output).all():
        raise InputError("The model gave values that are not finite on a trial input.")
    return output
