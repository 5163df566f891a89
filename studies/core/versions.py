"""Optimistic concurrency control: what edit forms and the API's `If-Match` have in common."""

import json

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils.crypto import salted_hmac


def compute_version(state: object) -> str:
    """Return a digest of the JSON-serialisable `state`, keyed because it can hold a password."""
    text = json.dumps(state, sort_keys=True, cls=DjangoJSONEncoder)
    return salted_hmac("edit version", text, algorithm="sha256").hexdigest()[:16]


def lock_row(row: models.Model) -> None:
    """Lock `row` until the transaction ends and reload it. An unsaved `row` is left as it is."""
    if not row._state.adding:
        row.refresh_from_db(from_queryset=type(row)._base_manager.select_for_update(no_key=True))
