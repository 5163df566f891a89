import pytest
from django.urls import reverse
from playwright.sync_api import expect

from studies.core.models import AuditEntry
from studies.datasets.regions import add_ellipsoid
from tests.support.browser import assert_accessible, sign_in
from tests.support.reading_factories import ARMS, GEOMETRY, make_dataset, make_noisy_and_smooth


@pytest.fixture
def case(cast):
    case = make_dataset(cast.project, "volume", 1).cases.get()
    add_ellipsoid(case, "Spot", "lesion", GEOMETRY.to_patient_mm((5, 6, 20)), (9, 9, 9))
    return case


def test_only_the_study_team_sees_images_by_arm(cast, case, client_of):
    url = reverse("reading:case-exhibit", args=[case.pk])
    exhibit = client_of(cast.statistician).get(url).json()
    assert AuditEntry.objects.filter(action="viewed images", user=cast.statistician).exists()
    urls = [url, exhibit["regions_url"], exhibit["exhibit"]["panes"][0]["url"]]
    for user, status in ((cast.coordinator, 200), (cast.reader, 403), (cast.outsider, 404)):
        assert {client_of(user).get(path).status_code for path in urls} == {status}


@pytest.mark.django_db(transaction=True)
def test_case_viewer_opens_at_a_point_outlines_regions_and_fills_forms(
    cast, case, live_server, page
):
    arms = make_noisy_and_smooth((30, 20, 24), 0, level=3)
    at = ",".join(map(str, GEOMETRY.to_patient_mm((20, 15, 3))))
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(f"{live_server.url}{reverse('reading:case', args=[case.pk])}?at={at}")
    expect(page.locator(".side-label")).to_have_text(list(ARMS))
    expect(page.locator(".value")).to_have_text(
        [f"SUV {voxels[3, 15, 20]:.3f}" for voxels in arms.values()]
    )
    page.wait_for_selector("[data-drawn]")
    expect(page.locator("path.region")).to_have_count(0)
    assert_accessible(page)
    page.evaluate("document.body.insertAdjacentHTML('beforeend', '<input data-viewer=z>')")
    page.get_by_role("button", name="Spot").click()
    expect(page.locator("path.region")).to_have_count(6)
    expect(page.locator("[data-viewer=z]")).to_have_value("160")
    page.get_by_label(ARMS[0]).uncheck()
    expect(page.locator(".value")).to_have_text([f"SUV {arms[ARMS[1]][20, 6, 5]:.3f}"])
