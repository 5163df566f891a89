"""Email, through the server that an administrator entered."""

from typing import Any

from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend
from django.template.loader import render_to_string

from inference.errors import InputError
from studies.core.models import Site


class SiteMailBackend(EmailBackend):
    def __init__(self, **options: Any) -> None:
        site = Site.get_current()
        super().__init__(
            host=site.mail_host,
            port=site.mail_port,
            username=site.mail_user,
            password=site.mail_password,
            use_tls=site.mail_security == Site.Security.STARTTLS,
            use_ssl=site.mail_security == Site.Security.TLS,
            timeout=20,
        )


def require_mail_server() -> Site:
    """Return the site, or raise `InputError` if it has no mail server."""
    site = Site.get_current()
    if not site.mail_host:
        raise InputError("No mail server is set up. An administrator can add one under Site.")
    return site


def send_mail(to: str, subject: str, template: str, context: dict[str, Any]) -> None:
    """Send the rendered `template` to the address `to`, or raise `InputError`."""
    sender = require_mail_server().mail_from
    body = render_to_string(template, context)
    try:
        EmailMessage(" ".join(subject.split()), body, sender, [to]).send()
    except OSError as error:  # smtplib's errors are among these, and may quote the address
        cause = error.strerror or type(error).__name__
        raise InputError(f"The mail server did not take the message: {cause}.") from error
    except UnicodeError:
        raise InputError(
            "The mail server's name is not a host name, or its user name or password has a "
            "character outside ASCII. An administrator can change them under Site."
        ) from None
