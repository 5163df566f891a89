"""A model is one ONNX file, with its card in the file's metadata."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import onnx
from google.protobuf.message import DecodeError, Message
from pydantic import BaseModel, PositiveFloat, ValidationError

from inference.denoising.tiling import TileLayout
from inference.errors import InputError
from inference.modalities import Modality
from inference.networks.registry import NetworkSpec
from inference.volumes.volume import Units

BUNDLED_MODEL_DIRECTORY = Path(__file__).parent / "models"
CARD_KEY = "readroom.card"
MAX_MODEL_BYTES = 500 * 2**20
Spacing = tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class ModelCard(BaseModel, frozen=True):
    name: str
    modality: Literal[Modality.PET, Modality.RENDER]
    origin: str = ""
    training_data: str = ""
    simulated: bool = False
    """Whether it was trained on simulated data."""
    channels: tuple[str, ...] = ("SUV",)
    units: Units = Units.SUV
    spacing_range_mm: tuple[Spacing, Spacing] | None = None
    """The minimum and maximum spacing (x, y, z) of its input. Other scans are resampled."""
    bladder_rule: bool = False
    layout: TileLayout = TileLayout()
    network: NetworkSpec | None = None
    """Set if the architecture is a registered one, so that the PyTorch engine can run it."""
    training: dict[str, Any] = {}
    """The configuration of its training."""


def build_pet_card(
    name: str, units: Units, spacing_mm: Spacing | None, **card_fields: Any
) -> ModelCard:
    """Return the card of an imported PET model. Without `spacing_mm`, it takes any spacing."""
    if spacing_mm and not all(0.1 <= side <= 20 for side in spacing_mm):
        spacing_text = " × ".join(f"{side:g}" for side in spacing_mm)
        raise InputError(
            f"Each side of the model's voxel must be from 0.1 to 20 mm, not {spacing_text}."
        )
    spacing_range_mm = (spacing_mm, spacing_mm) if spacing_mm else None
    return ModelCard(
        name=name,
        modality=Modality.PET,
        units=units,
        spacing_range_mm=spacing_range_mm,
        **card_fields,
    )


@dataclass(frozen=True)
class OnnxModel:
    data: bytes
    card: ModelCard

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Return the model in `data`. Raise `InputError` if its card is missing or invalid."""
        entries = {entry.key: entry.value for entry in parse_onnx(data).metadata_props}
        if CARD_KEY not in entries:
            raise InputError(
                "This ONNX file has no card, so its units and voxel size are unknown. Upload it on "
                "the Denoisers page, or add a card with `readroom card`."
            )
        try:
            return cls(data, ModelCard.model_validate_json(entries[CARD_KEY]))
        except ValidationError as error:
            raise InputError(f"The model's card is damaged: {error.errors()[0]['msg']}.") from None

    @classmethod
    def from_graph(cls, graph: onnx.ModelProto, card: ModelCard) -> Self:
        """Write `card` into the metadata of `graph`, and return the serialised model."""
        metadata = {entry.key: entry.value for entry in graph.metadata_props}
        onnx.helper.set_model_props(graph, metadata | {CARD_KEY: card.model_dump_json()})
        return cls(graph.SerializeToString(), card)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def list_bundled_models() -> list[str]:
    """Return the names of the ONNX files that are bundled with the package."""
    return sorted(path.stem for path in BUNDLED_MODEL_DIRECTORY.glob("*.onnx"))


def load_model(name_or_file: str | Path) -> OnnxModel:
    """Return the bundled model of that name, or else the model in that ONNX file."""
    bundled = name_or_file in list_bundled_models()
    path = BUNDLED_MODEL_DIRECTORY / f"{name_or_file}.onnx" if bundled else Path(name_or_file)
    if not path.is_file():
        names = ", ".join(list_bundled_models())
        raise InputError(f"{path.name} is neither a file nor a bundled model ({names}).")
    return OnnxModel.from_bytes(read_model_file(path))


def read_model_file(path: Path) -> bytes:
    """Return the bytes of `path`. Raise `InputError` if it exceeds `MAX_MODEL_BYTES`."""
    check_model_size(path.stat().st_size)
    return path.read_bytes()


def check_model_size(size_bytes: int) -> None:
    """Raise `InputError` if `size_bytes` exceeds `MAX_MODEL_BYTES`."""
    if size_bytes > MAX_MODEL_BYTES:
        raise InputError(f"A model may be at most {MAX_MODEL_BYTES // 2**20} MB.")


def parse_onnx(data: bytes) -> onnx.ModelProto:
    """Parse a self-contained ONNX graph. Nothing is unpickled, and no other file is opened."""
    try:
        graph = onnx.load_model_from_string(data)
    except DecodeError:
        graph = onnx.ModelProto()
    if not graph.graph.node:
        raise InputError(
            "This is not an ONNX model. PyTorch and Keras files must be exported to ONNX first."
        )
    for part in _iter_messages(graph):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise InputError(
                "This model keeps weights in another file, which is not allowed. "
                "Export it as one file, without external data."
            )
        # ONNX Runtime's own operators include some that load files or libraries.
        if isinstance(part, onnx.NodeProto) and part.domain not in ("", "ai.onnx"):
            raise InputError(f"The operator {part.op_type} is not one of standard ONNX.")
        if isinstance(part, onnx.NodeProto) and part.op_type == "Loop":
            raise InputError("A model with a Loop operator is not allowed: it might never end.")
    return graph


def _iter_messages(message: Message) -> Iterator[Message]:
    """Yield `message` and every nested one, including those in subgraphs and attributes."""
    yield message
    if not isinstance(message, onnx.TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for child in [value] if isinstance(value, Message) else value:
                    yield from _iter_messages(child)
