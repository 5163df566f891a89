from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from inference.errors import InputError
from readroom.terminal import show_progress_bar

app = typer.Typer()


@app.command()
def train(
    config: Annotated[
        Path, typer.Argument(help="The run is described by this TOML file; see docs/training.md.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="Write the model, tables and checkpoints to this directory. "
            "The default is CONFIG's name without its suffix."
        ),
    ] = None,
    count_levels: Annotated[
        bool,
        typer.Option(
            "--count-levels",
            help="Print the count levels that match the clinical scans' noise, and do not train.",
        ),
    ] = False,
) -> None:
    """Train, validate and export a denoiser. Repeat the command to resume an interrupted run."""
    from inference.denoising.engines import require_pytorch
    from studies.training_runs.progress import ProgressDisplay
    from training.config import read_toml, validate_config

    values = read_toml(config)
    kind = values["kind"] = str(values.get("kind", "pet")).strip().lower()
    if kind not in ("pet", "render"):
        raise InputError(f'kind: choose "pet" or "render", not "{kind}".')
    output_directory = out or Path(config.stem)
    display = ProgressDisplay(show_progress_bar, partial(typer.echo, err=True))
    if kind == "render":
        from studies.training_runs.render_from_files import run_render_study
        from training.render.config import RenderTrainingConfig

        render_config = validate_config(RenderTrainingConfig, values, config.parent)
        run_render_study(render_config, output_directory, display)
        return
    require_pytorch("Training")
    from studies.reports.text import render_text
    from studies.training_runs.pet_from_files import match_clinical_noise, run_pet_study
    from training.pet.config import PetTrainingConfig

    pet_config = validate_config(PetTrainingConfig, values, config.parent)
    if count_levels:
        typer.echo(render_text(match_clinical_noise(pet_config, display)))
    elif sections := run_pet_study(pet_config, output_directory, display):
        typer.echo(render_text(sections))
        display.log_message(f"Wrote model.onnx and report.html in {output_directory}.")
