"""Every form and endpoint that overwrites stored values detects a stale edit."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import get_resolver, resolve

from studies.core.edit_forms import VERSION_INPUT
from studies.datasets.models import DicomServer
from studies.datasets.services import create_dataset
from studies.experiments.denoisers import add_gaussian
from tests.support.crawling import crawl_pages, fill_project
from tests.support.forms import parse_forms
from tests.support.jobs import run_jobs
from tests.support.populated_project import PopulatedProject
from tests.support.remote import make_scans_zip
from tests.support.route_requests import build_path, iter_routes, send_request
from tests.support.site import reserve_port

CONFLICT = "another edit was made after this page was opened"
BUTTON_INPUTS = {"csrfmiddlewaretoken", "protocol_version"}
# Forms that create a row, append to a history or search: a target route and one of its controls.
NON_OVERWRITING_FORMS = {
    ("core:home", "name"),
    ("core:account", "name"),
    ("core:account", "old_password"),  # a stale form has the wrong old password
    ("datasets:add-region", "kind"),
    ("datasets:detail", "find"),
    ("datasets:search", "server"),
    ("design:add-block", "layout"),
    ("design:add-questions", "chosen"),
    ("design:list", "preset"),
    ("design:list", "file"),
    ("design:readers", "pasted"),
    ("design:withdraw", "case"),
    ("experiments:denoise", "denoiser"),
    ("experiments:denoisers", "file"),
    ("experiments:denoisers", "fwhm_mm"),
    ("experiments:denoisers", "simulation-name"),
    ("experiments:new-run", "recipe"),
    ("fidelity:overview", "check-denoiser"),
    ("fidelity:overview", "insert-name"),
    ("results:exclusions", "reader"),
    ("results:planning", "power"),
    ("scenes:comparisons", "filters"),
    ("scenes:denoisers", "file"),
    ("scenes:trainings", "recipes"),
}
NON_OVERWRITING_PUTS = {"api:import-part"}
OVERWRITING_POSTS = {"api:study-amendments", "api:results-truth"}


def add_imported_dataset(cast, client):
    """DICOM PET with a second arm, which has the forms for SUV corrections and measurements."""
    dataset = create_dataset(cast.project, cast.coordinator, "Imported")
    upload = SimpleUploadedFile("scans.zip", make_scans_zip(1))
    client.post(f"/api/datasets/{dataset.pk}/import/", {"file": upload})
    run_jobs()
    denoiser = add_gaussian(cast.project, cast.coordinator, 5)
    body = {"dataset": dataset.pk, "denoiser": denoiser.pk}
    assert client.post("/api/denoisings/", body).status_code == 202
    run_jobs()


def collect_forms(client):
    """Return the route name, path and values of each form that has more than buttons."""
    pages = [client.get(path, follow=True) for path in crawl_pages(client)]
    return [
        (resolve(path).view_name, path, values)
        for page in pages
        for path, values in parse_forms(page)
        if values.keys() - BUTTON_INPUTS
    ]


def test_every_form_detects_a_stale_edit_or_overwrites_nothing(cast, client_of):
    fill_project(cast)
    DicomServer.objects.create(name="PACS", url=f"http://127.0.0.1:{reserve_port()}")
    add_imported_dataset(cast, client := client_of(cast.coordinator))
    faults, checked_routes = set(), set()
    for route, path, values in collect_forms(client):
        if VERSION_INPUT not in values:
            if not any((route, name) in NON_OVERWRITING_FORMS for name in values):
                faults.add(f"{route} has no {VERSION_INPUT}: {sorted(values)}")
            continue
        checked_routes.add(route)
        if CONFLICT in send_request(client, "post", path, data=values)[1]:
            faults.add(f"{route} reports a conflict in a current form")
        stale = values | {VERSION_INPUT: f"{values[VERSION_INPUT][0]}&Since+removed=0"}
        status, text, _ = send_request(client, "post", path, data=stale)
        if status != 200 or CONFLICT not in text:
            faults.add(f"{route} does not explain a conflict: status {status}")
    assert not faults, "\n".join(sorted(faults))
    assert {"design:settings", "design:amend", "datasets:correct", "core:site"} <= checked_routes


def test_every_overwriting_endpoint_checks_if_match(cast, client_of):
    populated, client, statuses = PopulatedProject(cast), client_of(cast.coordinator), {}
    for name, arguments, view in iter_routes(get_resolver().url_patterns):
        methods = {"put", "patch"} | ({"post"} if name in OVERWRITING_POSTS else set())
        for method in methods & set(getattr(view, "actions", ())):
            if name not in NON_OVERWRITING_PUTS:
                path = build_path(populated, name, arguments, view)
                status, _, wrote = send_request(
                    client, method, path, headers={"If-Match": '"stale"'}
                )
                statuses[name] = (status, wrote)
    assert statuses.keys() > OVERWRITING_POSTS
    assert statuses == dict.fromkeys(statuses, (412, False))
