from pathlib import Path
from typing import Annotated, Literal

import typer

from inference.errors import InputError
from readroom.terminal import print_json

app = typer.Typer()


@app.command()
def card(
    model: Annotated[
        str, typer.Argument(help="The model is a bundled model's name or an ONNX file.")
    ],
    out: Annotated[
        Path | None, typer.Argument(help="Write the model with its new card to this file.")
    ] = None,
    units: Annotated[
        Literal["SUVbw", "arbitrary"], typer.Option(help="State the units of the model's input.")
    ] = "SUVbw",
    spacing: Annotated[
        tuple[float, float, float] | None,
        typer.Option(help="State the x, y and z of the model's voxel, in mm."),
    ] = None,
    render: Annotated[
        bool,
        typer.Option(
            "--render", help="State that the model denoises sRGB pictures in 0..1, not PET."
        ),
    ] = False,
) -> None:
    """Print a model's card, or check your own model and give it one."""
    from inference.denoising.model import build_pet_card, load_model, read_model_file
    from inference.denoising.model_import import build_picture_card, import_model
    from inference.volumes.volume import Units

    if out is None:
        loaded_model = load_model(model)
    else:
        if out.exists():
            raise InputError(f"The output '{out}' exists already. Give it another name.")
        name = Path(model).stem
        new_card = (
            build_picture_card(name) if render else build_pet_card(name, Units(units), spacing)
        )
        loaded_model = import_model(read_model_file(Path(model)), new_card)
        out.write_bytes(loaded_model.data)
    print_json(loaded_model.card.model_dump(mode="json") | {"sha256": loaded_model.sha256})
