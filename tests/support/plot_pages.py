"""Assertions on pages that show plots."""

from tests.support import browser


def assert_page_rendered(page):
    page.evaluate("for (const image of document.images) image.loading = 'eager'")
    page.wait_for_function("() => [...document.images].every(image => image.complete)")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    browser.assert_accessible(page)
