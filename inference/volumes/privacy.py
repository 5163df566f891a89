"""De-identification: only numbers and words from fixed lists are copied from a source."""

import hmac
import re
import unicodedata
from base64 import b32encode
from dataclasses import dataclass
from uuid import UUID

_VENDORS = {
    "GE": r"\bGE\b|GEMS|GENERAL ELECTRIC",
    "Siemens": r"SIEMENS|\bCTI\b|\bCPS\b",
    "Philips": r"PHILIPS",
    "Canon": r"CANON|TOSHIBA",
    "United Imaging": r"\bUIH\b|UNITED IMAGING",
}
LESION_WORDS = {
    "gtv", "gtvp", "gtvn", "mtv", "lesion", "lesions", "tumor", "tumour", "mass", "nodule", "node",
    "met", "metastasis", "neoplasm",
}  # fmt: skip
_REGION_WORDS = LESION_WORDS | {
    "ctv", "ptv", "itv", "edema", "oedema", "primary", "liver", "lung", "lungs", "heart", "brain",
    "kidney", "spleen", "bladder", "aorta", "blood", "pool", "muscle", "bone", "spine", "body",
    "external", "background", "left", "right", "hepatic", "portal", "vein", "remnant", "sphere",
    "pet", "ct",
}  # fmt: skip


@dataclass(frozen=True)
class Pseudonymizer:
    """A keyed, repeatable and one-way mapping (HMAC-SHA-256) of identifiers."""

    key: bytes

    def make_token(self, kind: str, value: str) -> str:
        """Return a 32-digit hash of `value`, ignoring letter case and Unicode normalization.

        A file name therefore matches a Patient ID. `kind` separates the namespaces of the hashes.
        """
        return self._compute_digest(kind, value).hex()[:32]

    def make_label(self, value: str) -> str:
        """Return the pseudonym of the subject `value`, such as S-ABCD2345."""
        return "S-" + b32encode(self._compute_digest("subject", value)).decode()[:8]

    def make_uid(self, value: str) -> str:
        """Return a DICOM UID derived from `value`, under the UUID root (PS3.5 B.2)."""
        return f"2.25.{UUID(bytes=self._compute_digest('uid', value)[:16], version=4).int}"

    def _compute_digest(self, kind: str, value: str) -> bytes:
        normalized = unicodedata.normalize("NFKC", value).strip().casefold()
        return hmac.digest(self.key, f"{kind}:{normalized}".encode(errors="replace"), "sha256")


def get_vendor_name(manufacturer: str) -> str:
    """Return the listed vendor that `manufacturer` names, or ""."""
    return next(
        (name for name, pattern in _VENDORS.items() if re.search(pattern, manufacturer.upper())), ""
    )


def parse_age_years(age: str) -> float | None:
    """Return an AS value in years, or None. Ages over 89 may identify, so they become 90."""
    if not (match := re.fullmatch(r"(\d{1,3})\s*([DWMY]?)", age)):
        return None
    per_year = {"D": 365.25, "W": 52.18, "M": 12}.get(match[2], 1)
    return min(round(int(match[1]) / per_year, 1), 90)


def filter_region_name(text: str) -> str:
    """Return the allow-listed anatomical words of `text`, and any short number that ends it."""
    words = re.findall(r"[A-Z]+[a-z]*|[a-z]+", text)
    allowed_words = [word for word in words if word.lower() in _REGION_WORDS]
    number = (
        re.search(r"(?<!\d)\d{1,2}$", text) if allowed_words and allowed_words == words else None
    )
    return " ".join([*allowed_words[:4], *([number[0]] if number else [])])
