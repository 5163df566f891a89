from typing import Any

from django import forms

from studies.core.forms import set_choices
from studies.design.models import Phase, Reader
from studies.results.phases import get_unblinding_time
from studies.results.versions import MAX_REASON

TABLE_INPUT = forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"})
AMENDMENT_HELP = (
    "The page and the report list the amendment with this reason. The earlier results are kept."
)


class ExclusionForm(forms.Form):
    reader = forms.ModelChoiceField(Reader.objects.none(), empty_label="Choose…")
    reason = forms.CharField(
        max_length=MAX_REASON,
        help_text="It stays in the report and the audit log, so do not name the person.",
    )

    def __init__(self, phase: Phase, *args: Any) -> None:
        super().__init__(*args)
        set_choices(self, "reader", phase.readers.all())


class TruthForm(forms.Form):
    table = forms.FileField(
        label="Truth table",
        widget=TABLE_INPUT,
        help_text="CSV or XLSX with the columns case and truth (1 or 0). For marks, give a row "
        "for each lesion, with lesion, x_mm, y_mm and z_mm (patient coordinates, LPS).",
    )
    reason = forms.CharField(max_length=MAX_REASON, help_text=AMENDMENT_HELP)

    def __init__(self, phase: Phase, data: Any = None, files: Any = None) -> None:
        super().__init__(data, files, auto_id="truth_%s")
        self.fields["reason"].required = get_unblinding_time(phase) is not None
        if not phase.ended_at:
            del self.fields["reason"]


class ResultAmendmentForm(forms.Form):
    reason = forms.CharField(max_length=MAX_REASON, help_text=AMENDMENT_HELP)

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, auto_id="amendment_%s")
