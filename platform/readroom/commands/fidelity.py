from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from inference.errors import InputError
from readroom.terminal import JsonFlag, print_json, show_progress_bar

app = typer.Typer()


@app.command("fidelity")
def check_fidelity(
    scan: Annotated[
        Path, typer.Argument(help="The PET scan, as DICOM or as a volume file in SUV.")
    ],
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="The denoiser to check: default, gaussian, a bundled name or an ONNX file.",
        ),
    ] = "default",
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write the full report to this file.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Check whether a PET denoiser erases lesions or makes false ones in a scan."""
    from inference.denoising.registry import open_pet_denoiser
    from inference.lesions.assessment import FidelityScan, assess_denoiser
    from inference.lesions.settings import LesionSettings
    from studies.fidelity.report.sections import build_sections, render_report
    from studies.training_runs.pet_files import load_pet

    if report and (report.suffix.lower() not in (".html", ".htm") or report.is_dir()):
        raise InputError(f"--report must name an .html file, not '{report}'.")
    if report and not report.parent.is_dir():
        raise InputError(f"The directory '{report.parent}' of --report does not exist.")
    denoiser = open_pet_denoiser(model)
    provenance = {**denoiser.provenance, "version": version("readroom")}
    # A path can contain a patient's name, so the results do not repeat it.
    scans = [FidelityScan("Scan 1", "Subject 1", load_pet(scan))]
    with show_progress_bar("Checking") as report_progress:
        assessment, gallery = assess_denoiser(
            scans,
            1,
            (denoiser.label, lambda volume: denoiser.denoise(volume).image),
            LesionSettings(),
            report_progress=report_progress,
        )
    sections = build_sections(assessment, provenance)
    findings = sections[0]
    if json:
        results = assessment.model_dump(mode="json")
        print_json({"findings": findings.headlines, **results, "provenance": provenance})
    else:
        typer.echo("\n\n".join(map(str, [*findings.headlines, *findings.parts])))
    if report:
        page = render_report(f"Fidelity of {denoiser.label}", sections, gallery.items)
        report.write_text(page, encoding="utf-8")
        typer.echo(f"Wrote {report}.", err=True)
