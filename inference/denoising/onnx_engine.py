"""The ONNX Runtime engine: any model, in single precision, on a CUDA device or the CPU."""

import os
import shutil
import sys
from contextlib import redirect_stdout

import numpy as np
import onnxruntime

from inference.denoising.engines import Engine, EngineName
from inference.denoising.model import OnnxModel
from inference.denoising.tiling import Pixels
from inference.device import Device, get_requested_device
from inference.errors import InputError

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
ONLY_FATAL_LOGS = 4
OUT_OF_MEMORY_MARKERS = ("Failed to allocate memory", "out of memory", "bad_alloc", "_ALLOC_FAILED")

# On Windows it logs events to the system, which the variable set by `inference` does not stop.
onnxruntime.disable_telemetry_events()


class OnnxEngine(Engine):
    name = EngineName.ONNX_RUNTIME
    precision = "fp32"

    def __init__(self, model: OnnxModel) -> None:
        super().__init__(model)
        self._open_session()

    def release_memory(self) -> None:
        self._open_session()

    def _open_session(self) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = ONLY_FATAL_LOGS
        options.enable_mem_pattern = False  # It takes a second block of memory on the second run.
        # Spinning threads starve the web server and other workers on a small machine.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if sys.platform == "linux" and len(cores := os.sched_getaffinity(0)) != os.cpu_count():
            # By default it pins a thread to each core of the machine, even those of other workers.
            options.intra_op_num_threads = len(cores)
        with redirect_stdout(sys.stderr):  # It prints about CUDA, where a command's JSON goes.
            providers = _select_providers()
            try:
                self._session = onnxruntime.InferenceSession(self.model.data, options, providers)
            except Exception as error:  # ONNX Runtime's errors share no narrower base class.
                raise InputError(f"ONNX Runtime cannot load this model: {error}") from error
        # A provider that fails to load is dropped with only a log line, so query the session.
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        if self.device != get_requested_device() == Device.CUDA:
            raise InputError("A GPU is required, but ONNX Runtime finds no CUDA device.")
        self._session.disable_fallback()
        self._input = self._session.get_inputs()[0].name

    def run(self, tile: Pixels) -> Pixels:
        try:
            output = self._session.run(None, {self._input: tile[None]})[0]
        except Exception as error:
            if any(marker in str(error) for marker in OUT_OF_MEMORY_MARKERS):
                raise MemoryError from error
            raise InputError(f"The model failed on an input of {tile.shape}: {error}") from error
        if output.shape[2:] != tile.shape[1:]:
            raise InputError(
                f"The model turned an input of {tile[None].shape} into {output.shape}. "
                "A denoiser must keep the size of its input."
            )
        return np.asarray(output[0], np.float32)


def _select_providers() -> list[str | tuple[str, dict[str, str]]]:
    requested_device = get_requested_device()
    use_gpu = (
        shutil.which("nvidia-smi")
        if requested_device == Device.AUTO
        else requested_device == Device.CUDA
    )
    if not use_gpu or CUDA not in onnxruntime.get_available_providers():
        return [CPU]
    onnxruntime.preload_dlls()
    # TF32 would make results differ between GPUs; an exhaustive search repeats for each new shape.
    return [(CUDA, {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}), CPU]
