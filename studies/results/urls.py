from django.urls import path

from studies.results import planning_views, views

app_name = "results"
urlpatterns = [
    path("studies/<uuid:study_id>/results/", views.show_overview, name="overview"),
    path("studies/<uuid:study_id>/results/plots/<name>", views.show_plot, name="plot"),
    path("studies/<uuid:study_id>/results/files/<name>", views.download_file, name="download"),
    path("studies/<uuid:study_id>/results/truth/", views.upload_truth_table, name="truth"),
    path("studies/<uuid:study_id>/results/amendments/", views.post_amendment, name="amendments"),
    path("studies/<uuid:study_id>/results/exclusions/", views.post_exclusion, name="exclusions"),
    path("studies/<uuid:study_id>/planning/", planning_views.show_planning, name="planning"),
]
