"""Inference engines, which run an ONNX model on a volume or an image."""

from abc import ABC, abstractmethod
from enum import StrEnum
from importlib.util import find_spec

import numpy as np

from inference.denoising.model import OnnxModel
from inference.denoising.tiling import Mask, Pixels, ProgressCallback, run_tiled
from inference.errors import InputError

MEMORY_BUDGET_BYTES = 1_500_000_000
BYTES_PER_PIXEL = {
    "pet-residual": 92,
    "render-guided": 400,
    "render-fast": 250,
    "render-picture": 250,
}
"""Peak working memory, by network. The default assumes a wide U-Net."""
DEFAULT_BYTES_PER_PIXEL = 800


class EngineName(StrEnum):
    ONNX_RUNTIME = "onnxruntime"
    PYTORCH = "pytorch"


class Engine(ABC):
    name: EngineName
    device: str
    precision: str

    def __init__(self, model: OnnxModel) -> None:
        self.model = model

    @abstractmethod
    def run(self, tile: Pixels) -> Pixels:
        """Return the output for `tile`, (channels, *space), whose shape fits the model's layout."""

    def denoise(
        self,
        image: Pixels,
        report_progress: ProgressCallback | None = None,
        *,
        max_pixels: int | None = None,
        output_mask: Mask | None = None,
    ) -> Pixels:
        """Return the output for `image`, (channels, *space), in tiles of at most `max_pixels`.

        The output is undefined outside `output_mask`. After a `MemoryError`, it retries once with
        smaller tiles.
        """
        card = self.model.card
        bytes_per_pixel = BYTES_PER_PIXEL.get(card.network.name if card.network else "")
        max_pixels = max_pixels or MEMORY_BUDGET_BYTES // (
            bytes_per_pixel or DEFAULT_BYTES_PER_PIXEL
        )
        image = np.asarray(image, np.float32)
        try:
            output = run_tiled(
                self.run, image, card.layout, max_pixels, report_progress, output_mask
            )
        except MemoryError:
            retry_max_pixels = min(max_pixels, image[0].size) // 4
            output = run_tiled(
                self.run, image, card.layout, retry_max_pixels, report_progress, output_mask
            )
        if image[0].size > max_pixels:
            self.release_memory()
        if not np.isfinite(output).all():
            raise InputError(f"The model {card.name} gave values that are not finite.")
        return output

    @abstractmethod
    def release_memory(self) -> None:
        """Free the working memory that is otherwise retained for the next image."""

    @property
    def provenance(self) -> dict[str, str]:
        return {
            "model": self.model.card.name,
            "model_sha256": self.model.sha256,
            "engine": self.name.value,
            "device": self.device,
            "precision": self.precision,
        }


def open_engine(model: OnnxModel, name: EngineName = EngineName.ONNX_RUNTIME) -> Engine:
    """Return the engine `name` with `model` loaded. Only that engine's library is imported."""
    if name == EngineName.ONNX_RUNTIME:
        from inference.denoising.onnx_engine import OnnxEngine

        return OnnxEngine(model)
    require_pytorch("The PyTorch engine")
    from inference.denoising.torch_engine import TorchEngine

    return TorchEngine(model)


def require_pytorch(purpose: str) -> None:
    """Raise an `InputError` that names `purpose` unless PyTorch is installed."""
    if not find_spec("torch"):
        raise InputError(f"{purpose} needs PyTorch. Install it with: pip install 'readroom[train]'")
