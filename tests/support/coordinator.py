"""Playwright actions on the coordinator's pages."""

import csv

from playwright.sync_api import expect

from tests.support.users import PASSWORD

WORKER_TIMEOUT_MS = 600_000


def click_control(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
    page.wait_for_load_state()


def setup_site_with_project(page, url):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(url)
    page.get_by_label("Your name").fill("Admin")
    page.get_by_label("Email", exact=True).fill("admin@example.org")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    click_control(page, "Set up")
    page.get_by_label("Project name").fill("Denoising")
    click_control(page, "Create project")


def denoise_dataset(page, denoiser):
    """Run `denoiser` from a dataset's page, and wait for the job to finish."""
    click_control(page, "Denoise")
    page.get_by_label("Denoiser", exact=True).select_option(label=denoiser)
    click_control(page, "Denoise")
    expect(page.get_by_text("Complete", exact=True)).to_be_visible(timeout=WORKER_TIMEOUT_MS)


def open_study(page, template, readers):
    """Create and lock a study from a template, and return its readers' links."""
    click_control(page, "Studies", "link")
    page.get_by_label(template).check()
    click_control(page, "Create study")
    click_control(page, "Lock study")
    page.get_by_label("Readers", exact=True).fill("\n".join(f"Reader {n}" for n in range(readers)))
    click_control(page, "Add readers")
    buttons = page.get_by_role("button", name="Copy link")
    expect(buttons).to_have_count(readers)
    return [button.get_attribute("data-copy") for button in buttons.all()]


def close_and_unblind(page):
    """Close and unblind from the readers' page, and wait until all measurements are computed."""
    click_control(page, "Close study")
    click_control(page, "Unblind")
    expect(page.locator("main:has(.report):not(:has(.job))")).to_be_visible(
        timeout=WORKER_TIMEOUT_MS
    )
    page.wait_for_load_state()


def download_csv_rows(page, name, role="link"):
    with page.expect_download() as download:
        page.get_by_role(role, name=name, exact=True).click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
