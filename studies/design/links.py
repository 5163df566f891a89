"""Readers' links.

A token is derived from the site's secret key, so that a reminder can repeat a link while the
database holds only its digest. A link made with an earlier key still opens, but cannot be derived
again, so each derived token is checked against the stored digest before it is handed out.
"""

from base64 import urlsafe_b64encode

from django.conf import settings
from django.http import Http404
from django.urls import reverse
from django.utils.crypto import salted_hmac

from inference.errors import InputError
from studies.core.models import Site
from studies.core.tokens import hash_token, strip_key
from studies.design.models import Phase, Reader


def _derive_token(owner: Reader | Phase, number: int, key: str | None = None) -> str:
    code = salted_hmac("reader link", f"{owner.pk}/{number}", key, algorithm="sha256").digest()
    return urlsafe_b64encode(code[:24]).decode().replace("-", "a").replace("_", "b")


def derive_personal_token(reader: Reader) -> str:
    """Return the token of the current link of `reader`, under the current secret key."""
    return _derive_token(reader, reader.link_number)


def derive_open_token(phase: Phase) -> str:
    """Return the token of the open link of `phase`, under the current secret key."""
    return _derive_token(phase, phase.open_link_number)


def _list_key_variants() -> list[str]:
    """Return the secret key, then its forms with and without a final line break."""
    key = str(settings.SECRET_KEY)
    return list(dict.fromkeys([key, *(strip_key(key) + end for end in ("", "\n", "\r\n"))]))


def _recover_token(owner: Reader | Phase, keys: list[str]) -> str | None:
    """Return the token of `owner`'s stored link, or None if none of `keys` derives it."""
    if isinstance(owner, Reader):
        number, stored_digest = owner.link_number, owner.link_digest
    else:
        number, stored_digest = owner.open_link_number, owner.open_link_digest
    tokens = (_derive_token(owner, number, key) for key in keys)
    return next((token for token in tokens if hash_token(token) == stored_digest), None)


def find_link_path(owner: Reader | Phase) -> str | None:
    """Return the path of a reader's link or a phase's open link.

    Return None if the link is revoked or closed, or was made with another secret key.
    """
    if isinstance(owner, Reader) and owner.revoked_at:
        return None
    token = _recover_token(owner, _list_key_variants())
    route = "reading:enter" if isinstance(owner, Reader) else "reading:join"
    return token and reverse(route, args=[token])


def find_link_url(site: Site, owner: Reader | Phase) -> str | None:
    """Return `find_link_path(owner)` under the address of `site`, or None."""
    path = find_link_path(owner)
    return path and site.build_link(path)


def get_personal_path(reader: Reader) -> str:
    """Return the path of `reader`'s link, or raise `InputError` if another key made it."""
    token = _recover_token(reader, _list_key_variants())
    if token is None:
        raise InputError(
            f"The link of {reader} was made with another secret key, so it cannot be shown or "
            "emailed. Reissue it on the study's Readers page."
        )
    return reverse("reading:enter", args=[token])


def get_open_link_path(phase: Phase) -> str:
    """Return the path of `phase`'s open link, or raise `InputError` if another key made it."""
    if path := find_link_path(phase):
        return path
    raise InputError(
        "The open link is closed, or was made with another secret key. Set its limit to 0, then "
        "make a new one."
    )


def infer_secret_key() -> str | None:
    """Return the first variant of the secret key that derives a stored link, or None.

    Without stored links, return the key as it is.
    """
    readers = Reader.objects.only("link_number", "link_digest")
    phases = Phase.objects.exclude(open_link_digest="").only("open_link_number", "open_link_digest")
    owners: list[Reader | Phase] = [*readers, *phases]
    for key in _list_key_variants():
        if not owners or any(_recover_token(owner, [key]) for owner in owners):
            return key
    return None


def count_unrecoverable_links() -> int:
    """Count the links of open phases, previews excluded, that another secret key made."""
    phases = Phase.objects.filter(ended_at=None).exclude(kind=Phase.Kind.PREVIEW)
    owners: list[Reader | Phase] = [
        *Reader.objects.filter(phase__in=phases, revoked_at=None),
        *phases.exclude(open_link_digest=""),
    ]
    return sum(find_link_path(owner) is None for owner in owners)


def get_reader_by_token(token: str) -> Reader:
    """Return the reader of `token`. Raise `Http404` if it is unknown, revoked or replaced."""
    readers = Reader.objects.select_related("phase__study").filter(revoked_at=None)
    try:
        return readers.get(link_digest=hash_token(token))
    except Reader.DoesNotExist:
        raise Http404 from None


def get_phase_by_token(token: str) -> Phase:
    """Return the phase of an open link's `token`. Raise `Http404` if it is unknown or closed."""
    try:
        return Phase.objects.select_related("study").get(open_link_digest=hash_token(token))
    except Phase.DoesNotExist:
        raise Http404 from None
