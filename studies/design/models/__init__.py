from studies.design.media import models as _payloads  # noqa: F401  registers them with this app
from studies.design.models.readers import Consent, Identity, Presentation, Reader
from studies.design.models.studies import Amendment, FrozenStimulus, Phase, Study, Withdrawal

__all__ = [
    "Amendment",
    "Consent",
    "FrozenStimulus",
    "Identity",
    "Phase",
    "Presentation",
    "Reader",
    "Study",
    "Withdrawal",
]
