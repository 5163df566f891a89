import re
from pathlib import Path
from typing import Annotated

import typer

from inference.errors import InputError
from readroom.commands.denoise import EngineOption
from readroom.terminal import show_progress_bar

app = typer.Typer()


@app.command()
def render(
    volume: Annotated[
        Path, typer.Argument(help="The input is a volume file, a DICOM directory or an archive.")
    ],
    out: Annotated[
        Path, typer.Argument(help="The output is a .png, or an .npz of the frame with its buffers.")
    ],
    preset: Annotated[
        str | None,
        typer.Option(
            help="Use the preset bone, vessels, soft-tissue, muscle, metal or mr. Default: bone "
            "for CT, and otherwise mr."
        ),
    ] = None,
    scene: Annotated[
        Path | None, typer.Option(help="Read the scene from this JSON file, instead of a preset.")
    ] = None,
    azimuth: Annotated[
        float | None, typer.Option(help="Place the camera this many degrees to the patient's left.")
    ] = None,
    elevation: Annotated[
        float | None, typer.Option(help="Place the camera this many degrees towards the head.")
    ] = None,
    spp: Annotated[
        int | None,
        typer.Option(
            help="Take this many samples per pixel. Default: 64, or 2000 with --converge."
        ),
    ] = None,
    converge: Annotated[
        bool,
        typer.Option("--converge", help="Sample until the stopping rule holds, or up to --spp."),
    ] = False,
    size: Annotated[
        str, typer.Option(metavar="WxH", help="Set the width and height, in pixels.")
    ] = "512x512",
    seed: Annotated[int, typer.Option(help="Seed the random samples with this number.")] = 0,
    denoise: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="Denoise with default, a name such as gaussian or oidn, or an ONNX file.",
        ),
    ] = None,
    engine: EngineOption = "onnxruntime",
) -> None:
    """Path-trace a CT or MR volume."""
    from studies.scenes.files import RenderSettings, render_volume_file

    width, height = _parse_size(size)
    settings = RenderSettings(
        size=(width, height),
        preset=preset,
        scene_path=scene,
        azimuth_deg=azimuth,
        elevation_deg=elevation,
        spp=spp,
        converge=converge,
        seed=seed,
        denoiser_name=denoise,
        engine_name=engine,
    )
    with show_progress_bar("Rendering") as report_progress:
        frame = render_volume_file(volume, out, settings, report_progress)
    typer.echo(f"Wrote {out}: {width}×{height} at {frame.spp} SPP.", err=True)


def _parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×*,]\s*(\d{1,9})\s*)?", text)):
        raise InputError(f"--size must be a width and a height, such as 1280x720, not {text!r}.")
    return int(match[1]), int(match[2] or match[1])
