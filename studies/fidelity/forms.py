from typing import Any

from django import forms
from pydantic import ValidationError

from inference.lesions.settings import LesionSettings
from studies.core.forms import set_choices
from studies.datasets.models import Arm, Dataset
from studies.experiments.denoisers import get_default_denoiser, get_ready_denoisers
from studies.experiments.denoising import get_default_source_arm
from studies.experiments.forms import NumbersField, make_model_choice_field
from studies.experiments.models import Denoiser
from studies.fidelity.checks import MAX_CASES, MAX_LESIONS_PER_KIND
from studies.fidelity.insertion import MAX_LESIONS
from studies.fidelity.sources import get_suv_arms

DEFAULT_SETTINGS = LesionSettings()


class LesionSettingsForm(forms.Form):
    """After validation, `cleaned_data` holds the keyword arguments of the service function."""

    arm = make_model_choice_field(Arm, "Scans", required=False)
    diameters_mm = NumbersField(label="Diameters (mm)", initial="7, 10, 15, 22")
    contrasts = NumbersField(initial="2, 4, 8", help_text="4 is four times the uptake around it.")
    resolution_mm = forms.FloatField(
        label="Scanner resolution (FWHM, mm)", initial=DEFAULT_SETTINGS.resolution_mm
    )
    seed = forms.IntegerField(initial=DEFAULT_SETTINGS.seed)

    def __init__(self, data: Any, dataset: Dataset, prefix: str | None = None) -> None:
        super().__init__(data, prefix=prefix)
        set_choices(self, "arm", get_suv_arms(dataset))
        self.initial["arm"] = get_default_source_arm(dataset)

    def clean(self) -> dict[str, Any]:
        cleaned_data = self.cleaned_data
        fields = {
            name: cleaned_data.pop(name)
            for name in LesionSettings.model_fields
            if name in cleaned_data
        }
        try:
            cleaned_data["recipe"] = LesionSettings(**fields)
        except ValidationError as error:
            for detail in error.errors():
                if (name := str(detail["loc"][0])) not in self.errors:
                    self.add_error(name, f"{detail['msg'].replace('Input', 'Each value')}.")
        return cleaned_data


class FidelityCheckForm(LesionSettingsForm):
    denoiser = make_model_choice_field(Denoiser, "Denoiser")
    reference = make_model_choice_field(
        Arm, "Judge hot spots against", required=False, empty_label="The input"
    )
    cases = forms.IntegerField(label="Cases to use", min_value=1, max_value=MAX_CASES, initial=10)
    lesions_of_each_kind = forms.IntegerField(
        label="Lesions of each size and contrast",
        min_value=1,
        max_value=MAX_LESIONS_PER_KIND,
        initial=60,
        help_text="An aim: a scan takes as many as fit.",
    )
    field_order = ["denoiser", "arm", "reference"]

    def __init__(self, data: Any, dataset: Dataset, prefix: str | None = None) -> None:
        super().__init__(data, dataset, prefix)
        set_choices(self, "denoiser", get_ready_denoisers(dataset.project))
        self.initial["denoiser"] = get_default_denoiser(dataset.project)
        set_choices(self, "reference", get_suv_arms(dataset))


class LesionInsertionForm(LesionSettingsForm):
    name = forms.CharField(label="Name of the new dataset", max_length=150, required=False)
    percent = forms.FloatField(
        label="Cases that get lesions (%)", min_value=1, max_value=100, initial=50
    )
    most_in_a_case = forms.IntegerField(
        label="Most lesions in a case", min_value=1, max_value=MAX_LESIONS, initial=3
    )
    field_order = ["name", "arm", "percent", "most_in_a_case"]
