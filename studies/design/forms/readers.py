"""The forms that invite readers and set the open link."""

from typing import Any

from django import forms

from studies.core.forms import report_input_errors
from studies.design.enrolment import MAX_READERS
from studies.design.form_fields import TextareaField
from studies.design.reader_lists import MAX_BYTES, Invitee, read_reader_list


class InvitationForm(forms.Form):
    pasted = TextareaField(
        "One reader to a line: names, or email addresses with or without names.",
        label="Readers",
        max_length=500_000,
    )
    file = forms.FileField(
        label="Or a CSV or XLSX file", required=False, help_text="With the columns Name and Email."
    )
    send = forms.BooleanField(label="Email them their links now", required=False, initial=True)

    def __init__(self, data: Any, files: Any, *, can_email: bool) -> None:
        super().__init__(data, files)
        self.invitees: list[Invitee] = []
        if not can_email:
            del self.fields["send"]

    def clean(self) -> None:
        pasted, file = self.cleaned_data.get("pasted"), self.cleaned_data.get("file")
        if not pasted and not file and not self.errors:
            self.add_error("pasted", "Type at least one reader, or choose a file.")
        for field, source in (("pasted", pasted), ("file", file and file.read(MAX_BYTES + 1))):
            if source:
                with report_input_errors(self, field):
                    self.invitees += read_reader_list(source)


class OpenLinkForm(forms.Form):
    cap = forms.IntegerField(
        label="Most readers who may join",
        min_value=0,
        max_value=MAX_READERS,
        help_text="0 closes the link. Those who joined can still finish.",
    )
