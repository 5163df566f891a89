"""Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.requirements import REPOSITORY_ROOT, require_program
from tests.support.users import PASSWORD

TIMEOUT_MS = 60_000
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def launch_chromium():
    executable = require_program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        yield browser
        browser.close()


def sign_in(page, url, email):
    page.goto(f"{url}/sign-in/")
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Projects")).to_be_visible()


def assert_accessible(page):
    page.evaluate((REPOSITORY_ROOT / "static/node_modules/axe-core/axe.min.js").read_text())
    violations = page.evaluate("axe.run({preload: false})")["violations"]
    summaries = [
        (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
        for violation in violations
    ]
    assert not summaries, f"{page.url}: {summaries}"
