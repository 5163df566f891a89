import os
import shutil

import pytest
from django.core.cache import cache
from django.test import Client
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from tests.support.browser import TIMEOUT_MS, launch_chromium
from tests.support.requirements import require_test_data
from tests.support.site import drain_requests
from tests.support.users import create_project_users

# Playwright runs an event loop in the tests' thread, which Django would take for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def drain_live_server(request):
    """Wait for requests of closed pages, which would race with the database flush."""
    if "live_server" not in request.fixturenames:
        yield
        return
    request.getfixturevalue("transactional_db")
    with drain_requests(request.getfixturevalue("live_server").thread.httpd):
        yield


@pytest.fixture(autouse=True)
def isolate_storage_and_cache(settings, tmp_path_factory):
    """Give each test an empty file store and an empty cache."""
    settings.MEDIA_ROOT = directory = tmp_path_factory.mktemp("files")
    cache.clear()
    yield
    shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """`unpacked("data/suv/DRO_0_0.tar.xz")` returns that archive's directory. Do not modify it."""
    target = tmp_path_factory.mktemp("unpacked")

    def unpack(relative):
        archive = require_test_data(relative)
        directory = target / archive.name.removesuffix(".tar.xz")
        if not directory.exists():
            shutil.unpack_archive(archive, target, filter="data")
        return directory

    return unpack


@pytest.fixture
def cast(db, monkeypatch):
    """Studies' arms are sealed in the protocol's order, so that the seed alone decides a test."""
    monkeypatch.setattr(
        "studies.design.blinding_key.draw_key",
        lambda protocol: {block.key: list(block.arms) for block in protocol.blocks},
    )
    return create_project_users()


@pytest.fixture
def client_of(db):
    """`client_of(cast.coordinator)` is signed in, to the pages and to the API."""

    def make_client(user):
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return make_client


@pytest.fixture(scope="session")
def browser():
    with launch_chromium() as instance:
        yield instance


@pytest.fixture
def new_page(browser):
    """Opens a page with its own cookies. A script error or a breach of the CSP fails the test."""
    contexts, errors = [], []

    def record_csp_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def open_page(**options):
        context = browser.new_context(**{"viewport": {"width": 1366, "height": 800}} | options)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda event: errors.append(event.error.message))
        context.on("console", record_csp_violation)
        contexts.append(context)
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def page(new_page):
    return new_page()
