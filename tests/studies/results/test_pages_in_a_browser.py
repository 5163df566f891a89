import csv

import numpy as np
from playwright.sync_api import expect

from studies.datasets.models import Region
from studies.design.lifecycle import close_study
from studies.statistics.simulation import Scenario
from tests.support.browser import assert_accessible, sign_in
from tests.support.jobs import run_jobs
from tests.support.scripted_responses import (
    close_and_unblind,
    get_page_url,
    make_quality_answers,
    simulate_reading,
)
from tests.support.studies import create_locked_phase, create_small_dataset, make_block


def test_a_coordinator_unblinds_sees_the_plots_exports_and_plans(cast, live_server, page, tmp_path):
    phase = create_locked_phase(
        cast, make_block(create_small_dataset(cast.project, cases=10, kind="still"))
    )
    simulate_reading(phase, 3, make_quality_answers)
    close_study(cast.coordinator, phase.study)
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(live_server.url + get_page_url(phase))
    assert_accessible(page)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Unblind").click()
    expect(page.locator(".headline").first).to_contain_text("higher for vhc than for standard")
    for plot in page.locator(".plot img").all():
        plot.scroll_into_view_if_needed()
        assert plot.evaluate("image => image.decode().then(() => image.naturalWidth)") > 500
    assert_accessible(page)
    page.get_by_text("Exclude a reader from the analysis").click()
    page.get_by_label("Reader", exact=True).select_option(label="R02")
    page.get_by_label("Reason", exact=True).fill("A test run")
    page.get_by_role("button", name="Exclude").click()
    expect(page.locator(".headline").first).to_contain_text("2 readers")
    with page.expect_download() as saving:
        page.get_by_role("link", name="CSV", exact=True).click()
    with saving.value.path().open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 60

    page.get_by_role("link", name="Sample size").click()
    expect(page.get_by_text("From a pilot of 2 readers and 10 cases")).to_be_visible()
    Scenario(6, 40).draw_table(np.random.default_rng(0)).to_csv(pilot := tmp_path / "pilot.csv")
    page.get_by_label("Or a pilot from elsewhere").set_input_files(pilot)
    page.get_by_role("button", name="Calculate").click()
    expect(page.get_by_text("From a pilot of 6 readers and 40 cases")).to_be_visible()
    assert_accessible(page)


def test_a_statistician_amends_the_results_and_opens_version_1(
    cast, live_server, marked_phase, page
):
    close_and_unblind(cast, marked_phase)
    run_jobs()
    Region.objects.filter(case__label="Case 01").delete()
    sign_in(page, live_server.url, cast.statistician.email)
    page.goto(live_server.url + get_page_url(marked_phase))
    page.get_by_text("2 later changes are not in these frozen results").click()
    page.get_by_role("textbox", name="Reason").fill("Outlined on the wrong scan")
    assert_accessible(page)
    page.get_by_role("button", name="Amend the results").click()
    expect(page.get_by_role("cell", name="Outlined on the wrong scan")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("link", name="Version 1").click()
    expect(page.get_by_text("version 2 has superseded")).to_be_visible()
    plot = page.locator(".plot img").first
    plot.scroll_into_view_if_needed()
    assert plot.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
