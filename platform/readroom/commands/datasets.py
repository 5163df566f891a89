"""`readroom import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inference.errors import InputError
from readroom.terminal import JsonFlag, print_json, show_progress_bar

if TYPE_CHECKING:
    from studies.core.models import Project

app = typer.Typer()
UNITS = {"suv": "SUVbw", "suvbw": "SUVbw", "hu": "HU", "other": "arbitrary"}


@app.command("import")
def import_files(
    source: Annotated[
        Path, typer.Argument(metavar="SRC", help="The file, directory or archive to import.")
    ],
    dataset: Annotated[
        str, typer.Option(help="The name of the dataset, which is created if it does not exist.")
    ],
    project: Annotated[
        str,
        typer.Option(help="The name or id of the project. It is required if there are several."),
    ] = "",
    arm: Annotated[
        str,
        typer.Option(
            help="The arm that the images join. The default is the dataset's baseline arm."
        ),
    ] = "",
    arm_folders: Annotated[
        bool,
        typer.Option("--arm-folders", help="Import each subdirectory of SRC as a separate arm."),
    ] = False,
    keep_names: Annotated[
        bool,
        typer.Option(
            "--keep-names", help="Use file names as case labels. They must not identify patients."
        ),
    ] = False,
    units: Annotated[
        str,
        typer.Option(
            help="The units of volume files: suv, hu or other. By default they are inferred."
        ),
    ] = "",
    frame: Annotated[
        int | None,
        typer.Option(
            min=1, help="The frame of a dynamic series to use, from 1. The default is the last."
        ),
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show how files match cases, and store nothing.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Import scans, masks, stills or videos into a dataset. It is safe to repeat."""
    from readroom.bootstrap import setup_django

    if units and units.lower() not in UNITS:
        raise InputError(f"--units takes suv, hu or other, not '{units}'.")
    if not source.exists():
        raise InputError(f"Source path '{source}' does not exist.")
    setup_django()
    from studies.datasets.importing.execution import import_path, preview_path
    from studies.datasets.importing.options import ImportOptions, ImportStatus, summarize_outcomes
    from studies.datasets.services import open_dataset

    options = ImportOptions.model_validate(
        {
            "arm": arm,
            "arm_folders": arm_folders,
            "keep_names": keep_names,
            "file_units": UNITS.get(units.lower()),
            "time_frame": frame,
        }
    )
    with (
        open_dataset(_find_project(project), dataset) as target,
        show_progress_bar("Importing") as report_progress,
    ):
        if preview:
            match_table = preview_path(target, source, options, report_progress)
        else:
            outcomes = [
                vars(outcome)
                for outcome in import_path(target, source, None, options, report_progress)
            ]
    if preview:
        print_json(match_table) if as_json else _print_preview(match_table)
        return
    if as_json:
        print_json({"dataset": str(target.pk), "outcomes": outcomes})
    else:
        for outcome in outcomes:
            parts = (
                outcome["title"],
                outcome["path"] and f"[{outcome['path']}]",
                outcome["case"] and f"→ {outcome['case']}",
            )
            typer.echo(f"{outcome['status']}: {' '.join(filter(None, parts))}. {outcome['detail']}")
        typer.echo(f"{target}: {summarize_outcomes(outcomes)}.")
    if all(
        outcome["status"] in (ImportStatus.UNUSABLE, ImportStatus.IGNORED) for outcome in outcomes
    ):
        raise InputError("Nothing could be imported.")


def _find_project(name_or_id: str) -> "Project":
    from studies.core.models import Project

    projects = list(Project.objects.all())
    matches = [p for p in projects if name_or_id.casefold() in ("", p.name.casefold(), str(p.pk))]
    if len(matches) == 1:
        return matches[0]
    if not projects:
        raise InputError("There is no project yet. Run `readroom serve` and make one in the pages.")
    choices = ", ".join(f"{project} ({project.pk})" for project in matches or projects)
    raise InputError(f"Name one project with --project: {choices}.")


def _print_preview(match_table: dict[str, Any]) -> None:
    for row in match_table["cases"]:
        typer.echo(f"{row['case']}{' (new)' * row['new']}")
        for arm, file in zip(match_table["arms"], row["files"], strict=True):
            typer.echo(f"  {arm}: {file['name'] if file else 'no file'}")
    for problem in match_table["problems"]:
        typer.echo(f"Unusable: {problem}")
