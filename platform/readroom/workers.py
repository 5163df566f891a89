"""Starts a worker on its queues and its device."""

import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack

from filelock import FileLock, Timeout

from inference import device
from inference.errors import InputError
from inference.memory import enable_memory_reuse, release_freed_memory
from readroom.celery import app
from readroom.scratch import get_system_temp_directory, remove_orphaned_scratch
from studies.core.jobs.execution import format_job_error
from studies.core.jobs.recovery import periodic_cleanup
from studies.core.jobs.worker import run_worker
from studies.core.models import Queue, Worker


def start_worker(queues: Sequence[str], gpu: int | None) -> None:
    """Run a worker for `queues` (default: all that it can serve), on GPU `gpu` or the CPU."""
    allowed_queues = Queue.values if gpu is None else [Queue.COMPUTE.value, Queue.TRAINING.value]
    if unknown := set(queues) - set(allowed_queues):
        raise InputError(
            f"This worker has no queue {min(unknown)!r}: use {', '.join(allowed_queues)}."
        )
    name = f"{socket.gethostname()}:{os.getpid()}"
    worker = Worker(name=name, queues=[*queues] or allowed_queues, gpu=gpu)
    enable_memory_reuse()
    periodic_cleanup.connect(lambda **_: release_freed_memory(), weak=False)
    periodic_cleanup.connect(remove_orphaned_scratch)
    with ExitStack() as resources:
        if gpu is not None:
            _claim_gpu(gpu, resources)
        if gpu is not None or Queue.COMPUTE in worker.queues:
            try:
                worker.engine = _probe_engine()
            except (InputError, MemoryError) as error:
                worker.problem = format_job_error(error)
        run_worker(app, worker)


def check_local_workers() -> str:
    """Return a line that counts the working workers on this host, or raise `InputError`."""
    local_workers = Worker.filter_alive().filter(name__startswith=f"{socket.gethostname()}:")
    if not (working_count := local_workers.filter(problem="").count()):
        causes = " ".join(worker.problem for worker in local_workers)
        raise InputError(f"No worker is taking jobs on this machine. {causes}".strip())
    return f"Workers taking jobs on this machine: {working_count}"


def _claim_gpu(gpu_index: int, resources: ExitStack) -> None:
    try:
        resources.enter_context(
            FileLock(get_system_temp_directory() / f"readroom-gpu-{gpu_index}", 0)
        )
    except Timeout:
        raise InputError(f"Another worker on this machine already uses GPU {gpu_index}.") from None
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # as nvidia-smi numbers them
    os.environ["CUDA_VISIBLE_DEVICES"] = str(gpu_index)
    os.environ[device.DEVICE_VARIABLE] = device.Device.CUDA


def _probe_engine() -> dict[str, str]:
    """Run the bundled model, and return the engine's provenance.

    ONNX Runtime lists CUDA even where it cannot load it, so only a real run is a valid check.
    """
    import numpy as np

    from inference.denoising.engines import open_engine
    from inference.denoising.model import load_model
    from inference.denoising.registry import BUNDLED_PET_MODEL

    engine = open_engine(load_model(BUNDLED_PET_MODEL))
    engine.denoise(np.ones((1, 8, 8, 8), np.float32))
    return engine.provenance
