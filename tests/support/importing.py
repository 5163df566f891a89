"""Playwright actions that import a dataset."""

from pathlib import Path

from playwright.sync_api import expect

IMPORT_TIMEOUT_MS = 120_000


def choose_files(page, source):
    """Select `source` (a directory, a file or a list of files) in the upload form."""
    is_directory = isinstance(source, Path) and source.is_dir()
    page.get_by_label("Choose a folder" if is_directory else "Choose files").set_input_files(source)


def import_dataset(page, source, name=None):
    """Upload `source` from a project's dataset list, and wait for the import to finish."""
    if name:
        page.get_by_text("Name and options").click()
        page.get_by_label("Name of the dataset").fill(name)
    choose_files(page, source)
    wait_for_import(page)


def wait_for_import(page):
    """Wait for the import to finish, confirming the preview of external arms if it appears."""
    confirm = page.get_by_role("button", name="Import", exact=True)
    finished = page.get_by_text("Last import:")
    expect(confirm.or_(finished)).to_be_visible(timeout=IMPORT_TIMEOUT_MS)
    if confirm.is_visible():
        confirm.click()
        expect(finished).to_be_visible(timeout=IMPORT_TIMEOUT_MS)
