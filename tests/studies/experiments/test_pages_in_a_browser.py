import pytest
from playwright.sync_api import expect

from studies.experiments.simulation import start_simulation
from tests.support import browser
from tests.support.jobs import run_jobs
from tests.support.plot_pages import assert_page_rendered

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def click_and_wait(page, name, role="link"):
    page.get_by_role(role, name=name).first.click()
    page.wait_for_load_state()


def test_pages_match_count_levels_train_denoise_and_evaluate(cast, page, live_server, small_recipe):
    start_simulation(cast.project, None, "Phantoms", 3)
    run_jobs()
    browser.sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(denoisers := f"{live_server.url}/projects/{cast.project.pk}/denoisers/")
    assert_page_rendered(page)

    click_and_wait(page, "Match count levels", "button")
    page.get_by_label("Clinical scans").select_option(label="Phantoms: Standard")
    page.get_by_label("Training scans").select_option(label="Phantoms: High count")
    click_and_wait(page, "Match", "button")
    run_jobs()
    expect(page.get_by_text("of the counts matches best")).to_be_visible()
    assert_page_rendered(page)

    page.goto(denoisers)
    click_and_wait(page, "Train a denoiser", "button")
    assert_page_rendered(page)
    click_and_wait(page, "Pairs in Phantoms")
    page.get_by_label("Name of the new denoiser").fill("Ours")
    page.get_by_role("checkbox", name="Standard").check()
    page.get_by_label("Epochs").fill("3")
    assert_page_rendered(page)
    click_and_wait(page, "Start training", "button")
    expect(page.get_by_text("after the first epoch")).to_be_visible()
    run_jobs()
    expect(page.get_by_role("heading", name="Cross-validation: Lesion SUVmax")).to_be_visible()
    assert_page_rendered(page)

    click_and_wait(page, "Use the denoiser", "button")
    expect(page.get_by_text("Trained on simulated scans")).to_be_visible()
    assert_page_rendered(page)
    click_and_wait(page, "Phantoms")
    click_and_wait(page, "Denoise", "button")
    page.get_by_label("Denoiser").select_option(label="VHC")
    click_and_wait(page, "Denoise", "button")
    run_jobs()
    expect(page.get_by_text("Complete", exact=True)).to_have_count(2)
    assert_page_rendered(page)

    click_and_wait(page, "Metrics")
    expect(page.get_by_text("Liver NSTD was").last).to_contain_text("lower in VHC")
    assert_page_rendered(page)
    click_and_wait(page, "Phantom 002")
    assert_page_rendered(page)
    expect(page.get_by_role("img")).to_have_count(3)
