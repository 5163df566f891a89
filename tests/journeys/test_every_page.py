"""Checks on every linked page of a project whose objects have long names."""

import re
from base64 import b64encode
from html import unescape
from urllib.parse import urljoin

from inference.lesions.settings import LesionSettings
from studies.datasets.regions import add_ellipsoid
from studies.datasets.services import create_dataset
from studies.datasets.store import get_or_create_arm, get_or_create_case, store_volume
from studies.experiments.denoisers import add_gaussian
from studies.fidelity.checks import start_check
from tests.support.crawling import crawl_pages, fill_project
from tests.support.jobs import run_jobs
from tests.support.requirements import REPOSITORY_ROOT
from training.simulation.patient import simulate_patient

TABLET = {"width": 768, "height": 1024}
MEASURE_WIDTHS = """pages => Object.fromEntries(Object.entries(pages).map(([path, html]) => {
    document.body.innerHTML = new DOMParser().parseFromString(html, "text/html").body.innerHTML;
    return [path, document.documentElement.scrollWidth];
}))"""
FIND_UNDECODABLE = """async images => (await Promise.all(Object.entries(images).map(
    ([url, src]) => Object.assign(new Image(), { src }).decode().then(() => [], () => [url])
))).flat()"""


def add_fidelity_report(cast):
    """A wide Gaussian erases small lesions, so the report has worst-case pictures."""
    dataset = create_dataset(cast.project, cast.coordinator, "Fidelity", simulated=True)
    patient, case = simulate_patient(1), get_or_create_case(dataset, "Case 1")
    store_volume(case, get_or_create_arm(dataset, "Standard"), patient.standard)
    add_ellipsoid(case, "Liver", "liver", patient.liver_centre_mm)
    denoiser = add_gaussian(cast.project, cast.coordinator, 15)
    recipe = LesionSettings(diameters_mm=[10], contrasts=[4])
    start_check(dataset, cast.coordinator, denoiser, recipe, cases=1, lesions_of_each_kind=20)
    run_jobs()


def fetch_images(client, pages):
    """Return each image on `pages` as a data URL with its served type, by its own URL."""
    images = {}
    for path, html in pages.items():
        for source in re.findall(r'<img [^>]*?src="([^"]*)"', html):
            url = urljoin(path, unescape(source))
            if url.startswith("data:"):
                images[f"{path}#{len(images)}"] = url
            elif url not in images:
                response = client.get(url)
                assert response.status_code == 200, url
                encoded = b64encode(response.getvalue()).decode()
                images[url] = f"data:{response['Content-Type']};base64,{encoded}"
    return images


def test_no_link_is_broken_and_no_page_scrolls_sideways_on_a_tablet(cast, client_of, new_page):
    fill_project(cast)
    pages = crawl_pages(client_of(cast.coordinator))
    assert len(pages) > 40
    page = new_page(viewport=TABLET)
    page.set_content('<!doctype html><html data-theme="light">')
    for stylesheet in ("site", "datasets", "scenes"):
        page.add_style_tag(path=REPOSITORY_ROOT / f"static/dist/{stylesheet}.css")
    widths = page.evaluate(MEASURE_WIDTHS, pages | {"control": "<hr width=800>"})
    assert [path for path, width in widths.items() if width > TABLET["width"]] == ["control"]


def test_every_image_on_every_page_decodes(cast, client_of, page):
    fill_project(cast)
    add_fidelity_report(cast)
    client = client_of(cast.coordinator)
    images = fetch_images(client, crawl_pages(client))
    for kind in ("/worst/", "/plots/", "/thumbnail"):
        assert any(kind in url for url in images), kind
    control = {"control": f"data:image/png;base64,{b64encode(b'png').decode()}"}
    assert page.evaluate(FIND_UNDECODABLE, images | control) == ["control"]


def test_every_page_opens_while_a_case_and_an_arm_have_no_image_yet(cast, client_of):
    dataset = create_dataset(cast.project, cast.coordinator, "Importing")
    get_or_create_case(dataset, "Case 1")
    get_or_create_arm(dataset, "Standard")
    assert "No image yet" in crawl_pages(client_of(cast.coordinator))[dataset.get_absolute_url()]
