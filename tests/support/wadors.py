"""Cornerstone3D's own DICOMweb loader, on a page that Orthanc serves."""

import subprocess

from tests.support.requirements import REPOSITORY_ROOT, require_program


def build_page(output_directory):
    """Build the page, and return the `run_orthanc` settings that serve it."""
    command = [
        require_program("node"),
        "node_modules/vite/bin/vite.js",
        "build",
        "peer",
        "--outDir",
        output_directory,
    ]
    subprocess.run(command, cwd=REPOSITORY_ROOT / "static", check=True, capture_output=True)
    return {"ServeFolders": {"/peer": str(output_directory)}}


def open_series(page, orthanc_url, dataset):
    """Load and draw the series of `dataset`.

    Returns `maxima` (each slice's highest rescaled value, from the feet), `load_ms` and
    `since_navigation_ms`. A page that is already open is used again.
    """
    if not page.url.startswith(orthanc_url):
        page.goto(f"{orthanc_url}/peer/index.html")
    series = f"studies/{dataset.StudyInstanceUID}/series/{dataset.SeriesInstanceUID}"
    return page.evaluate("(url) => openSeries(url)", f"{orthanc_url}/dicom-web/{series}")
