"""The Metrics page of a dataset, its exports, and the slice comparison of a case."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.core.downloads import make_csv_response, make_download_response
from studies.core.edit_forms import add_edit_version, bind_edit_form
from studies.core.models import Role
from studies.core.pages import get_page
from studies.core.plots import cache_analysis, get_cached_analysis, make_plot_response
from studies.datasets.arms import describe_arm, set_arm_role
from studies.datasets.models import Case, Dataset
from studies.datasets.views.editing import render_edit_page
from studies.experiments import forms, liver_proposals, measurement_tables, measurements
from studies.experiments.slice_comparison import build_slices_section
from studies.experiments.views.sections import render_sections
from studies.reports.html import render_document

MAX_PROBLEMS = 20


def show_evaluation(request: SignedInRequest, dataset_id: UUID, plot: str = "") -> HttpResponse:
    """Render the Metrics page, or serve its plot named `plot`."""
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id)
    options = forms.AnalysisForm(request.GET, dataset)
    if plot:  # reuse the page's cached analysis if it has not expired
        analyses = get_cached_analysis(dataset, request.GET.get("analysis", ""))
        analyses = analyses or measurement_tables.analyse_dataset(dataset, **options.get_options())
        return make_plot_response(analyses.build_sections(), plot)
    # Read before the analysis, so that a job that finishes in between is still shown.
    job = measurements.ensure_dataset_measured(dataset, request.user)
    analyses = measurement_tables.analyse_dataset(dataset, **options.get_options())
    cases = dataset.cases.filter(pk__in=measurements.get_pet_volumes(dataset).values("case"))
    problems = measurement_tables.get_current_measurements(dataset).exclude(problem="")
    context = {
        "project": dataset.project,
        "dataset": dataset,
        "job": job,
        "options": options,
        "reference": add_edit_version(forms.ReferenceForm(None, dataset)),
        "arms": dataset.arms.all(),
        "sections": render_sections(
            request, analyses.build_sections(), analysis=cache_analysis(dataset, analyses)
        ),
        "page": get_page(request, cases, 60),
        "without_liver": liver_proposals.get_cases_without_liver(dataset).count(),
        "problems": problems.select_related("stimulus__case", "stimulus__arm")[:MAX_PROBLEMS],
        "problem_count": problems.count(),
        "trained_on_simulation": measurement_tables.list_arms_trained_on_simulation(dataset),
    }
    return render(request, "experiments/evaluation.html", context)


def export_measurements(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    """Serve the dataset's measurements as CSV."""
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id)
    log_audit_event(request.user, "exported measurements", dataset)
    rows = (row[1:] for row in measurement_tables.iter_measurement_rows(dataset))
    return make_csv_response(f"{dataset} measurements", measurement_tables.COLUMNS[1:], rows)


def download_report(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    """Serve the dataset's evaluation as one HTML file."""
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id)
    log_audit_event(request.user, "exported evaluation report", dataset)
    options = forms.AnalysisForm(request.GET, dataset).get_options()
    notes = ["For research, not for diagnosis."] + ["The scans are simulated."] * dataset.simulated
    notes += [f"{arm}: {describe_arm(arm)}." for arm in dataset.arms.all()]
    if arms := measurement_tables.list_arms_trained_on_simulation(dataset):
        notes.append(f"Made by a model that was trained on simulated scans: {', '.join(arms)}.")
    sections = measurement_tables.analyse_dataset(dataset, **options).build_sections()
    page = render_document(f"Evaluation of {dataset}", " ".join(notes), sections)
    return make_download_response(f"{dataset} evaluation.html", page, "text/html; charset=utf-8")


@require_POST
def choose_reference(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    """Set the dataset's reference arm from the submitted form."""
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    with bind_edit_form(request, dataset, lambda data: forms.ReferenceForm(data, dataset)) as form:
        if form.is_valid():
            set_arm_role(dataset, "reference", form.cleaned_data["reference"], request.user)
            return redirect("experiments:evaluation", dataset.pk)
    return render_edit_page(request, dataset, form, "Reference arm")


@require_POST
def propose_livers(request: SignedInRequest, dataset_id: UUID) -> HttpResponse:
    """Start the job that proposes liver regions, and redirect to it."""
    dataset = get_accessible_or_404(request.user, Dataset, dataset_id, Role.COORDINATOR)
    return redirect(liver_proposals.start_liver_proposal(dataset, request.user))


def show_slices(request: SignedInRequest, case_id: UUID, plot: str = "") -> HttpResponse:
    """Render one slice of each arm of a case, or serve its plot named `plot`."""
    case = get_accessible_or_404(request.user, Case, case_id)
    form = forms.SlicesForm(request.GET, case)
    form.is_valid()
    region = form.cleaned_data.get("region") or form.regions.first()
    sections = [build_slices_section(case, region, form.cleaned_data.get("plane") or "coronal")]
    if plot:
        return make_plot_response(sections, plot)
    log_audit_event(request.user, "viewed images", case)
    context = {
        "project": case.dataset.project,
        "dataset": case.dataset,
        "case": case,
        "form": form,
        "sections": render_sections(request, sections),
    }
    return render(request, "experiments/slices.html", context)
