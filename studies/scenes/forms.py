from typing import Any

from django import forms

from inference.denoising.registry import NONE
from inference.rendering.frame import MAX_SIDE, MAX_SPP
from studies.core.forms import set_choices
from studies.core.models import Project
from studies.scenes.denoisers.choices import get_denoiser_choices
from studies.scenes.models import StoredScene
from studies.scenes.options import RenderingOptions
from studies.scenes.references import MIN_REFERENCE_SPP
from studies.scenes.scenes import get_scenes_with_volumes

DEFAULTS = RenderingOptions()


def get_added_denoiser_choices(project: Project) -> list[tuple[str, str]]:
    """Return the choices of denoiser except "none", whose arms every rendering has."""
    return [choice for choice in get_denoiser_choices(project).items() if choice[0] != NONE]


class RenderForm(forms.Form):
    name = forms.CharField(label="Name of the new dataset", max_length=150, initial="Renderings")
    scenes = forms.ModelMultipleChoiceField(
        StoredScene.objects.none(),
        widget=forms.CheckboxSelectMultiple,
        help_text="Each becomes a case.",
    )
    stills = forms.BooleanField(label="Stills at 1 SPP, at 10 SPP and converged", required=False)
    videos = forms.BooleanField(label="A video of the recorded path, or of a turn", required=False)
    filters = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Each adds arms beside the unfiltered ones, now or later. The survey compares "
        "the Gaussian blur with a denoiser: one of Readroom’s, or Intel’s OIDN.",
    )
    width = forms.IntegerField(min_value=16, max_value=MAX_SIDE)
    height = forms.IntegerField(min_value=16, max_value=MAX_SIDE)
    max_spp = forms.IntegerField(
        label="Most samples per pixel",
        min_value=1,
        max_value=MAX_SPP,
        help_text="For the converged still. If one stops at this cap, the arm's name says so. "
        f"Below {MIN_REFERENCE_SPP} it is not a reference.",
    )
    seed = forms.IntegerField(min_value=0, max_value=2**31)

    def __init__(self, project: Project, data: Any = None) -> None:
        scenes = get_scenes_with_volumes().filter(volume__case__dataset__project=project)
        initial = dict(DEFAULTS) | {"scenes": list(scenes.values_list("pk", flat=True))}
        super().__init__(data, initial=initial)
        set_choices(self, "scenes", scenes if data else scenes.select_related(None).only("name"))
        set_choices(self, "filters", get_added_denoiser_choices(project))

    def get_options(self) -> RenderingOptions:
        """Return the `RenderingOptions` of a valid form."""
        return RenderingOptions.parse(
            {name: self.cleaned_data[name] for name in RenderingOptions.model_fields}
        )
