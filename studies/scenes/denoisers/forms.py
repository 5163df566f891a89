from typing import Any

from django import forms

from inference.denoising.registry import BUNDLED_RENDER_MODEL, GAUSSIAN, NONE
from inference.rendering.frame import MAX_SIDE, MAX_SPP
from studies.core.forms import set_choices
from studies.core.models import Project
from studies.datasets.models import Stimulus
from studies.scenes.denoisers.choices import get_denoiser_choices
from studies.scenes.denoisers.trainings import RECIPE_CHOICES
from studies.scenes.references import MIN_REFERENCE_SPP
from studies.scenes.scenes import get_renderable_volumes
from training.render.plans import VIEWS_PER_TURN, TrialPlan

DEFAULT_TRIAL_PLAN = TrialPlan()


class VolumesField(forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def label_from_instance(self, obj: Stimulus) -> str:
        return f"{obj.case} ({obj.case.dataset}, {obj.arm})"


class ExperimentForm(forms.Form):
    name = forms.CharField(max_length=50)
    volumes = VolumesField(Stimulus.objects.none())

    def __init__(self, project: Project, data: Any = None) -> None:
        super().__init__(data)
        volumes = get_renderable_volumes().filter(case__dataset__project=project)
        volumes = volumes.defer("geometry", "provenance", "case__ct_geometry", "case__correction")
        set_choices(self, "volumes", volumes.order_by("case__dataset__name", "case__label"))
        if "filters" in self.fields:
            set_choices(self, "filters", get_denoiser_choices(project))


class RenderTrainingForm(ExperimentForm):
    recipes = forms.MultipleChoiceField(
        choices=RECIPE_CHOICES, widget=forms.CheckboxSelectMultiple, initial=["readroom"]
    )
    views = forms.IntegerField(label="Views of each volume", min_value=1, initial=VIEWS_PER_TURN)
    side = forms.IntegerField(
        label="Side of a view, in pixels", min_value=32, max_value=MAX_SIDE, initial=512
    )
    converged = forms.BooleanField(
        label="Converged targets, as in the paper",
        required=False,
        help_text="About 20 times slower than the usual independent render of 32 SPP.",
    )
    epochs = forms.IntegerField(
        min_value=1, required=False, help_text="Of 100 steps each. Leave it empty for the recipe's."
    )
    range_test = forms.BooleanField(label="Find the learning rate by a range test", required=False)


class ComparisonForm(ExperimentForm):
    filters = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple, initial=[NONE, GAUSSIAN, BUNDLED_RENDER_MODEL]
    )
    views = forms.IntegerField(
        label="Views of each volume",
        min_value=1,
        initial=DEFAULT_TRIAL_PLAN.views,
        help_text="Of every six, one has an unseen light and one an unseen transfer function.",
    )
    side = forms.IntegerField(
        label="Side of a view, in pixels",
        min_value=32,
        max_value=MAX_SIDE,
        initial=DEFAULT_TRIAL_PLAN.side,
    )
    reference_spp = forms.IntegerField(
        label="SPP of the references",
        min_value=MIN_REFERENCE_SPP,
        max_value=MAX_SPP,
        initial=DEFAULT_TRIAL_PLAN.reference_spp,
    )
