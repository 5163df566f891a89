"""The forms that create a study, edit its settings, amend it and withdraw a case."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.html import format_html

from studies.core.forms import set_choices
from studies.core.models import Project
from studies.datasets.models import Case, Dataset, Region, Stimulus
from studies.design import editing
from studies.design.amendments import AMENDABLE_FIELDS
from studies.design.form_fields import TextareaField
from studies.design.presets import PRESETS
from studies.design.protocol import Protocol
from studies.design.template_arms import get_arms
from studies.design.validation import get_endpoint_choices
from studies.fidelity.sources import INSERTED_ORIGIN_PREFIX

TEMPLATE_LABEL = '<span>{} <br><small class="muted">{}</small></span>'


class NewStudyForm(forms.Form):
    preset = forms.ChoiceField(
        label="Template",
        choices=[
            (key, format_html(TEMPLATE_LABEL, preset.name, preset.summary))
            for key, preset in PRESETS.items()
        ],
        widget=forms.RadioSelect,
    )
    dataset = forms.ModelChoiceField(Dataset.objects.none(), empty_label=None)
    name = forms.CharField(
        required=False, max_length=150, help_text="For your team; by default, the template's name."
    )

    def __init__(self, data: Any, project: Project, dataset_id: str | None) -> None:
        datasets = project.datasets.order_by("-created_at")
        selected_dataset = next(
            (dataset for dataset in datasets if str(dataset.pk) == dataset_id), datasets.first()
        )
        pictures = Stimulus.objects.filter(arm__dataset=selected_dataset).exclude(
            kind=Stimulus.Kind.VOLUME
        )
        inserted = Region.objects.filter(
            case__dataset=selected_dataset, origin__startswith=INSERTED_ORIGIN_PREFIX
        )
        preset = "rendering" if pictures.exists() else "detection" if inserted.exists() else "pet"
        super().__init__(data, initial={"dataset": selected_dataset, "preset": preset})
        set_choices(self, "dataset", datasets)

    def clean(self) -> dict[str, Any]:
        """Return the `name` and `protocol` arguments of `create_study`."""
        if self.errors:
            return self.cleaned_data
        preset, dataset = PRESETS[self.cleaned_data["preset"]], self.cleaned_data["dataset"]
        protocol = preset.build(dataset)
        kinds = {block.kind for block in protocol.blocks}
        if kinds and all(len(get_arms(dataset, kind)) < 2 for kind in kinds):
            self.add_error(
                "dataset",
                f"This template finds no two arms to compare in {dataset}. Denoise or render it "
                "first, or choose another template.",
            )
        return {"name": self.cleaned_data["name"] or preset.name, "protocol": protocol}


class ProtocolFileForm(forms.Form):
    file = forms.FileField(
        label="Protocol file",
        widget=forms.FileInput({"accept": ".json"}),
        help_text="Exported from any study. It finds its datasets and arms by name.",
    )


class SettingsForm(forms.Form):
    title = forms.CharField(max_length=300, help_text="Readers see it.")
    instructions = TextareaField("Shown before the first image. Do not say what the arms are.")
    consent = TextareaField("Use the wording that your ethics board approved.", rows=6)
    crossover = forms.BooleanField(
        label="Spread a case's versions over sittings",
        required=False,
        help_text="One sitting for each arm, and one more if there are hidden repeats.",
    )
    washout_days = forms.FloatField(
        label="Washout (days)", min_value=0, max_value=365, help_text="Between sittings."
    )
    min_gap = forms.IntegerField(
        label="Minimum gap (screens)",
        min_value=0,
        max_value=1000,
        help_text="Between a case's versions, where they share a sitting.",
    )
    seed = forms.IntegerField(
        min_value=0, max_value=2**53 - 1, help_text="Decides the cases drawn and every order."
    )
    corrections = forms.ChoiceField(
        label="Readers may correct",
        choices=[
            ("none", "Nothing"),
            ("previous", "The screen before"),
            ("any", "Any screen of the sitting"),
        ],
    )
    allow_cannot_assess = forms.BooleanField(
        label="Allow “cannot assess”, with a reason", required=False
    )
    break_every = forms.IntegerField(
        label="Suggest a break every",
        min_value=0,
        max_value=1000,
        help_text="Screens; 0 for never.",
    )
    primary = forms.TypedChoiceField(label="Primary endpoint", required=False, empty_value=None)
    margin = forms.FloatField(
        label="Equivalence margin",
        min_value=1.0001,
        max_value=2,
        help_text="For SUVs, as a ratio: 1.05 is 5%.",
    )
    auc_margin = forms.FloatField(
        label="Non-inferiority margin", min_value=0.001, max_value=0.5, help_text="For AUCs."
    )
    zeros = forms.ChoiceField(
        label="Equal scores in Wilcoxon's test",
        choices=[("wilcoxon", "Dropped (Wilcoxon)"), ("pratt", "Ranked, then dropped (Pratt)")],
    )

    def __init__(self, data: Any, protocol: Protocol) -> None:
        super().__init__(data, initial=dict(protocol))
        choices = get_endpoint_choices(protocol)
        placeholder = {} if protocol.primary in choices else {"": "Choose…"}
        set_choices(self, "primary", (placeholder | choices).items())

    def apply_changes(self, protocol: Protocol) -> Protocol:
        """Return `protocol` with these settings. A changed consent text gets a new version."""
        is_reworded = self.cleaned_data["consent"] != protocol.consent
        version = protocol.consent_version + is_reworded
        return protocol.replace_fields(**self.cleaned_data, consent_version=version)


class ProtocolAmendmentForm(forms.Form):
    def __init__(self, data: Any, protocol: Protocol) -> None:
        super().__init__(data, initial=dict(protocol))
        settings = SettingsForm(None, protocol).fields
        self.fields = {name: settings[name] for name in AMENDABLE_FIELDS}
        for block in protocol.blocks:
            self.fields[f"block-{block.key}"] = TextareaField(
                label=f"{block.name}: instructions", initial=block.instructions, rows=2
            )
            for number, question in enumerate(block.questions, 1):
                self.fields[f"question-{question.key}"] = forms.CharField(
                    label=f"{block.name}: question {number}",
                    initial=question.text,
                    max_length=300,
                    disabled=question.key == protocol.primary,
                    help_text="The primary endpoint is frozen."
                    * (question.key == protocol.primary),
                )
        self.fields["reason"] = TextareaField(
            "It is kept with the amendment.", label="Reason", required=True, rows=2
        )

    def apply_changes(self, protocol: Protocol) -> Protocol:
        """Return `protocol` with the form's wording and policy."""
        data = self.cleaned_data
        for block in protocol.blocks:
            questions = [
                dict(question) | {"text": data[f"question-{question.key}"]}
                for question in block.questions
            ]
            fields = {"instructions": data[f"block-{block.key}"], "questions": questions}
            protocol = editing.set_block(protocol, block.key, fields)
        return protocol.replace_fields(**{name: data[name] for name in AMENDABLE_FIELDS})


class WithdrawalForm(forms.Form):
    def __init__(self, data: Any, cases: QuerySet[Case], initial_case_id: str | None) -> None:
        super().__init__(data)
        self.fields["case"] = forms.ModelChoiceField(
            cases, initial=initial_case_id, empty_label="Choose…"
        )
        self.fields["reason"] = TextareaField("It appears in the report.", required=True, rows=2)
