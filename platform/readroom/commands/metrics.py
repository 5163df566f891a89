from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inference.errors import InputError
from readroom.terminal import JsonFlag, print_json

if TYPE_CHECKING:
    from inference.metrics.similarity import ImagePair

app = typer.Typer()
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")


@app.command()
def metrics(
    test: Annotated[
        Path,
        typer.Argument(help="The picture, volume file, DICOM directory or archive to measure."),
    ],
    reference: Annotated[
        Path, typer.Argument(help="The reference, which must be of the same kind and size as TEST.")
    ],
    json: JsonFlag = False,
) -> None:
    """Measure NRMSE, PSNR and SSIM against a reference, and FLIP for pictures."""
    from inference.metrics.registry import MetricScope, compute_metrics

    is_still, is_reference_still = (
        path.suffix.lower() in IMAGE_SUFFIXES for path in (test, reference)
    )
    if is_still != is_reference_still:
        raise InputError("One is a picture and one a volume, so they cannot be compared.")
    if is_still:
        values = compute_metrics(_load_still_pair(test, reference), MetricScope.STILL)
    else:
        values = compute_metrics(_load_volume_pair(test, reference), MetricScope.VOLUME)
    extent = "over the whole picture" if is_still else "inside the body"
    if json:
        fields = {metric.field_name: value for metric, value in values.items()}
        print_json({**fields, "measured": extent})
        return
    typer.echo(f"Measured {extent}.")
    for metric, value in values.items():
        text = "not defined" if value is None else f"{value:.5g}"
        typer.echo(f"{metric.key_with_unit:<10} {text}")


def _load_still_pair(*paths: Path) -> "ImagePair":
    from inference.metrics.similarity import ImagePair
    from studies.datasets.media_files import read_still

    return ImagePair.from_stills(*(read_still(path) / 255 for path in paths))


def _load_volume_pair(*paths: Path) -> "ImagePair":
    from dataclasses import replace

    from inference.metrics.similarity import ImagePair
    from inference.volumes.sources import load_volume
    from inference.volumes.volume import Units

    volumes = [load_volume(path) for path in paths]
    # A volume file stores no units, so it takes those of the other input if that is DICOM.
    known_units = next((v.units for v in volumes if v.units != Units.ARBITRARY), Units.ARBITRARY)
    return ImagePair.from_volumes(
        *(replace(v, units=known_units) if v.units == Units.ARBITRARY else v for v in volumes)
    )
