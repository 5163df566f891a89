"""Rendering and denoising from file to file, for the commands. It imports no Django."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from inference.denoising import registry
from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.rendering.frame import RenderedFrame, Size, check_size
from inference.rendering.framing import fit_camera
from inference.rendering.presets import build_default_scene
from inference.rendering.scene import Scene
from inference.volumes.volume import Volume

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
FRAME_SUFFIX = ".npz"
DEFAULT_SPP = 64


@dataclass(frozen=True)
class RenderSettings:
    """The options of `readroom render`. None stands for an option's default."""

    size: Size
    preset: str | None = None
    scene_path: Path | None = None
    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    spp: int | None = None
    """The number of samples per pixel or, with `converge`, their maximum."""
    converge: bool = False
    seed: int = 0
    denoiser_name: str | None = None
    engine_name: str = registry.DEFAULT_ENGINE


def render_volume_file(
    source: Path, output: Path, settings: RenderSettings, report_progress: ProgressCallback
) -> RenderedFrame:
    """Render the volume `source`, write a picture or an .npz to `output`, and return the frame."""
    from inference.rendering.tracer import DEFAULT_MAX_SPP, Tracer
    from inference.volumes.sources import load_volume

    saves_frame = output.suffix.lower() == FRAME_SUFFIX
    _check_settings(settings, output, saves_frame=saves_frame)
    scene = Scene.read(settings.scene_path) if settings.scene_path else None
    denoiser = registry.open_render_denoiser(
        settings.denoiser_name or registry.NONE, settings.engine_name
    )
    volume = load_volume(source)
    tracer = Tracer(volume)
    scene = _aim_camera(scene or build_default_scene(volume, settings.preset), volume, settings)
    common: dict[str, Any] = {"seed": settings.seed, "report_progress": report_progress}
    if settings.converge:
        max_spp = DEFAULT_MAX_SPP if settings.spp is None else settings.spp
        frame = tracer.render_converged(scene, settings.size, max_spp=max_spp, **common)
    else:
        spp = DEFAULT_SPP if settings.spp is None else settings.spp
        shading = denoiser.needs_shading or saves_frame
        frame = tracer.render(scene, settings.size, spp=spp, shading=shading, **common)
    if saves_frame:
        with output.open("wb") as file:  # NumPy would append .npz to a path that ends in .NPZ
            frame.save(file)
    else:
        Image.fromarray(denoiser.denoise(frame).image).save(output)
    return frame


def _check_settings(settings: RenderSettings, output: Path, *, saves_frame: bool) -> None:
    check_size(settings.size)
    if not (saves_frame or output.suffix.lower() in PICTURE_SUFFIXES):
        suffixes = ", ".join(PICTURE_SUFFIXES)
        raise InputError(f"The output name '{output.name}' must end in {suffixes} or .npz.")
    if not output.parent.is_dir():
        raise InputError(f"The output directory '{output.parent}' does not exist.")
    if settings.scene_path and settings.preset:
        raise InputError(
            "Give --scene or --preset, not both: a scene has its own transfer function."
        )
    if settings.denoiser_name and saves_frame:
        raise InputError("An .npz holds the frame before denoising. For --denoise, write a .png.")


def _aim_camera(scene: Scene, volume: Volume, settings: RenderSettings) -> Scene:
    """Return `scene` at the angles of `settings`. A preset's camera is fitted to `volume` again."""
    angles = {"azimuth_deg": settings.azimuth_deg, "elevation_deg": settings.elevation_deg}
    changes = {name: degrees for name, degrees in angles.items() if degrees is not None}
    if not changes:
        return scene
    scene = scene.copy_with(camera=scene.camera.copy_with(**changes))
    return scene if settings.scene_path else fit_camera(scene, volume)


def is_render_file(path: Path) -> bool:
    """Return whether the suffix of `path` is that of a picture or a frame."""
    return path.suffix.lower() in (*PICTURE_SUFFIXES, FRAME_SUFFIX)


def denoise_render_file(
    source: Path, output: Path, name_or_path: str, engine_name: str
) -> Mapping[str, Any]:
    """Denoise the picture or frame `source` into `output`, and return the denoiser's summary."""
    from inference.denoising.render import RenderModelDenoiser
    from studies.datasets.media_files import read_still

    if output.suffix.lower() not in PICTURE_SUFFIXES:
        suffixes = ", ".join(PICTURE_SUFFIXES)
        raise InputError(f"The output name '{output.name}' of a render must end in {suffixes}.")
    is_frame = source.suffix.lower() == FRAME_SUFFIX
    if not is_frame and name_or_path.lower() == "default":
        name_or_path = registry.BUNDLED_PICTURE_MODEL
    denoiser = registry.open_render_denoiser(name_or_path, engine_name)
    if is_frame:
        picture = denoiser.denoise(RenderedFrame.load(source)).image
    elif isinstance(denoiser, RenderModelDenoiser):
        source.stat()  # `read_still` would report a missing file as damaged
        picture = denoiser.denoise_picture(read_still(source))
    else:
        raise InputError(
            f"The {name_or_path} filter works on linear radiance, which a plain picture lacks. "
            "Give it a frame from `readroom render VOLUME OUT.npz`."
        )
    Image.fromarray(picture).save(output)
    return denoiser.get_summary()
