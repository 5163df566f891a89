import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.models import F

from inference.errors import InputError
from studies.core.models import RateLimitCounter
from studies.core.throttle import delete_expired_counters, enforce_rate_limit
from tests.support.remote import CoordinatorClient, RetryingHttpClient
from tests.support.site import reserve_port, run_site


@pytest.fixture
def is_allowed(db, rf):
    def check_request(action="action", address="127.0.0.1"):
        try:
            enforce_rate_limit(rf.post("/", REMOTE_ADDR=address), action, limit=2, window_s=60)
        except InputError:
            return False
        return True

    return check_request


def advance_clock(seconds):
    RateLimitCounter.objects.update(expires_at=F("expires_at") - timedelta(seconds=seconds))


def test_limit_is_per_action_and_address(is_allowed):
    assert [is_allowed() for _ in range(3)] == [True, True, False]
    assert is_allowed(action="other")
    assert is_allowed(address="127.0.0.2")
    assert "127.0.0" not in str(list(RateLimitCounter.objects.values()))


def test_window_starts_with_its_first_request(is_allowed):
    assert is_allowed()
    advance_clock(40)
    assert [is_allowed() for _ in range(2)] == [True, False]
    advance_clock(20)
    assert [is_allowed() for _ in range(3)] == [True, True, False]


def test_cleanup_deletes_only_expired_counters(is_allowed):
    is_allowed(action="expired")
    advance_clock(60)
    is_allowed()
    is_allowed()
    delete_expired_counters()
    assert RateLimitCounter.objects.get().request_count == 2


def test_two_web_processes_share_one_limit(tmp_path):
    def request_password_link(url):
        page = RetryingHttpClient().submit(f"{url}/password/", email="nobody@example.org").text
        return re.search("Too many requests|on its way", page)[0]

    with run_site(tmp_path, "serve", "--no-worker") as first_url:
        mail = {"mail_host": "127.0.0.1", "mail_port": reserve_port(), "mail_security": "none"}
        CoordinatorClient(first_url).submit(f"{first_url}/site/", mail_from="a@example.org", **mail)
        with (
            run_site(tmp_path, "serve", "--no-worker") as second_url,
            ThreadPoolExecutor(8) as pool,
        ):
            outcomes = list(pool.map(request_password_link, [first_url, second_url] * 8))
    assert sorted(outcomes) == ["Too many requests"] * 11 + ["on its way"] * 5
