import ipaddress
from typing import Self
from urllib.parse import urlsplit

from django.conf import settings
from django.db import models


class Site(models.Model):
    """The single row of settings that an administrator edits on the Site page."""

    class Security(models.TextChoices):
        STARTTLS = "starttls", "STARTTLS"
        TLS = "tls", "TLS"
        NONE = "none", "None"

    public_url = models.CharField(
        "public address",
        max_length=200,
        blank=True,
        help_text="Where readers reach this site, such as http://readroom.example.org:8000. "
        "Leave it empty if everyone works at this computer.",
    )
    mail_host = models.CharField(
        "mail server",
        max_length=200,
        blank=True,
        help_text="Without one, you copy each link and send it yourself.",
    )
    mail_port = models.PositiveIntegerField("port", default=587)
    mail_security = models.CharField(
        "encryption", max_length=10, choices=Security, default=Security.STARTTLS
    )
    mail_user = models.CharField("user name", max_length=200, blank=True)
    mail_password = models.CharField("mail password", max_length=200, blank=True)
    mail_from = models.EmailField("sender's address", blank=True)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_site")]

    def __str__(self) -> str:
        return self.address

    @classmethod
    def get_current(cls) -> Self:
        """Return the stored settings, or unsaved defaults."""
        return cls.objects.first() or cls(id=1)

    @property
    def address(self) -> str:
        return settings.PUBLIC_URL or self.public_url or settings.LOCAL_URL

    @property
    def local_only(self) -> bool:
        """Whether links would fail on any other computer."""
        host = urlsplit(self.address).hostname or ""
        try:
            loopback = ipaddress.ip_address(host).is_loopback
        except ValueError:
            loopback = host == "localhost"
        return loopback or not settings.OPEN_TO_NETWORK

    def build_link(self, path: str) -> str:
        """Return the absolute URL of `path` on this site."""
        return self.address + path
