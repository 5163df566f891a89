"""The forms before the first case: consent, background and the display check."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from studies.design.consents import record_consent
from studies.design.models import Phase, Reader

SPECIALTIES = [
    "Nuclear medicine",
    "Radiology",
    "Radiation oncology",
    "Surgery",
    "Medical physics",
    "Radiography",
    "Imaging research",
]
MAX_DOTS = 5


class ConsentForm(forms.Form):
    version = forms.IntegerField(widget=forms.HiddenInput)
    specialty = forms.CharField(
        label="Your specialty", max_length=100, widget=forms.TextInput({"list": "specialties"})
    )
    years_experience = forms.IntegerField(label="Years of experience", min_value=0, max_value=70)
    agrees = forms.BooleanField(
        label="I agree to take part", error_messages={"required": "Tick this to take part."}
    )

    def __init__(self, data: Any, phase: Phase, reader: Reader | None) -> None:
        self.protocol = phase.protocol
        self.asked_version = phase.protocol.consent_version
        known = (
            {"specialty": reader.specialty, "years_experience": reader.years_experience}
            if reader
            else {}
        )
        super().__init__(data, initial={"version": self.asked_version, **known})

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("version") != self.asked_version:
            self.data = dict(self.data.items()) | {"version": self.asked_version, "agrees": ""}
            raise forms.ValidationError("The text has just changed. Please read it again.")
        return self.cleaned_data

    @transaction.atomic
    def save_consent(self, reader: Reader) -> None:
        """Store the consent, specialty and experience of `reader`."""
        record_consent(reader, self.protocol)
        Reader.objects.filter(pk=reader.pk).update(
            specialty=self.cleaned_data["specialty"],
            years_experience=self.cleaned_data["years_experience"],
        )


@dataclass(frozen=True)
class DisplayCheckPatch:
    """Dots 5% above black or below white, like the corner patches of the SMPTE test pattern."""

    name: str
    background: str
    foreground: str
    dots: list[tuple[int, int]]


def build_display_patches(reader: Reader) -> list[DisplayCheckPatch]:
    """Return a dark and a bright patch, whose dots are pseudo-random for each `reader`."""

    def generate_dots(name: str) -> list[tuple[int, int]]:
        random_bytes = salted_hmac("display check", f"{reader.pk} {name}").digest()
        columns = sorted(range(MAX_DOTS), key=random_bytes.__getitem__)[
            : 2 + random_bytes[-1] % (MAX_DOTS - 1)
        ]
        return [(40 + 55 * column, 28 + random_bytes[column + MAX_DOTS] % 44) for column in columns]

    return [
        DisplayCheckPatch("dark", "#000000", "#0d0d0d", generate_dots("dark")),
        DisplayCheckPatch("bright", "#ffffff", "#f2f2f2", generate_dots("bright")),
    ]


class DisplayCheckForm(forms.Form):
    dark = forms.IntegerField(label="Dots in the dark panel", min_value=0, max_value=9)
    bright = forms.IntegerField(label="Dots in the bright panel", min_value=0, max_value=9)
    anyway = forms.BooleanField(required=False)

    def __init__(self, data: Any, reader: Reader) -> None:
        super().__init__(data)
        self.reader, self.patches = reader, build_display_patches(reader)

    @property
    def results_by_patch(self) -> dict[str, bool]:
        return {
            patch.name: self.cleaned_data.get(patch.name) == len(patch.dots)
            for patch in self.patches
        }

    def clean(self) -> dict[str, Any]:
        if not (self.errors or all(self.results_by_patch.values()) or self.cleaned_data["anyway"]):
            raise forms.ValidationError(
                "That is not the number of dots, so this display may hide faint detail. Dim the "
                "room, switch off any night mode, adjust the brightness, and count again."
            )
        return self.cleaned_data

    def save_result(self) -> None:
        """Store which patches the reader counted correctly."""
        check = {
            "passed": all(self.results_by_patch.values()),
            **self.results_by_patch,
            "at": timezone.now().isoformat(),
        }
        Reader.objects.filter(pk=self.reader.pk).update(display_check=check)
