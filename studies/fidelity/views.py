from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.core.downloads import make_download_response
from studies.core.forms import report_input_errors
from studies.core.models import Role
from studies.core.pages import get_editable_or_404
from studies.core.plots import make_plot_response
from studies.datasets.models import Dataset
from studies.experiments.views.sections import render_sections
from studies.fidelity.checks import (
    build_check_sections,
    delete_check,
    render_check_report,
    start_check,
)
from studies.fidelity.forms import FidelityCheckForm, LesionInsertionForm
from studies.fidelity.insertion import start_lesion_insertion
from studies.fidelity.models import FidelityCheck
from studies.fidelity.sources import get_suv_volumes
from studies.reports import canvas


def show_overview(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    """Render the checks of a dataset, and handle the forms that start a check or an insertion."""
    dataset = get_editable_or_404(request, Dataset, dataset_id)
    check_form = FidelityCheckForm(
        request.POST if "check" in request.POST else None, dataset, "check"
    )
    insertion_form = LesionInsertionForm(
        request.POST if "insert" in request.POST else None, dataset, "insert"
    )
    if check_form.is_valid():
        with report_input_errors(check_form):
            return redirect(start_check(dataset, request.user, **check_form.cleaned_data))
    if insertion_form.is_valid():
        with report_input_errors(insertion_form):
            return redirect(
                start_lesion_insertion(dataset, request.user, **insertion_form.cleaned_data)[0]
            )
    context = {
        "project": dataset.project,
        "dataset": dataset,
        "has_suv": get_suv_volumes(dataset).exists(),
        "outlined": dataset.cases.filter(regions__kind="lesion").distinct().count(),
        "checks": dataset.fidelity_checks.select_related("job").defer("assessment"),
        "checking": check_form,
        "inserting": insertion_form,
    }
    return render(request, "fidelity/overview.html", context)


def show_check(request: SignedInRequest, check_id: UUID, plot: str = "") -> HttpResponse:
    """Render the page of a check, or serve its plot named `plot`."""
    from inference.lesions.worst_cases import RANKING_RULES
    from studies.fidelity.gallery import list_worst_cases

    check = get_accessible_or_404(
        request.user, FidelityCheck.objects.select_related("job"), check_id
    )
    sections = build_check_sections(check)
    if plot:
        return make_plot_response(sections, plot)
    context = {
        "project": check.dataset.project,
        "check": check,
        "findings": render_sections(request, sections[:1]),
        "worst_cases": [
            {"rule": RANKING_RULES[worst_case.kind], "details": worst_case, "case": case}
            for worst_case, case in list_worst_cases(check)
        ],
        "sections": render_sections(request, sections[1:]),
    }
    return render(request, "fidelity/check.html", context)


def show_worst_case_image(request: SignedInRequest, check_id: UUID, case_id: UUID) -> HttpResponse:
    """Serve the slices through one worst case as PNG."""
    from studies.fidelity.gallery import list_worst_cases, load_crops
    from studies.fidelity.report.plots import plot_worst_case

    for worst_case, case in list_worst_cases(
        get_accessible_or_404(request.user, FidelityCheck, check_id)
    ):
        if case.pk == case_id:
            files = canvas.render_plot(plot_worst_case(worst_case, load_crops(case)), "png")
            return HttpResponse(files["png"], "image/png")
    raise Http404


def download_report(request: SignedInRequest, check_id: UUID) -> HttpResponse:
    """Serve the report of a check as one HTML file."""
    check = get_accessible_or_404(request.user, FidelityCheck, check_id)
    page = render_check_report(check)
    log_audit_event(request.user, "exported fidelity report", check)
    return make_download_response(f"Fidelity of {check}.html", page, "text/html; charset=utf-8")


@require_POST
def post_check_deletion(request: SignedInRequest, check_id: UUID) -> HttpResponse:
    """Delete a check, and redirect to its dataset's checks."""
    check = get_accessible_or_404(request.user, FidelityCheck, check_id, Role.COORDINATOR)
    delete_check(check, request.user)
    return redirect("fidelity:overview", check.dataset_id)
