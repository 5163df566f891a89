import re
from typing import Any

from django import forms
from django.db.models import QuerySet

from inference.errors import InputError
from inference.volumes.volume import Units
from studies.core.forms import set_choices
from studies.core.models import Project
from studies.datasets.arms import get_baseline_arm, get_reference_arm
from studies.datasets.models import Arm, Case, Dataset, Region
from studies.experiments.denoisers import (
    ENGINES,
    get_default_denoiser,
    get_ready_denoisers,
    is_superseded,
)
from studies.experiments.denoising import get_default_source_arm, get_source_arms
from studies.experiments.models import Denoiser, TrainingRun
from studies.experiments.simulation import DEFAULT_LESION_COUNT, MAX_CASES, MAX_LESIONS

UNITS = [(Units.SUV.value, "SUV (body weight)"), (Units.ARBITRARY.value, "Not converted to SUV")]
RECIPES = [("readroom", "Readroom’s: keeps lesions"), ("paper", "The paper’s: needs a GPU")]
NO_SELECTION = "Choose an arm"
PLANES = [(name, name.title()) for name in ("coronal", "axial", "sagittal")]


class NumbersField(forms.CharField):
    """A list of numbers, separated by spaces, commas, semicolons or ×."""

    def clean(self, value: Any) -> list[float]:
        text = super().clean(value).lower().replace("mm", " ").replace("%", " ")
        if re.search(r"\d,\d", text) and re.search(r",\s+\S", text):
            raise forms.ValidationError(
                "It is unclear which commas separate the numbers. Put semicolons between them."
            )
        # A comma between digits is a decimal mark wherever another character separates the numbers.
        if re.search(r"[\d.]\s*[x×*;]\s*\d|\d\s+\d", text):
            text = re.sub(r"(?<=\d),(?=\d)", ".", text)
        return [forms.FloatField().clean(part) for part in re.findall(r"[^\sx×*;,]+", text)]


def make_model_choice_field(model: Any, label: str, **options: Any) -> forms.ModelChoiceField:
    """Return a choice among rows of `model`, whose queryset the form sets in `__init__`."""
    options.setdefault("empty_label", None)
    return forms.ModelChoiceField(model.objects.none(), label=label, **options)


class GaussianForm(forms.Form):
    fwhm_mm = forms.FloatField(label="Full width at half maximum (mm)")


class ModelUploadForm(forms.Form):
    """Uploads an ONNX model. A file that has a Readroom card needs only `name`."""

    file = forms.FileField(label="ONNX file", widget=forms.FileInput({"accept": ".onnx"}))
    name = forms.CharField(max_length=100)
    units = forms.ChoiceField(label="It takes PET in", choices=UNITS)
    spacing_mm = NumbersField(
        label="Its voxel size (mm)",
        required=False,
        help_text="x, y and z, such as 4 × 4 × 3. Scans are resampled to it. Empty: any size.",
    )
    training_data = forms.CharField(label="What it was trained on", max_length=500, required=False)
    simulated = forms.BooleanField(label="It was trained on simulated data", required=False)

    def __init__(self, data: Any = None, files: Any = None, *, for_renders: bool = False) -> None:
        super().__init__(data, files)
        for name in ("units", "spacing_mm") if for_renders else ():
            del self.fields[name]

    def clean_spacing_mm(self) -> tuple[float, ...] | None:
        sides = self.cleaned_data["spacing_mm"]
        if len(sides) not in (0, 1, 3):
            raise forms.ValidationError("Give three sides, or one for a cube.")
        return tuple((sides * 3)[:3]) or None


class SimulationForm(forms.Form):
    name = forms.CharField(label="Dataset name", max_length=150, initial="Simulated patients")
    cases = forms.IntegerField(label="Patients", min_value=1, max_value=MAX_CASES, initial=12)
    lesions = forms.IntegerField(
        label="Lesions in each", min_value=0, max_value=MAX_LESIONS, initial=DEFAULT_LESION_COUNT
    )
    seed = forms.IntegerField(label="First seed", min_value=0, max_value=10**9, initial=1)


class DenoiseForm(forms.Form):
    denoiser = make_model_choice_field(Denoiser, "Denoiser")
    source_arm = make_model_choice_field(Arm, "Arm to denoise", empty_label=NO_SELECTION)
    name = forms.CharField(
        label="Name of the new arm",
        max_length=100,
        required=False,
        help_text="By default, the denoiser’s name.",
    )
    engine = forms.ChoiceField(choices=ENGINES)

    def __init__(self, data: Any, dataset: Dataset, denoiser_id: str | None) -> None:
        initial = {
            "denoiser": denoiser_id or get_default_denoiser(dataset.project),
            "source_arm": get_default_source_arm(dataset),
        }
        super().__init__(data, initial=initial)
        set_choices(self, "denoiser", get_ready_denoisers(dataset.project))
        self.fields["denoiser"].label_from_instance = _format_denoiser  # type: ignore[attr-defined]
        set_choices(self, "source_arm", get_source_arms(dataset))


class ReferenceForm(forms.Form):
    reference = make_model_choice_field(
        Arm, "Reference for NRMSE, PSNR and SSIM", empty_label=NO_SELECTION
    )

    def __init__(self, data: Any, dataset: Dataset) -> None:
        super().__init__(data, initial={"reference": get_reference_arm(dataset)})
        set_choices(self, "reference", get_source_arms(dataset))


