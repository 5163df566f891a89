"""The PyTorch engine: registered networks, in reduced precision where the device has it."""

import onnx
import torch

from inference.denoising.engines import Engine, EngineName
from inference.denoising.model import OnnxModel
from inference.denoising.tiling import Pixels
from inference.errors import InputError
from inference.memory import enable_memory_reuse
from inference.networks.base import Network
from inference.networks.devices import has_bfloat16, select_device


class TorchEngine(Engine):
    name = EngineName.PYTORCH

    def __init__(self, model: OnnxModel, network: Network | None = None) -> None:
        """Run `network` if it is given, and otherwise the weights in `model`."""
        super().__init__(model)
        network = network or load_network(model)
        enable_memory_reuse()
        self._device = select_device()
        self.device = self._device.type
        if self.device == "cuda":
            self.precision, self._dtype = "fp16", torch.float16
        elif has_bfloat16(self._device):
            self.precision, self._dtype = "bf16", torch.bfloat16
        else:
            self.precision, self._dtype = "fp32", torch.float32
        self._network = network.to(self._device).to_channels_last().eval()

    @torch.inference_mode()
    def run(self, tile: Pixels) -> Pixels:
        try:
            with torch.autocast(self.device, self._dtype, enabled=self._dtype != torch.float32):
                output = self._network(torch.as_tensor(tile[None], device=self._device))
        except torch.OutOfMemoryError as error:
            raise MemoryError from error
        return output[0].float().cpu().numpy()

    def release_memory(self) -> None:
        torch.cuda.empty_cache()


def load_network(model: OnnxModel) -> Network:
    """Return the network that the card of `model` names, with the weights in its file."""
    if not model.card.network:
        raise InputError("PyTorch runs only models that Readroom trained. Use ONNX Runtime.")
    network = model.card.network.build()
    initializers = {w.name: w for w in onnx.load_model_from_string(model.data).graph.initializer}
    if not initializers.keys() >= network.state_dict().keys():
        raise InputError("The model's weights are not those of the network on its card.")
    weights = network.state_dict()  # it carries the layers' versions, which a plain dict would not
    weights.update({n: torch.tensor(onnx.numpy_helper.to_array(initializers[n])) for n in weights})
    network.load_state_dict(weights)
    return network
