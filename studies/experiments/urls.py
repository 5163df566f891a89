from collections.abc import Callable

from django.http import HttpResponse
from django.urls import URLPattern, include, path

from studies.experiments.views import denoisers, evaluation, training


def make_routes_with_plots(
    route: str, view: Callable[..., HttpResponse], name: str
) -> list[URLPattern]:
    """Return the route of a page and that of its plots, which the same view serves."""
    return [
        path(route, view, name=name),
        path(f"{route}plots/<str:plot>", view, name=f"{name}-plot"),
    ]


project = [
    path("denoisers/", denoisers.list_denoisers, name="denoisers"),
    path("train/", training.choose_source, name="train"),
    path("train/<slug:source>/", training.create_run, name="new-run"),
    path("train/<slug:source>/<uuid:dataset_id>/", training.create_run, name="new-run"),
    *make_routes_with_plots("count-levels/", training.show_count_levels, "count-levels"),
]
dataset = [
    path("denoise/", denoisers.show_denoise_form, name="denoise"),
    *make_routes_with_plots("evaluation/", evaluation.show_evaluation, "evaluation"),
    path("evaluation/measurements.csv", evaluation.export_measurements, name="measurements"),
    path("evaluation/report.html", evaluation.download_report, name="report"),
    path("evaluation/reference/", evaluation.choose_reference, name="reference"),
    path("evaluation/livers/", evaluation.propose_livers, name="propose-livers"),
]

app_name = "experiments"
urlpatterns = [
    path("projects/<uuid:project_id>/", include(project)),
    path("datasets/<uuid:dataset_id>/", include(dataset)),
    *make_routes_with_plots("cases/<uuid:case_id>/slices/", evaluation.show_slices, "slices"),
    path("denoisers/<uuid:denoiser_id>/", denoisers.show_denoiser, name="denoiser"),
    path("denoisers/<uuid:denoiser_id>/model.onnx", denoisers.download_denoiser, name="download"),
    path("denoisers/<uuid:denoiser_id>/delete/", denoisers.remove_denoiser, name="delete-denoiser"),
    path("denoisings/<uuid:denoising_id>/complete/", denoisers.complete_denoising, name="complete"),
    *make_routes_with_plots("training-runs/<uuid:run_id>/", training.show_run, "run"),
    path("training-runs/<uuid:run_id>/cross-validation.csv", training.export_run, name="run-csv"),
]
