"""The forms that edit a block and its questions."""

from typing import Any

from django import forms

from studies.core.forms import set_choices
from studies.core.models import Project
from studies.datasets.models import Arm
from studies.design.form_fields import (
    TextareaField,
    split_lines,
    validate_lines,
)
from studies.design.library import build_landmark_question, get_ready_made_questions
from studies.design.protocol import Block
from studies.design.question_types.base import Question

_RELOAD_ARMS_ATTRIBUTES = {
    "hx-get": "",
    "hx-include": "[name=dataset], [name=kind]",
    "hx-select": "#arms",
    "hx-target": "#arms",
    "hx-swap": "outerHTML",
    "hx-sync": "closest form:replace",
}


class BlockForm(forms.Form):
    name = forms.CharField(max_length=300, help_text="For your team. Readers never see it.")
    instructions = TextareaField("Readers see them when the block begins.", rows=2)
    dataset = forms.ChoiceField(widget=forms.Select(_RELOAD_ARMS_ATTRIBUTES))
    kind = forms.ChoiceField(
        label="Shows",
        choices=[("volume", "Volumes"), ("still", "Stills"), ("video", "Videos")],
        widget=forms.Select(_RELOAD_ARMS_ATTRIBUTES),
    )
    layout = forms.ChoiceField(choices=[("single", "One at a time"), ("pair", "In pairs")])
    arms = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    baseline = forms.ChoiceField(required=False, help_text="The other arms are compared with it.")
    reference = forms.TypedChoiceField(
        required=False, empty_value=None, help_text="Shown beside them, and labelled."
    )
    case_count = forms.IntegerField(
        label="Cases to draw", required=False, min_value=1, help_text="Empty for all."
    )
    repeats = forms.IntegerField(
        label="Hidden repeats", min_value=0, help_text="Cases shown once more, to test consistency."
    )
    window_low = forms.FloatField(
        label="Window from", required=False, help_text="For volumes. Empty: the usual one."
    )
    window_high = forms.FloatField(label="Window to", required=False)
    practice = forms.BooleanField(
        label="Practice block",
        required=False,
        help_text="It comes first and is not analysed. Its cases are kept out of the other blocks.",
    )

    def __init__(self, data: Any, project: Project, block: Block, query: Any) -> None:
        """List the arms of the dataset and kind in `query`, or else of those in `block`."""
        low, high = block.window or (None, None)
        initial = dict(block) | {"window_low": low, "window_high": high}
        super().__init__(data, initial=initial | {"baseline": next(iter(block.arms), "")})
        datasets = list(project.datasets.order_by("-created_at").values_list("name", flat=True))
        dataset_name = query.get("dataset", block.dataset)
        dataset_choices = [(name, name) for name in datasets]
        if block.dataset and block.dataset not in datasets:
            dataset_choices.insert(0, ("", f"Choose… (there is no “{block.dataset}”)"))
        arms = Arm.objects.filter(
            dataset__project=project,
            dataset__name=dataset_name
            if dataset_name or block.dataset
            else next(iter(datasets), ""),
            stimuli__kind=query.get("kind", block.kind),
        )
        names = [(arm.name, arm.name) for arm in arms.distinct()]
        choices = {
            "dataset": dataset_choices,
            "arms": names,
            "baseline": [("", "Choose…"), *names],
            "reference": [("", "None"), *names],
        }
        for name, options in choices.items():
            set_choices(self, name, options)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        window = data.pop("window_low", None), data.pop("window_high", None)
        if window.count(None) == 1:
            self.add_error("window_high", "Give both ends of the window, or neither.")
        baseline = data.pop("baseline", "")
        arms = sorted(data.get("arms", []), key=lambda arm: arm != baseline)
        if len(arms) > 1 and baseline not in arms:
            self.add_error("baseline", "Choose one of the ticked arms as the baseline.")
        if (reference := data.get("reference")) in arms:
            self.add_error(
                "reference",
                f"“{reference}” is under test in this block. Showing it as the labelled reference "
                "would unblind it. Untick it, or choose another reference.",
            )
        return data | {"arms": arms, "window": None if None in window else window}


class AddQuestionsForm(forms.Form):
    chosen = forms.MultipleChoiceField(
        label="Questions",
        choices=lambda: [(name, name) for name in get_ready_made_questions()],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    landmarks = TextareaField(
        "One to a line. Each gets a visibility scale from 1 to 5.",
        label="Anatomical landmarks",
        rows=3,
    )

    def clean_landmarks(self) -> list[str]:
        lines = split_lines(self.cleaned_data["landmarks"])
        return validate_lines(list(dict.fromkeys(filter(None, lines))), 0, 50)

    def clean(self) -> None:
        if not self.errors and not any(self.cleaned_data.values()):
            self.add_error("chosen", "Choose a question, or name a landmark.")

    def build_questions(self) -> list[Question]:
        """Return the selected ready-made questions, then one for each landmark."""
        ready_made = get_ready_made_questions()
        chosen = [ready_made[name] for name in self.cleaned_data["chosen"]]
        return [*chosen, *map(build_landmark_question, self.cleaned_data["landmarks"])]


class QuestionForm(forms.Form):
    """Edits the fields that every question has, and those that its type adds."""

    text = forms.CharField(label="Question", max_length=300)
    required = forms.BooleanField(label="An answer is required", required=False)

    def __init__(self, data: Any, question: Question) -> None:
        super().__init__(data, initial=dict(question))
        type_fields = question.build_form_fields()
        self.fields.update(type_fields)
        self.order_fields(["text", *type_fields])
