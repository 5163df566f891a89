"""Rate limits for actions that need no sign-in.

The counters are database rows, so all web processes share them. Django's database and file cache
backends would share them too, but their `incr` is not atomic and loses concurrent counts.
"""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from inference.errors import InputError
from studies.core.models import RateLimitCounter


@transaction.atomic
def enforce_rate_limit(request: HttpRequest, action: str, *, limit: int, window_s: int) -> None:
    """Count `request`, or raise `InputError` if its address has made `limit` in this window.

    A window starts with its first request and lasts `window_s` seconds. Call this outside the
    action's transaction, or a rollback of the action also rolls back the count.
    """
    address, now = request.META.get("REMOTE_ADDR"), timezone.now()
    key = salted_hmac("rate limit", f"{action}:{address}", algorithm="sha256").hexdigest()
    counters = RateLimitCounter.objects.select_for_update()
    counter, _ = counters.get_or_create(key=key, defaults={"expires_at": now})
    if counter.request_count == 0 or counter.expires_at <= now:
        counter.request_count, counter.expires_at = 0, now + timedelta(seconds=window_s)
    if counter.request_count >= limit:
        raise InputError(f"Too many requests for {action}. Please try again in a few minutes.")
    counter.request_count += 1
    counter.save()


def delete_expired_counters(**_: Any) -> None:
    RateLimitCounter.objects.filter(expires_at__lte=timezone.now()).delete()
