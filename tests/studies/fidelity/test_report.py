import json
import re

from django.urls import reverse
from playwright.sync_api import expect

from inference.volumes.files import write_volume
from tests.support.browser import assert_accessible, sign_in
from tests.support.commands import run_readroom
from tests.support.fidelity import make_cylinder
from tests.support.requirements import REPOSITORY_ROOT


def test_check_stored_without_peaks_opens_and_says_so(cast, check, client_of):
    stored = check.assessment
    del stored["free_response"], stored["peak_limit_exceeded"]
    for row in (*stored["scans"], *stored["outcomes"], *stored["gallery"]):
        for key in ("texture", "noise_source", "uniform_tissue_ml", "sensitivity", "window_suv"):
            row.pop(key, None)
    check.save()
    client = client_of(cast.coordinator)
    page = client.get(check.get_absolute_url()).text
    assert "were not counted: this check was made by an earlier version" in page
    assert re.search(r"window=0,\d", page)
    assert (
        "Faded lesions are ranked" in client.get(reverse("fidelity:report", args=[check.pk])).text
    )


def test_worst_case_opens_in_its_window(live_server, cast, check, page):
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(live_server.url + check.get_absolute_url())
    assert_accessible(page)
    page.get_by_role("link", name="Open in the viewer").first.click()
    button = page.get_by_role("button", name=re.compile(r"SUV 0 to"))
    expect(button).to_be_visible()
    shown_suv = float(re.search(r"to ([\d.]+)", button.inner_text())[1])
    expected_suv = check.assessment["gallery"][0]["window_suv"][1]
    assert abs(shown_suv - expected_suv) < 0.06 < abs(expected_suv - 5)


def test_command_checks_a_model_file_without_a_site(tmp_path):
    write_volume(make_cylinder(slice_count=16), scan_path := tmp_path / "Jane Doe.nii.gz")
    report_path, home = tmp_path / "report.html", tmp_path / "home"
    model_path = REPOSITORY_ROOT / "inference/denoising/models/pet-vhc.onnx"
    options = "--model", model_path, "--json", "--report", report_path
    output = run_readroom("fidelity", scan_path, *options, READROOM_HOME=home).stdout
    results, report = json.loads(output), report_path.read_text()
    assert len(results["outcomes"]) == 36
    assert isinstance(results["peak_limit_exceeded"], bool)
    assert results["provenance"]["model_sha256"] in report
    assert all(text in report for text in ("Free-response curve", "Noise power spectrum"))
    assert "Jane" not in output + report
    assert not list(home.glob("*.sqlite3"))


def test_command_refuses_a_report_path_that_is_not_html(tmp_path):
    scan_path = tmp_path / "scan.nii.gz"
    result = run_readroom("fidelity", scan_path, "--report", scan_path, check=False)
    assert result.returncode == 1
    assert "--report must name an .html file" in result.stderr
