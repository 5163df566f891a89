from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from inference.volumes.suv.facts import parse_correction
from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.core.edit_forms import add_edit_version, bind_edit_form
from studies.core.forms import report_input_errors
from studies.core.models import Role
from studies.datasets import services
from studies.datasets.corrections import convert_sources, get_dicom_pet_stimuli, save_correction
from studies.datasets.demographics import get_demographics
from studies.datasets.export import export_stimulus
from studies.datasets.forms import CorrectionForm, EllipsoidForm
from studies.datasets.models import Case, Region, Stimulus, Subject
from studies.datasets.regions import add_ellipsoid_region, find_placed_liver, reclassify_region
from studies.datasets.store import get_primary_volume
from studies.datasets.summaries import get_recorded_values, measure_regions


def show_case(request: SignedInRequest, case_id: UUID) -> HttpResponse:
    case = get_accessible_or_404(request.user, Case, case_id)
    log_audit_event(request.user, "viewed case", case)
    return _render_case_page(request, case)


def _render_case_page(request: SignedInRequest, case: Case, **forms: Any) -> HttpResponse:
    stimuli = list(case.stimuli.select_related("arm").order_by("arm__created_at"))
    siblings = case.dataset.cases.all()
    demographics = get_demographics(case)
    context: dict[str, Any] = {
        "project": case.dataset.project,
        "case": case,
        "demographics": demographics,
        "sex_label": dict(Subject.Sex.choices).get(demographics.sex),
        "stimuli": stimuli,
        "previous": siblings.filter(label__lt=case.label).last(),
        "next": siblings.filter(label__gt=case.label).first(),
    }
    if any(stimulus.kind == Stimulus.Kind.VOLUME for stimulus in stimuli):
        primary_volume = get_primary_volume(case)
        regions = list(measure_regions(primary_volume))
        context |= {"shown": primary_volume, "regions": regions, "ellipsoid_form": EllipsoidForm()}
        context["has_placed_liver"] = find_placed_liver(case) is not None
        context["liver_count"] = case.regions.filter(kind=Region.Kind.LIVER).count()
    if sources := get_dicom_pet_stimuli(case):
        unbound_form = add_edit_version(CorrectionForm(initial=case.correction))
        form = forms.setdefault("correction_form", unbound_form)
        form.show_recorded(get_recorded_values(sources[0]))
        context["source"] = sources[0]
    return render(request, "datasets/case.html", context | forms)


@require_POST
def add_region(request: SignedInRequest, case_id: UUID) -> HttpResponse:
    case, form = (
        get_accessible_or_404(request.user, Case, case_id, Role.COORDINATOR),
        EllipsoidForm(request.POST),
    )
    if form.is_valid():
        with report_input_errors(form):
            add_ellipsoid_region(case, request.user, form.cleaned_data["kind"], form.ellipsoid)
            return redirect(case)
    return _render_case_page(request, case, ellipsoid_form=form)


@require_POST
def change_region(request: SignedInRequest, region_id: UUID) -> HttpResponse:
    region = get_accessible_or_404(request.user, Region, region_id, Role.COORDINATOR)
    if kind := request.POST.get("kind"):
        reclassify_region(region, request.user, kind)
    else:
        services.delete_object(region, request.user)
    return redirect(region.case)


@require_POST
def correct_case(request: SignedInRequest, case_id: UUID) -> HttpResponse:
    case = get_accessible_or_404(request.user, Case, case_id, Role.COORDINATOR)
    with bind_edit_form(
        request, case, lambda data: CorrectionForm(data, initial=case.correction)
    ) as form:
        if form.is_valid():
            with report_input_errors(form):
                correction = parse_correction(form.cleaned_data)
                sources = save_correction(case, request.user, correction)
    if not form.is_valid():
        return _render_case_page(request, case, correction_form=form)
    convert_sources(sources, correction)
    stale_count = case.stimuli.filter(stale=True).count()
    remark = f" {stale_count} stimuli of this case are now stale." if stale_count else ""
    messages.success(request, f"The correction is saved.{remark}")
    return redirect(case)


@require_POST
def delete_case(request: SignedInRequest, case_id: UUID) -> HttpResponse:
    case = get_accessible_or_404(request.user, Case, case_id, Role.COORDINATOR)
    services.delete_object(case, request.user)
    return redirect(case.dataset)


def download_stimulus(
    request: SignedInRequest, stimulus_id: UUID, dicom: bool = False
) -> HttpResponseBase:
    return export_stimulus(
        get_accessible_or_404(request.user, Stimulus, stimulus_id), request.user, dicom=dicom
    )
