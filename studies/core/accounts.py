"""First-run set-up, accounts and their password links."""

from typing import Any

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.contrib.sessions.backends.db import SessionStore
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.encoding import force_bytes
from django.utils.http import urlsafe_base64_encode

from inference.errors import InputError
from studies.core.audit import log_site_event
from studies.core.mail import send_mail
from studies.core.models import Site, User


def get_attempted_email(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """Return the normalised address under which django-axes counts a failed sign-in."""
    submitted = credentials or request.POST
    return str(submitted.get("username") or submitted.get("email") or "").strip().lower()


def record_sign_in(request: HttpRequest, user: User, **_: Any) -> None:
    log_site_event(user, "signed in", address=request.META.get("REMOTE_ADDR"))


def record_lockout(request: HttpRequest, username: str, ip_address: str, **_: Any) -> None:
    """Log a new lock-out of an existing account. An unknown `username` may be a password."""
    is_new = getattr(request, "axes_failures_since_start", 0) == settings.AXES_FAILURE_LIMIT
    if is_new and User.objects.filter(email=username).exists():
        log_site_event(None, "locked account", username, address=ip_address)


def clear_expired_sessions(**_: Any) -> None:
    SessionStore.clear_expired()


def needs_setup() -> bool:
    """Return whether the site has no account yet."""
    return not User.objects.exists()


def get_setup_key() -> str:
    """Return the key of the set-up link, which only the person who started the server sees."""
    return salted_hmac("first-run set-up", "", algorithm="sha256").hexdigest()[:32]


def get_entry_link() -> str:
    """Return the URL to open first: the set-up link if one is needed, else the home page."""
    if needs_setup() and settings.OPEN_TO_NETWORK:
        return Site.get_current().build_link(f"{reverse('core:setup')}?key={get_setup_key()}")
    return (
        Site.get_current().build_link("/") if settings.OPEN_TO_NETWORK else f"{settings.LOCAL_URL}/"
    )


@transaction.atomic
def set_up_site(site: Site, *, email: str, name: str, password: str) -> User:
    """Save `site`, and create and return its first administrator."""
    if not needs_setup():
        raise InputError("This site has already been set up.")
    site.save()
    admin = User.objects.create_superuser(email, password, name=name)
    log_site_event(admin, "set up the site")
    return admin


def make_password_link(user: User) -> str:
    """Return a link that sets the user's password once. A GET does not use it up."""
    code = urlsafe_base64_encode(force_bytes(user.pk))
    path = reverse("core:set-password", args=[code, default_token_generator.make_token(user)])
    return Site.get_current().build_link(path)


def send_password_reset(email: str) -> None:
    """Email a password link if `email` has an active account.

    A failure goes to the audit log: an error page would reveal that the account exists.
    """
    for user in User.objects.filter(email=email.lower(), is_active=True):
        try:
            send_password_link(user)
        except InputError as error:
            log_site_event(None, "could not email password link", user.email, cause=str(error))


def send_password_link(user: User) -> None:
    context = {"link": make_password_link(user)}
    send_mail(user.email, "Your Readroom password", "registration/password_email.txt", context)


@transaction.atomic
def update_account_rights(admin: User, user: User, *, is_admin: bool, is_active: bool) -> None:
    """Save the rights of `user`. Raise `InputError` if `user` is `admin`."""
    if user == admin:
        raise InputError("Ask another administrator to change your own account.")
    user.is_admin, user.is_active = is_admin, is_active
    user.save()
    log_site_event(admin, "changed account", user.email, is_admin=is_admin, is_active=is_active)
