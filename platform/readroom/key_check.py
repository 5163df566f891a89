"""Checks the configured secret key against the database, when a process starts.

Editors and secret stores add or remove whitespace around a key. The database therefore stores a
fingerprint of the bare key, and the padding with which the site has always used it.
"""

import os

from django.conf import settings
from django.db import connection, transaction
from django.utils.crypto import salted_hmac

from inference.errors import InputError
from studies.core.accounts import needs_setup
from studies.core.audit import log_site_event
from studies.core.models import KeyFingerprint
from studies.core.tokens import strip_key
from studies.design.links import infer_secret_key


def verify_secret_key() -> None:
    """Give `settings.SECRET_KEY` its stored padding, or raise `InputError` if it is another key.

    This does nothing until the database has a fingerprint.
    """
    if KeyFingerprint._meta.db_table not in connection.introspection.table_names():
        return
    if fingerprint := KeyFingerprint.objects.first():
        bare_key = strip_key(settings.SECRET_KEY)
        if _compute_digest(bare_key) != fingerprint.digest:
            raise _make_mismatch_error()
        settings.SECRET_KEY = fingerprint.prefix + bare_key + fingerprint.suffix


def register_secret_key() -> None:
    """Store the fingerprint if there is none, or if the site has no account yet. Then verify it.

    A database from before fingerprints is checked by the digests of its readers' links.
    """
    if needs_setup() or not KeyFingerprint.objects.exists():
        key = infer_secret_key()
        if key is None:
            raise _make_mismatch_error()
        _store_fingerprint(key)
    verify_secret_key()


@transaction.atomic
def accept_secret_key() -> bool:
    """Make the configured key the database's key. Return False if it already is."""
    try:
        register_secret_key()
    except InputError:
        _store_fingerprint(infer_secret_key() or settings.SECRET_KEY)
        verify_secret_key()
        log_site_event(None, "accepted new secret key")
        return True
    return False


def _store_fingerprint(key: str) -> None:
    prefix, bare_key, suffix = key.partition(strip_key(key))
    values = {"digest": _compute_digest(bare_key), "prefix": prefix, "suffix": suffix}
    KeyFingerprint.objects.update_or_create(id=1, defaults=values)


def _compute_digest(bare_key: str) -> str:
    return salted_hmac("key fingerprint", "", secret=bare_key, algorithm="sha256").hexdigest()


def _make_mismatch_error() -> InputError:
    variable = "READROOM_SECRET_KEY"
    source = variable if os.environ.get(variable) else settings.HOME / "secret-key"
    return InputError(
        f"The secret key in {source} does not match this database. Put the original key there: "
        "each backup is a zip file that holds it as `secret-key`. If it is lost, or was changed "
        "on purpose, run `readroom accept-key`."
    )
