"""`readroom inspect` and `readroom convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from inference.errors import InputError
from readroom.terminal import JsonFlag, print_json, show_progress_bar

app = typer.Typer()
Source = Annotated[
    Path, typer.Argument(metavar="SRC", help="The file, directory or archive to read.")
]


@app.command()
def inspect(source: Source, as_json: JsonFlag = False) -> None:
    """List the series in a file, folder or archive, and why any is unusable."""
    from inference.volumes.inspection import inspect_source

    with show_progress_bar("Reading") as report_progress:
        inspection = inspect_source(source, report_progress)
    if not inspection["series"]:
        causes = [entry["cause"] for entry in inspection["ignored"][:1]]
        raise InputError(" ".join(["No DICOM series or volume file was found.", *causes]))
    if as_json:
        print_json(inspection)
        return
    lines = [line for row in inspection["series"] for line in _format_row(row)]
    lines += [f"Ignored {entry['file']}: {entry['cause']}" for entry in inspection["ignored"][:20]]
    if len(inspection["ignored"]) > 20:
        lines.append(f"Ignored {len(inspection['ignored']) - 20} more files.")
    for line in lines:  # descriptions come from the files, and may contain escape sequences
        typer.echo("".join(char if char.isprintable() else "?" for char in line))


def _format_row(row: dict[str, Any]) -> list[str]:
    parts = [row["modality"], f"“{row['description']}”" if row["description"] else ""]
    if row["patient"]:
        parts += [f"patient {row['patient']}", f"{row['files']} file{'s' * (row['files'] != 1)}"]
    if row["shape"]:
        spacing = "×".join(f"{mm:.4g}" for mm in row["spacing_mm"])
        parts += [f"{'×'.join(map(str, row['shape']))} voxels of {spacing} mm", row["units"]]
    remarks = [
        row["problem"] and f"Unusable: {row['problem']}",
        row["suv_problem"],
        row["held"] and f"Held at import: {row['held']}",
        *row["notes"],
    ]
    title = f"{row['number']}. {', '.join(filter(None, parts))}"
    return [title, *(f"   {remark}" for remark in remarks if remark)]


@app.command()
def convert(
    source: Source,
    output: Annotated[
        Path,
        typer.Argument(
            metavar="OUT", help="The file to write. It must end in .nii.gz, .nii, .nrrd or .mha."
        ),
    ],
    series: Annotated[
        int | None, typer.Option(help="The series to convert, by its number in `readroom inspect`.")
    ] = None,
    frame: Annotated[
        int | None, typer.Option(help="The frame of a dynamic series to convert, from 1.")
    ] = None,
    weight_kg: Annotated[
        float | None, typer.Option(help="Use this patient weight instead of the recorded one.")
    ] = None,
    dose_mbq: Annotated[
        float | None, typer.Option(help="Use this injected dose instead of the recorded one.")
    ] = None,
    uptake_min: Annotated[
        float | None,
        typer.Option(help="Use this time from injection to scan instead of the recorded one."),
    ] = None,
    own_units: Annotated[
        bool, typer.Option("--own-units", help="Write a PET in its stored units if it has no SUV.")
    ] = False,
) -> None:
    """Convert the only volume in SRC to a volume file. PET is written in SUVbw."""
    from inference.volumes.files import check_output_name, write_volume
    from inference.volumes.sources import load_scan
    from inference.volumes.suv.facts import parse_correction

    check_output_name(output)
    correction = parse_correction(
        {"weight_kg": weight_kg, "dose_mbq": dose_mbq, "uptake_min": uptake_min}
    )
    with show_progress_bar("Reading") as report_progress:
        scan = load_scan(
            source,
            series_number=series,
            time_frame=frame,
            correction=correction,
            report_progress=report_progress,
        )
    if scan.suv_problem and not own_units:
        raise InputError(f"{scan.suv_problem} `--own-units` writes it as it is.")
    write_volume(scan.volume, output)
    shape = "×".join(map(str, scan.volume.voxels_zyx.shape[::-1]))
    typer.echo("\n".join([f"Wrote {output}: {shape} voxels, {scan.volume.units}.", *scan.notes]))
