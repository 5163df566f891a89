from typing import Any

from django import forms
from django.core.validators import RegexValidator

from inference.modalities import list_scan_modalities
from inference.volumes.regions import NOISE_RADII_MM
from inference.volumes.volume import Units
from studies.core.forms import set_choices
from studies.datasets.models import Arm, Dataset, DicomServer, Region
from studies.datasets.regions import Ellipsoid

FILE_UNITS = [
    ("", "Judge by the values"),
    (Units.SUV, "SUVbw"),
    (Units.HU, "Hounsfield units"),
    (Units.ARBITRARY, "Other units"),
]


class ImportOptionsForm(forms.Form):
    """Import options. The page's script posts them to the API, so the field names match it."""

    arm = forms.CharField(
        label="Arm",
        max_length=100,
        required=False,
        help_text="Name a new arm for images made elsewhere. You see how they match the cases "
        "before anything is stored.",
    )
    arm_folders = forms.BooleanField(label="Each folder is an arm of its own", required=False)
    keep_names = forms.BooleanField(
        label="File names identify nobody: keep them as case labels", required=False
    )
    file_units = forms.ChoiceField(
        label="NIfTI, NRRD and MetaImage files hold", choices=FILE_UNITS, required=False
    )
    time_frame = forms.IntegerField(
        label="Time frame of a dynamic series",
        min_value=1,
        required=False,
        widget=forms.NumberInput({"placeholder": "The last"}),
    )


class RenameDatasetForm(forms.Form):
    name = forms.CharField(label="Name of the dataset", max_length=150)

    def __init__(self, data: Any, dataset: Dataset) -> None:
        super().__init__(data, initial={"name": dataset.name})


class ArmRolesForm(forms.Form):
    baseline_arm = forms.ModelChoiceField(
        Arm.objects.none(),
        required=False,
        empty_label="Not chosen",
        help_text="The standard images. They are denoised by default, and the other arms are "
        "tested against them.",
    )
    reference_arm = forms.ModelChoiceField(
        Arm.objects.none(),
        required=False,
        empty_label="Not chosen",
        help_text="The images closest to the truth, such as a high-count scan. NRMSE, PSNR and "
        "SSIM are measured against them. Without such images, choose the baseline.",
    )

    def __init__(self, data: Any, dataset: Dataset) -> None:
        super().__init__(data)
        for name in self.fields:
            set_choices(self, name, dataset.arms.all())
            self.initial[name] = getattr(dataset, f"{name}_id")
            if self.initial[name]:
                self.fields[name].empty_label = None  # type: ignore[attr-defined]


class CorrectionForm(forms.Form):
    """The fields of `SuvCorrection`, which validates their ranges."""

    weight_kg = forms.FloatField(label="Weight (kg)", required=False)
    dose_mbq = forms.FloatField(label="Injected dose (MBq)", required=False)
    uptake_min = forms.FloatField(label="Injection to scan (min)", required=False)
    half_life_s = forms.FloatField(label="Half-life (s)", required=False)
    height_m = forms.FloatField(label="Height (m)", required=False)
    sex = forms.ChoiceField(
        choices=[("", "As recorded"), ("F", "Female"), ("M", "Male"), ("O", "Other")],
        required=False,
    )
    units = forms.ChoiceField(
        label="Units, if not recorded",
        choices=[("", "As recorded"), ("BQML", "Bq/ml"), ("GML", "SUV")],
        required=False,
    )
    decay_correction = forms.ChoiceField(
        label="Decay correction, if not recorded",
        choices=[
            ("", "As recorded"),
            ("START", "To the start of the scan"),
            ("ADMIN", "To the injection"),
            ("NONE", "None"),
        ],
        required=False,
    )

    def show_recorded(self, recorded: dict[str, float | None]) -> None:
        """Show each of the `recorded` values as its field's placeholder."""
        for name, value in recorded.items():
            hint = "Not recorded" if value is None else f"Recorded: {value:.5g}"
            self.fields[name].widget.attrs["placeholder"] = hint


def _make_viewer_field(
    viewer_value: str, label: str, radius: float | None = None
) -> forms.FloatField:
    """Return a field that the case viewer fills from its crosshair or sphere."""
    widget = forms.NumberInput({"data-viewer": viewer_value})
    min_value = 0.1 if radius else -1e5
    return forms.FloatField(
        label=label, widget=widget, initial=radius, min_value=min_value, max_value=1e5
    )


class EllipsoidForm(forms.Form):
    kind = forms.ChoiceField(choices=Region.Kind.choices, initial=Region.Kind.LIVER)
    x = _make_viewer_field("x", "Centre x (mm)")
    y = _make_viewer_field("y", "Centre y (mm)")
    z = _make_viewer_field("z", "Centre z (mm)")
    across = _make_viewer_field("radius", "Radius x", NOISE_RADII_MM[0])
    down = _make_viewer_field("radius", "Radius y", NOISE_RADII_MM[1])
    along = _make_viewer_field("radius", "Radius z", NOISE_RADII_MM[2])
    unit = forms.ChoiceField(label="Radii in", choices=[("mm", "mm"), ("voxels", "voxels")])
    threshold = forms.FloatField(
        label="Threshold (%)",
        min_value=0,
        max_value=100,
        required=False,
        widget=forms.NumberInput({"placeholder": "None"}),
    )

    @property
    def ellipsoid(self) -> Ellipsoid:
        data = self.cleaned_data
        radii = data["across"], data["down"], data["along"]
        in_voxels = radii if data["unit"] == "voxels" else None
        return Ellipsoid([data[axis] for axis in "xyz"], radii, in_voxels, data["threshold"] or 0)


class SearchForm(forms.Form):
    server = forms.ModelChoiceField(DicomServer.objects.none(), empty_label=None)
    patient_id = forms.CharField(label="Patient ID", max_length=64, required=False)
    patient_name = forms.CharField(label="Patient's name", max_length=64, required=False)
    accession_number = forms.CharField(max_length=16, required=False)
    from_date = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    to_date = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    modality = forms.ChoiceField(
        choices=[
            ("", "Any"),
            *((spec.dicom_code, spec.modality.value) for spec in list_scan_modalities()),
        ],
        required=False,
    )


class ServerForm(forms.ModelForm):
    class Meta:
        model = DicomServer
        fields = ["name", "url", "username", "secret", "proxy_url", "accepts_results", "projects"]
        labels = {"projects": "Projects that may use it"}
        widgets = {
            "secret": forms.PasswordInput({"autocomplete": "off"}),
            "projects": forms.CheckboxSelectMultiple,
        }

    def clean_url(self) -> str:
        return self._clean_address(
            "url",
            r"^https?://[\w.-]+(:\d{1,5})?(/[^\s?#]*)?\Z",
            "Give http:// or https://, the host and the path, with no password in it.",
        )

    def clean_proxy_url(self) -> str:
        return self._clean_address(
            "proxy_url",
            r"^(https?://[\w.-]+(:\d{1,5})?)?\Z",
            "Give http:// or https://, the proxy's host and its port, with no password or path.",
        )

    def _clean_address(self, field_name: str, pattern: str, message: str) -> str:
        address = self.cleaned_data[field_name].rstrip("/")
        RegexValidator(pattern, message)(address)
        return address

    def clean_secret(self) -> str:
        """Return the new secret, or else the stored one unless the URL or proxy has changed."""
        has_new_proxy = "proxy_url" in self.changed_data and self["proxy_url"].data
        is_rerouted = "url" in self.changed_data or has_new_proxy
        return self.cleaned_data["secret"] or ("" if is_rerouted else self.instance.secret)
