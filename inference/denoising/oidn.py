"""Intel's pretrained Open Image Denoise, at high quality, on linear radiance."""

from functools import cache
from importlib.metadata import version
from typing import Any

import mitsuba_oidn
import numpy as np

from inference.denoising.base import DenoisedImage, Picture, RenderDenoiser
from inference.denoising.tiling import ProgressCallback
from inference.device import Device, get_requested_device
from inference.rendering.frame import RenderedFrame
from inference.rendering.tone import apply_tone_map, to_8bit

DEVICE_TYPES = {
    Device.AUTO: mitsuba_oidn.DeviceType.Default,
    Device.CPU: mitsuba_oidn.DeviceType.CPU,
    Device.CUDA: mitsuba_oidn.DeviceType.CUDA,
}


class OidnDenoiser(RenderDenoiser):
    name, label = "oidn", "OIDN"
    plane_names: tuple[str, ...] = ("colour",)

    def __init__(self) -> None:
        self.provenance = {"model": self.name, "engine": f"mitsuba-oidn {version('mitsuba-oidn')}"}

    def denoise(
        self, frame: RenderedFrame, report_progress: ProgressCallback | None = None
    ) -> DenoisedImage[Picture]:
        planes = (np.ascontiguousarray(frame.get_plane(name)) for name in self.plane_names)
        device = _open_device(get_requested_device())
        radiance = mitsuba_oidn.denoise(*planes, hdr=True, device=device)
        return DenoisedImage(to_8bit(apply_tone_map(radiance)))


class GuidedOidnDenoiser(OidnDenoiser):
    name, label = "oidn-guided", "OIDN guided"
    plane_names = ("colour", "albedo", "normal")


@cache
def _open_device(device: Device) -> Any:
    return mitsuba_oidn.Device(DEVICE_TYPES[device])
