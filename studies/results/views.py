"""The results page, its files and its forms. The statistics are imported only on first use."""

from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.forms import Form
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from inference.errors import InputError
from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.edit_forms import State, add_edit_version, bind_edit_form
from studies.core.forms import report_input_errors
from studies.core.models import Job
from studies.core.plots import (
    cache_analysis,
    get_cached_analysis,
    make_plot_response,
    make_plot_url_builder,
)
from studies.design.models import Phase, Study
from studies.results.exclusions import set_reader_exclusion
from studies.results.exports import ExportFile, export_file
from studies.results.forms import ExclusionForm, ResultAmendmentForm, TruthForm
from studies.results.phases import get_phase, list_phases, require_unblinded
from studies.results.versions import amend_results, list_pending_changes
from studies.tables.sheets import MAX_BYTES


def _get_requested_phase(request: SignedInRequest, study_id: UUID) -> Phase:
    return get_phase(get_accessible_or_404(request.user, Study, study_id), request.GET.get("phase"))


def _get_version_parameter(request: SignedInRequest) -> int | None:
    try:
        return int(request.GET["version"]) if "version" in request.GET else None
    except ValueError:
        raise Http404 from None


def _get_overview_url(phase: Phase) -> str:
    return f"{reverse('results:overview', args=[phase.study_id])}?phase={phase.pk}"


def _get_truth_state(phase: Phase) -> State:
    return {"the truth table": list(phase.study.truth_tables.values_list("pk", flat=True))}


def _get_amendment_state(pending_changes: list[str]) -> State:
    return {"the list of changes": pending_changes}


def show_overview(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Render the results of the requested phase, or an empty page if the study has no phase."""
    study = get_accessible_or_404(request.user, Study, study_id)
    if list_phases(study):
        return _render_overview(request, get_phase(study, request.GET.get("phase")))
    return render(request, "results/overview.html", {"project": study.project, "study": study})


def _render_overview(request: SignedInRequest, phase: Phase, **bound_forms: Form) -> HttpResponse:
    """Render the results page, with `bound_forms` in place of the unbound forms of those names."""
    from studies.reports.html import render_fragment
    from studies.results.results import view_results
    from studies.results.sections import build_result_sections, build_warning

    study, results = phase.study, view_results(phase, request.user, _get_version_parameter(request))
    jobs = list(Job.objects.filter(pk__in=results.measuring_jobs))
    if any(job.state == Job.State.DONE for job in jobs):  # it finished during the analysis
        return _render_overview(request, phase, **bound_forms)
    query = {"phase": phase.pk} | ({"version": results.version} if results.version else {})
    base = reverse("results:overview", args=[study.pk])
    plot_url = make_plot_url_builder(base, **query, of=cache_analysis(phase, results))
    questions = [
        question for block, question in phase.protocol.iter_questions() if not block.practice
    ]
    context: dict[str, object] = {
        "project": study.project,
        "study": study,
        "phases": list_phases(study),
        "phase": phase,
        "query": urlencode(query),
        "results": results,
        "jobs": jobs,
        "caution": build_warning(results),
        "sections": render_fragment(build_result_sections(phase, results), plot_url),
        "rated": [question for question in questions if question.has_scores],
    }
    if not results.is_superseded:
        context["exclusion_form"] = ExclusionForm(phase)
        context["pending_changes"] = changes = list_pending_changes(phase)
        context["amendment_form"] = add_edit_version(
            ResultAmendmentForm(), _get_amendment_state(changes)
        )
        if any(question.needs_truth for question in questions):
            context["truth_form"] = add_edit_version(TruthForm(phase), _get_truth_state(phase))
    return render(request, "results/overview.html", context | bound_forms)


def show_plot(request: SignedInRequest, study_id: UUID, name: str) -> HttpResponse:
    """Serve the plot `name`, from the page's cached results if they have not expired."""
    from studies.results.results import compute_results
    from studies.results.sections import build_result_sections

    require_unblinded(phase := _get_requested_phase(request, study_id))
    if not (results := get_cached_analysis(phase, request.GET.get("of", ""))):
        results = compute_results(phase, version=_get_version_parameter(request))
        cache_analysis(phase, results)
    return make_plot_response(build_result_sections(phase, results), name)


@require_GET
def download_file(request: SignedInRequest, study_id: UUID, name: str) -> HttpResponse:
    """Serve the export `name` of the requested phase and version."""
    if name not in list(ExportFile):
        raise Http404
    phase, question = _get_requested_phase(request, study_id), request.GET.get("question", "")
    return export_file(
        request.user, phase, ExportFile(name), question, _get_version_parameter(request)
    )


@require_POST
def upload_truth_table(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Store the uploaded truth table, or render the page with the form's errors."""
    from studies.results.truth import read_truth_table, store_truth_table

    phase = _get_requested_phase(request, study_id)
    upload, rows, error = request.FILES.get("table"), [], ""
    try:  # before the lock, because it loads the scans
        rows = read_truth_table(phase, upload.read(MAX_BYTES + 1)) if upload else []
    except InputError as caught:
        error = str(caught)
    with bind_edit_form(
        request,
        phase.study,
        lambda data: TruthForm(phase, data, None if data is None else request.FILES),
        lambda: _get_truth_state(phase),
    ) as form:
        if error:
            form.add_error("table", error)
        if form.is_valid():
            with report_input_errors(form):
                store_truth_table(request.user, phase, rows, form.cleaned_data.get("reason", ""))
                messages.success(request, "The results now use this truth table.")
                return redirect(_get_overview_url(phase))
    return _render_overview(request, phase, truth_form=form)


@require_POST
def post_amendment(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Amend the results, or render the page with the form's errors."""
    phase = _get_requested_phase(request, study_id)
    with bind_edit_form(
        request,
        phase.study,
        ResultAmendmentForm,
        lambda: _get_amendment_state(list_pending_changes(phase)),
    ) as form:
        if form.is_valid():
            with report_input_errors(form):
                version = amend_results(request.user, phase, form.cleaned_data["reason"])
                messages.success(request, f"The results were amended as version {version.number}.")
                return redirect(_get_overview_url(phase))
    return _render_overview(request, phase, amendment_form=form)


@require_POST
def post_exclusion(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Exclude or reinstate a reader, and redirect to the results."""
    form = ExclusionForm(phase := _get_requested_phase(request, study_id), request.POST)
    if form.is_valid():
        with report_input_errors(form):
            excluded = request.POST.get("excluded") != "false"
            set_reader_exclusion(request.user, **form.cleaned_data, excluded=excluded)
    for field, errors in form.errors.items():
        messages.error(request, f"{field.capitalize()}: " * (field in form.fields) + str(errors[0]))
    return redirect(_get_overview_url(phase))
