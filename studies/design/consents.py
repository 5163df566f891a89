"""Stores each consent that a reader gives, with the text that was shown."""

from django.db import transaction

from studies.design.models import Consent, Reader
from studies.design.protocol import Protocol

DEFAULT_CONSENT_TEXT = (
    "Your answers, the time that you take and facts about your display are stored for research. "
    "You can stop at any time."
)


def get_consent_text(protocol: Protocol) -> str:
    """Return the consent text that readers of `protocol` are shown."""
    return protocol.consent or DEFAULT_CONSENT_TEXT


@transaction.atomic
def record_consent(reader: Reader, protocol: Protocol) -> None:
    """Store the consent of `reader` to the text of `protocol`. A repeated request is a no-op."""
    consent, _ = Consent.objects.get_or_create(
        reader=reader,
        version=protocol.consent_version,
        defaults={"text": get_consent_text(protocol)},
    )
    # `Reader` caches its latest consent for the admission check of each request.
    Reader.objects.filter(pk=reader.pk).exclude(consent_version__gte=consent.version).update(
        consent_version=consent.version, consented_at=consent.created_at
    )
