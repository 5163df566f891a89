"""The form of the sample-size page."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.core import signing
from django.core.files.uploadedfile import UploadedFile

from inference.errors import InputError
from studies.core.forms import set_choices
from studies.design.models import Study
from studies.results.forms import TABLE_INPUT
from studies.results.planning import TYPICAL, list_pilots, load_source, read_uploaded_pilots
from studies.tables.sheets import MAX_BYTES

if TYPE_CHECKING:
    from studies.statistics.planning import PlanningSource

SIGNING_SALT = "readroom.planning.uploaded-pilots"
VARIANCE_FIELDS = ("arm_reader", "arm_case", "residual")


def _make_variance_field(label: str, help_text: str, min_value: float = 0) -> forms.FloatField:
    return forms.FloatField(
        label=label, help_text=help_text, required=False, min_value=min_value, max_value=1e6
    )


class PlanningForm(forms.Form):
    """Always bound, so that the page opens with a plan.

    A browser clears a file input after each submit. The hidden field `uploaded` therefore carries
    the variances of an uploaded table, signed; the table itself is never stored.
    """

    pilot = forms.ChoiceField(help_text="Finished pilots and unblinded studies of this project.")
    table = forms.FileField(
        label="Or a pilot from elsewhere",
        required=False,
        widget=TABLE_INPUT,
        help_text="CSV or XLSX with the columns reader, case, arm and score. "
        "It is added to the pilots above.",
    )
    uploaded = forms.CharField(required=False, widget=forms.HiddenInput)
    effect = forms.FloatField(
        label="Smallest difference that matters",
        required=False,
        min_value=0.001,
        max_value=1000,
        help_text="By default 0.5 of a score, 0.15 above an even share of choices, or 0.05 of AUC.",
    )
    power = forms.IntegerField(label="Power (%)", min_value=50, max_value=99)
    arm_reader = _make_variance_field("Arm × reader", "How much readers differ about an arm.")
    arm_case = _make_variance_field("Arm × case", "How much an arm’s effect differs by case.")
    residual = _make_variance_field("Residual", "The error of one score.", min_value=0.0001)

    def __init__(self, study: Study, data: dict[str, Any], files: Any = None) -> None:
        from studies.statistics.simulation import ASSUMED_VARIANCES

        self.study, self.project_pilots = study, list_pilots(study)
        self.uploaded_pilots: dict[str, PlanningSource] = {}
        self.values = dict(data or {"pilot": next(iter(self.project_pilots)), "power": 80})
        for name, default in ASSUMED_VARIANCES:
            self.values[name] = self.values.get(name) or default
        super().__init__(self.values, files)
        self._restore_uploaded_pilots()

    def clean_table(self) -> UploadedFile | None:
        """Replace the uploaded pilots with those of a new `table`, and select the first."""
        if table := self.cleaned_data["table"]:
            try:
                sources = read_uploaded_pilots(self.study, table.name, table.read(MAX_BYTES + 1))
            except InputError as error:
                raise forms.ValidationError(str(error)) from None
            payload = [source.model_dump(mode="json") for source in sources]
            self.values["uploaded"] = signing.dumps(payload, salt=SIGNING_SALT, compress=True)
            self._restore_uploaded_pilots()
            self.values["pilot"] = self.cleaned_data["pilot"] = next(iter(self.uploaded_pilots))
            self.errors.pop("pilot", None)
        return table

    def get_source(self) -> "PlanningSource":
        """Return the variances of the selected pilot, or the stated ones. The form is valid."""
        from studies.statistics.planning import Variances

        key = self.cleaned_data["pilot"]
        source = self.uploaded_pilots.get(key) or load_source(self.study, key)
        if key == TYPICAL:
            stated = {name: self.cleaned_data[name] for name in VARIANCE_FIELDS}
            source.pilot.variances = Variances(**stated)
        return source

    def _restore_uploaded_pilots(self) -> None:
        """Offer the pilots in `uploaded`. With a bad signature, selecting one is a field error."""
        from studies.statistics.planning import PlanningSource

        try:
            payload = signing.loads(self.values.get("uploaded", ""), salt=SIGNING_SALT)
        except signing.BadSignature:
            payload = []
        self.uploaded_pilots = {
            f"upload/{index}": PlanningSource(**fields) for index, fields in enumerate(payload)
        }
        labels = {key: source.label for key, source in self.uploaded_pilots.items()}
        set_choices(self, "pilot", (labels | self.project_pilots).items())
