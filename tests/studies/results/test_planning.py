"""The sample-size page: stated variances, their agreement with simulation, and uploaded pilots."""

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from playwright.sync_api import expect

from studies.statistics.simulation import Scenario
from studies.tables.write import write_csv
from tests.support.browser import assert_accessible, sign_in
from tests.support.random_tables import make_table
from tests.support.studies import create_draft_study, create_small_dataset, make_block


@pytest.fixture
def study(cast):
    return create_draft_study(
        cast, make_block(create_small_dataset(cast.project, cases=2, kind="still"))
    )


@pytest.fixture
def url(study, cast, client):
    client.force_login(cast.coordinator)
    return reverse("results:planning", args=[study.pk])


def make_upload():
    header, rows, _ = make_table("scores", np.random.default_rng(0))
    return SimpleUploadedFile("pilot.csv", write_csv(header, rows))


@pytest.mark.parametrize("readers", [5, 8])
def test_the_planned_study_has_the_planned_power_in_simulation(study, url, client, readers):
    plan = client.get(f"/api/results/{study.pk}/planning/").json()
    (curve,) = (curve for curve in plan["curves"] if curve["readers"] == readers)
    assert curve["cases_needed"] < 100
    scenario = Scenario(readers, curve["cases_needed"], effect=plan["effect"])
    power = scenario.simulate_rejection_rates(400)["mean score"]
    assert power == pytest.approx(curve["power_at_cases_needed"], abs=0.06)  # 3 standard errors


def test_the_page_shows_the_variances_and_plans_with_edited_ones(url, client):
    page = client.get(url).text
    for name, variance in (("Arm × reader", "0.0400"), ("Arm × case", "0.0900")):
        assert f"<td>{name}</td><td>{variance}</td>" in page
    assert "From the stated variances" in page
    assert "more than 2,000" in page  # for three readers
    edited = client.post(url, {"pilot": "typical", "power": 80, "arm_reader": "0"}).text
    assert "more than 2,000" not in edited
    refused = client.post(url, {"pilot": "typical", "power": 80, "residual": "-1"})
    assert list(refused.context["form"].errors) == ["residual"]


def test_an_upload_survives_an_error_in_another_field_and_offers_each_comparison(url, client):
    form = client.post(url, {"pilot": "typical", "power": 5, "table": make_upload()}).context[
        "form"
    ]
    assert list(form.errors) == ["power"]
    values = {"uploaded": form["uploaded"].value(), "pilot": "upload/3", "power": 80}
    page = client.post(url, values).text
    assert "pilot.csv, noise: vhc against blur." in page
    assert "From a pilot of 4 readers and 12 cases" in page


def test_a_lost_or_unusable_upload_is_an_error_and_gives_no_other_plan(url, client):
    lost = {"uploaded": "damaged", "pilot": "upload/0"}
    unusable = {"pilot": "typical", "table": SimpleUploadedFile("a.csv", b"name\nA")}
    for values, field in ((lost, "pilot"), (unusable, "table")):
        response = client.post(url, values | {"power": 80})
        assert list(response.context["form"].errors) == [field]
        assert "Cases needed" not in response.text


def test_a_second_calculate_keeps_the_uploaded_pilot(cast, url, live_server, page, tmp_path):
    Scenario(6, 40).draw_table(np.random.default_rng(0)).to_csv(
        pilot_path := tmp_path / "pilot.csv"
    )
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(live_server.url + url)
    assert_accessible(page)
    page.get_by_label("Or a pilot from elsewhere").set_input_files(pilot_path)
    for power in ("85", "90"):
        page.get_by_label("Power (%)").fill(power)
        page.get_by_role("button", name="Calculate").click()
        expect(page.get_by_text(f"Cases needed for {power}% power")).to_be_visible()
        expect(page.get_by_text("From a pilot of 6 readers and 40 cases")).to_be_visible()