class AnalysisForm(forms.Form):
    against = make_model_choice_field(Arm, "Test each arm against", required=False)
    margin = forms.FloatField(
        label="Equivalence margin (%)", min_value=0.1, max_value=100, required=False
    )

    def __init__(self, query: Any, dataset: Dataset) -> None:
        baseline = get_default_source_arm(dataset)
        super().__init__({"margin": 5, "against": baseline and baseline.pk} | query.dict())
        set_choices(self, "against", get_source_arms(dataset))

    def get_options(self) -> dict[str, Any]:
        """Return the options of the analysis, or raise `InputError` for the first invalid field."""
        for name, errors in self.errors.items():
            raise InputError(f"{self.fields[name].label}: {errors[0]}")
        against, margin = map(self.cleaned_data.get, ("against", "margin"))
        return {"against": against and against.name, "margin": 1 + (margin or 5) / 100}


class SlicesForm(forms.Form):
    region = make_model_choice_field(Region, "Through the hottest voxel of", required=False)
    plane = forms.ChoiceField(choices=PLANES, required=False)

    def __init__(self, query: Any, case: Case) -> None:
        self.regions = case.regions.order_by("kind", "created_at")
        super().__init__(query)
        set_choices(self, "region", self.regions)


class CountLevelsForm(forms.Form):
    clinical = make_model_choice_field(Arm, "Clinical scans", empty_label=NO_SELECTION)
    full_count = make_model_choice_field(
        Arm, "Training scans with all their counts", empty_label=NO_SELECTION
    )

    def __init__(self, query: Any, project: Project) -> None:
        arms = _get_scanned_pet_arms(project)
        references = arms.filter(reference_of__isnull=False, baseline_of=None)
        initial = {"full_count": references[0]} if len(references) == 1 else {}
        super().__init__(query or None, initial=initial)
        for name in self.fields:
            set_choices(self, name, arms)
            self.fields[name].label_from_instance = _format_arm  # type: ignore[attr-defined]


class PetTrainingForm(forms.Form):
    name = forms.CharField(label="Name of the new denoiser", max_length=100)
    inputs = forms.ModelMultipleChoiceField(
        Arm.objects.none(), label="Low-count arms", widget=forms.CheckboxSelectMultiple
    )
    target = make_model_choice_field(Arm, "High-count arm", empty_label=NO_SELECTION)
    durations_s = NumbersField(
        label="Duration of each pass (s)", required=False, help_text="In that order. Empty: equal."
    )
    patients = forms.IntegerField(min_value=1, max_value=MAX_CASES, initial=27)
    count_shares = NumbersField(label="Count levels (%)", initial="20, 30, 40")
    recipe = forms.ChoiceField(choices=RECIPES)
    epochs = forms.IntegerField(
        min_value=1,
        max_value=10_000,
        required=False,
        help_text="Of 100 steps. Empty: the recipe’s.",
    )
    folds = forms.IntegerField(
        min_value=0, max_value=20, initial=3, help_text="Of cross-validation by subject. 0: none."
    )

    FIELDS_BY_SOURCE = {
        TrainingRun.Source.PAIRS: {"inputs", "target"},
        TrainingRun.Source.PASSES: {"inputs", "durations_s", "count_shares"},
        TrainingRun.Source.SIMULATION: {"patients", "count_shares"},
    }

    def __init__(self, data: Any, source: TrainingRun.Source, dataset: Dataset | None) -> None:
        super().__init__(data)
        if dataset:
            scanned, target = _get_scanned_arms(dataset), get_reference_arm(dataset)
            if target not in scanned or target == get_baseline_arm(dataset):
                target = None  # a reference that is also the baseline implies no higher count
            set_choices(self, "inputs", scanned)
            set_choices(self, "target", scanned)
            is_paired = source == TrainingRun.Source.PAIRS
            if target or not is_paired:
                self.initial["inputs"] = [arm for arm in scanned if not is_paired or arm != target]
            self.initial["target"] = target
        if source == TrainingRun.Source.PASSES:
            self.fields["inputs"].label = "Passes"
        for name in set().union(*self.FIELDS_BY_SOURCE.values()) - self.FIELDS_BY_SOURCE[source]:
            del self.fields[name]

    def clean_count_shares(self) -> list[float]:
        percents = self.cleaned_data["count_shares"]
        if not percents or not all(1 <= percent < 100 for percent in percents):
            raise forms.ValidationError("Give percentages from 1 to 99, such as 20, 30, 40.")
        return [percent / 100 for percent in percents]


def _get_scanned_arms(dataset: Dataset) -> QuerySet[Arm]:
    return get_source_arms(dataset).exclude(origin=Arm.Origin.DENOISED)


def _get_scanned_pet_arms(project: Project) -> QuerySet[Arm]:
    scanned = [arm.pk for dataset in project.datasets.all() for arm in _get_scanned_arms(dataset)]
    arms = Arm.objects.filter(pk__in=scanned)
    return arms.select_related("dataset").order_by("dataset__name", "created_at")


def _format_denoiser(denoiser: Denoiser) -> str:
    return f"{denoiser} (superseded)" if is_superseded(denoiser) else denoiser.name


def _format_arm(arm: Arm) -> str:
    return f"{arm.dataset}: {arm}"
