"""Bearer tokens, of which the database stores only a digest."""

import hashlib
import secrets
import string

from django.db import transaction

from studies.core.audit import log_site_event
from studies.core.models import ApiToken, User


def hash_token(token: str) -> str:
    """Return the SHA-256 hex digest under which `token` is stored."""
    return hashlib.sha256(token.encode()).hexdigest()


def strip_key(key: str) -> str:
    """Return `key` without the whitespace and byte-order mark that an editor may add."""
    return key.strip(string.whitespace + "\ufeff")


@transaction.atomic
def issue_api_token(user: User, name: str) -> str:
    """Create an API token for `user`, and return its text, which is not stored."""
    token = f"rr_{secrets.token_urlsafe(32)}"
    ApiToken.objects.create(user=user, name=name, digest=hash_token(token))
    log_site_event(user, "created API token", name)
    return token


@transaction.atomic
def revoke_api_token(token: ApiToken) -> None:
    log_site_event(token.user, "revoked API token", token)
    token.delete()
