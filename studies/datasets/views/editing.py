"""The forms that change a dataset's name and the roles of its arms."""

from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render

from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.edit_forms import bind_edit_form
from studies.core.forms import report_input_errors
from studies.core.models import Role
from studies.datasets import arms, services
from studies.datasets.forms import ArmRolesForm, RenameDatasetForm
from studies.datasets.models import Dataset


def render_edit_page(
    request: SignedInRequest, dataset: Dataset, form: forms.Form, title: str
) -> HttpResponse:
    context = {"project": dataset.project, "dataset": dataset, "form": form, "title": title}
    return render(request, "datasets/edit.html", context)


def rename_dataset(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    with bind_edit_form(request, dataset, lambda data: RenameDatasetForm(data, dataset)) as form:
        if form.is_valid():
            with report_input_errors(form, "name"):
                services.rename_dataset(dataset, request.user, form.cleaned_data["name"])
                return redirect(dataset)
    dataset.refresh_from_db()
    return render_edit_page(request, dataset, form, "Rename the dataset")


def set_arm_roles(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    with bind_edit_form(request, dataset, lambda data: ArmRolesForm(data, dataset)) as form:
        if form.is_valid():
            arms.set_arm_roles(dataset, request.user, form.cleaned_data)
            return redirect(dataset)
    return render_edit_page(request, dataset, form, "Baseline and reference arms")
