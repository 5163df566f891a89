"""A real SMTP server on loopback."""

from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from studies.core.models import Site
from tests.support.site import reserve_port


@contextmanager
def run_mail_server(settings, options=None, **site):
    """Start the server, configure the site to use it, and yield the list of received messages."""
    inbox = []

    class RecordingSmtpHandler:
        async def handle_DATA(self, server, session, envelope):
            inbox.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    server = Controller(
        RecordingSmtpHandler(), "127.0.0.1", reserve_port(), ready_timeout=30, **options or {}
    )
    settings.EMAIL_BACKEND = "studies.core.mail.SiteMailBackend"
    Site(
        id=1,
        mail_host="127.0.0.1",
        mail_port=server.port,
        mail_security=Site.Security.NONE,
        mail_from="readroom@example.org",
        **site,
    ).save()
    server.start()
    try:
        yield inbox
    finally:
        server.stop()
