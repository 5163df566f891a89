from django.urls import path

from studies.fidelity import views

app_name = "fidelity"
urlpatterns = [
    path("datasets/<uuid:dataset_id>/fidelity/", views.show_overview, name="overview"),
    path("fidelity/<uuid:check_id>/", views.show_check, name="check"),
    path("fidelity/<uuid:check_id>/plots/<plot>", views.show_check, name="check-plot"),
    path(
        "fidelity/<uuid:check_id>/worst/<uuid:case_id>.png",
        views.show_worst_case_image,
        name="picture",
    ),
    path("fidelity/<uuid:check_id>/report.html", views.download_report, name="report"),
    path("fidelity/<uuid:check_id>/delete/", views.post_check_deletion, name="delete"),
]
