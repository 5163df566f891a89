"""The sample-size page. It imports the statistics only when it is opened."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render

from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.forms import report_input_errors
from studies.design.models import Study
from studies.results.planning import TYPICAL, plan_from_source
from studies.results.planning_forms import VARIANCE_FIELDS, PlanningForm


def show_planning(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Render the sample-size form and, if it is valid, the plan."""
    from studies.reports.html import build_data_urls, render_fragment
    from studies.reports.sections import build_plan_section

    study = get_accessible_or_404(request.user, Study, study_id)
    form = PlanningForm(study, request.POST.dict(), request.FILES)
    context = {"project": study.project, "study": study, "form": form}
    if form.is_valid():
        with report_input_errors(form, "pilot"):
            source, values = form.get_source(), form.cleaned_data
            plan = plan_from_source(source, values["effect"], values["power"] / 100)
            section = build_plan_section("Readers and cases needed", plan)
            section.parts.insert(0, f"{source.label}.")
            context["sections"] = render_fragment([section], build_data_urls)
    context["variances_open"] = form["pilot"].value() == TYPICAL or any(
        map(form.has_error, VARIANCE_FIELDS)
    )
    return render(request, "results/planning.html", context)
