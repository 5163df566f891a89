"""The CUDA paths beside the CPU's: equal results, and their times. Needs PyTorch and numba-cuda."""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from benchmarks.report import BenchmarkResult, measure_median_seconds
from inference.denoising.engines import EngineName, open_engine
from inference.denoising.model import load_model
from inference.denoising.pet import denoise_pet
from inference.denoising.registry import BUNDLED_PET_MODEL, list_models
from inference.denoising.render import RenderModelDenoiser
from inference.device import DEVICE_VARIABLE, Device
from inference.modalities import Modality
from inference.rendering.phantom import build_ct_phantom
from inference.rendering.presets import build_default_scene
from inference.rendering.tracer import Tracer
from training.simulation.patient import simulate_patient

FULL_HD = (1920, 1080)


def run() -> Iterator[BenchmarkResult]:
    if torch.cuda.is_available():
        yield from _compare_pet()
        yield from _compare_rendering()


def _open_engines(model_name: str) -> list:
    """Return PyTorch on the GPU, and the reference: ONNX Runtime in fp32 on the CPU."""
    engines = []
    for device, name in ((Device.CUDA, EngineName.PYTORCH), (Device.CPU, EngineName.ONNX_RUNTIME)):
        os.environ[DEVICE_VARIABLE] = device
        engines.append(open_engine(load_model(model_name), name))
    return engines


def _time_calls(name: str, gpu_call, cpu_call) -> BenchmarkResult:
    measure_median_seconds(gpu_call, cpu_call, repeats=1)
    gpu_s, cpu_s = measure_median_seconds(gpu_call, cpu_call)
    return BenchmarkResult(name, 1e3 * gpu_s, "ms", f"{os.cpu_count()} CPU cores", 1e3 * cpu_s)


def _compare_pet() -> Iterator[BenchmarkResult]:
    patient, engines = simulate_patient(1, lesions=8), _open_engines(BUNDLED_PET_MODEL)
    on_gpu, on_cpu = (denoise_pet(patient.standard, engine).voxels_zyx for engine in engines)
    changes = [abs(on_gpu[mask].max() / on_cpu[mask].max() - 1) for mask in patient.lesion_masks]
    yield BenchmarkResult(
        "PET in fp16: largest change of an SUVmax", 100 * max(changes), "%", at_most=0.5
    )
    image = np.tile(patient.standard.voxels_zyx, (3, 4, 3))[None, :400, :200, :200].copy()
    yield _time_calls("PET, 200×200×400", *(partial(engine.denoise, image) for engine in engines))


def _compare_rendering() -> Iterator[BenchmarkResult]:
    volume = build_ct_phantom()
    scene = build_default_scene(volume)
    tracers = [Tracer(volume, device=device) for device in (Device.CUDA, Device.CPU)]
    on_gpu, on_cpu = (each.render(scene, (256, 256), spp=64).to_picture() for each in tracers)
    difference = np.abs(on_gpu.astype(float) - on_cpu).mean()
    yield BenchmarkResult(
        "Path tracer at 64 SPP: mean difference", difference, "grey levels", at_most=1
    )
    for spp in (1, 10):
        calls = (partial(each.render, scene, FULL_HD, spp=spp) for each in tracers)
        yield _time_calls(f"Path tracer, 1920×1080 at {spp} SPP", *calls)
    frame = tracers[0].render(scene, FULL_HD, spp=1)
    for name in list_models(Modality.RENDER):
        calls = [partial(RenderModelDenoiser(each).denoise, frame) for each in _open_engines(name)]
        difference = np.abs(calls[0]().image.astype(float) - calls[1]().image).mean()
        yield BenchmarkResult(
            f"{name} in fp16: mean difference", difference, "grey levels", at_most=0.5
        )
        yield _time_calls(f"{name} with the tone map, 1920×1080", *calls)
