from pathlib import Path
from typing import Annotated, Literal

import typer

from inference.errors import InputError
from readroom.terminal import JsonFlag, print_json, show_progress_bar

app = typer.Typer()
EngineOption = Annotated[
    Literal["onnxruntime", "pytorch"],
    typer.Option(
        help="The engine that runs a model. PyTorch runs only models that Readroom trained, in "
        "reduced precision."
    ),
]


@app.command()
def denoise(
    source: Annotated[
        Path, typer.Argument(help="The input is PET as DICOM, a volume file in SUV, or a render.")
    ],
    out: Annotated[
        Path,
        typer.Argument(
            help="The output ends in .nii.gz, .nii, .nrrd or .mha for PET, and in .png or .jpg "
            "for a render."
        ),
    ],
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="Use default, a denoiser's name such as gaussian, or an ONNX file.",
        ),
    ] = "default",
    engine: EngineOption = "onnxruntime",
    fwhm: Annotated[
        float | None,
        typer.Option(help="Set the width of --model gaussian, in mm. Default: 6."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Denoise a PET volume, or a render: a .png, or an .npz from `readroom render`."""
    from inference.denoising.registry import GAUSSIAN, open_pet_denoiser
    from studies.scenes.files import denoise_render_file, is_render_file

    if not out.parent.is_dir():
        raise InputError(f"The output directory '{out.parent}' does not exist.")
    if out.resolve() == source.resolve():
        raise InputError(f"The output '{out}' would overwrite the input. Give it another name.")
    if fwhm is not None and model.lower() != GAUSSIAN:
        raise InputError(f"--fwhm is the width of --model gaussian, but --model is {model!r}.")
    if is_render_file(source):
        summary = denoise_render_file(source, out, model, engine)
    else:
        from studies.experiments.files import denoise_pet_file

        denoiser = open_pet_denoiser(model, engine, **({} if fwhm is None else {"fwhm_mm": fwhm}))
        with show_progress_bar("Denoising") as report_progress:
            denoise_pet_file(source, out, denoiser, report_progress)
        if denoiser.provenance.get("trained_on_simulation"):
            typer.echo("The model was trained on simulated scans. For research only.", err=True)
        summary = denoiser.get_summary()
    if json:
        print_json(summary)
    else:
        typer.echo(f"Wrote {out}, with {summary['model']}.", err=True)
