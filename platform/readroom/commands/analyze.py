import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from inference.errors import InputError
from readroom.terminal import JsonFlag, print_json, show_progress_bar

app = typer.Typer()


def _print_schema(is_requested: bool) -> None:
    if is_requested:
        from studies.analysis.services import Analysis

        print_json(Analysis.model_json_schema(mode="serialization"))
        raise typer.Exit


@app.command()
def analyze(
    file: Annotated[
        Path,
        typer.Argument(help="The CSV or XLSX table of scores, choices, measurements or marks."),
    ],
    truth: Annotated[
        Path | None,
        typer.Option(help="Read the truth of each case, and its lesions, from this table."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            help="Compare the other arms with this one. The default is in the table's "
            "baseline_arm column. Without either, non-inferiority is not tested."
        ),
    ] = None,
    scale: Annotated[
        str | None, typer.Option(help="Set the lowest and the highest score, such as 1-5.")
    ] = None,
    margin: Annotated[
        float, typer.Option(help="Measurements are equivalent at ratios from 1/margin to margin.")
    ] = 1.05,
    auc_margin: Annotated[
        float, typer.Option(help="An arm is non-inferior if a loss of this much AUC is ruled out.")
    ] = 0.05,
    zeros: Annotated[
        Literal["wilcoxon", "pratt"],
        typer.Option(help="Drop zero differences before ranking (wilcoxon) or after it (pratt)."),
    ] = "wilcoxon",
    effect: Annotated[
        float | None, typer.Option(help="Plan the next study to detect this true difference.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Write a self-contained HTML report to this path.")
    ] = None,
    json: JsonFlag = False,
    schema: Annotated[
        bool,
        typer.Option(
            "--schema", callback=_print_schema, is_eager=True, help="Print the JSON schema."
        ),
    ] = False,
) -> None:
    """Analyse a table from a reader study. Its layout is recognised by its columns."""
    from pydantic import ValidationError

    from studies.analysis.services import analyse_table
    from studies.reports.html import render_document
    from studies.reports.sections import build_analysis_sections
    from studies.reports.text import render_text
    from studies.statistics.base import AnalysisOptions
    from studies.tables.sheets import read_file

    try:
        options = AnalysisOptions(
            reference=reference,
            scale=_parse_scale(scale) if scale else None,
            margin=margin,
            auc_margin=auc_margin,
            zeros=zeros,
            effect=effect,
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg']}.") from None
    if report and report.resolve() in [path.resolve() for path in (file, truth) if path]:
        raise InputError(f"--report “{report}” would overwrite an input table. Give another path.")
    with show_progress_bar("Analysing"):
        analysis = analyse_table(read_file(file), options, read_file(truth) if truth else None)
    if report:
        subtitle = f"Readroom {analysis.readroom_version}. For research, not for diagnosis."
        page = render_document(
            f"Analysis of {file.name}", subtitle, build_analysis_sections(analysis)
        )
        report.write_text(page, encoding="utf-8")
    if json:
        print_json(analysis.model_dump(mode="json"))
    else:
        typer.echo(render_text(build_analysis_sections(analysis)))


def _parse_scale(text: str) -> tuple[int, int]:
    ends = re.fullmatch(r"\s*([+-]?\d{1,6})\s*(?:-|–|\.\.|:|to)\s*([+-]?\d{1,6})\s*", text)
    if not ends or int(ends[1]) >= int(ends[2]):
        raise InputError(f"--scale is the lowest and the highest score, such as 1-5, not “{text}”.")
    return int(ends[1]), int(ends[2])
