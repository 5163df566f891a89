from django.urls import path

from studies.scenes.views import denoisers, scenes

app_name = "scenes"
urlpatterns = [
    path("projects/<uuid:project_id>/scenes/", scenes.list_scenes, name="list"),
    path("projects/<uuid:project_id>/scenes/render/", scenes.render_scenes, name="render"),
    path("renderings/<uuid:rendering_id>/filter/", scenes.denoise_rendering, name="filter"),
    path("scenes/<uuid:scene_id>/delete/", scenes.remove_scene, name="delete"),
    path("scenes/<uuid:scene_id>/preview/", scenes.get_preview, name="preview"),
    path("volumes/<uuid:volume_id>/live/", scenes.show_live_view, name="live"),
    path("volumes/<uuid:volume_id>/live/frame/", scenes.get_live_frame, name="frame"),
    path(
        "projects/<uuid:project_id>/render-denoisers/", denoisers.list_denoisers, name="denoisers"
    ),
    path(
        "projects/<uuid:project_id>/render-trainings/", denoisers.list_trainings, name="trainings"
    ),
    path("render-trainings/<uuid:pk>/", denoisers.show_training, name="training"),
    path("render-trainings/<uuid:pk>/plots/<plot>", denoisers.show_training, name="training-plot"),
    path("projects/<uuid:project_id>/comparisons/", denoisers.list_comparisons, name="comparisons"),
    path("comparisons/<uuid:pk>/", denoisers.show_comparison, name="comparison"),
    path("comparisons/<uuid:pk>/plots/<plot>", denoisers.show_comparison, name="comparison-plot"),
    path("comparisons/<uuid:pk>/scores.csv", denoisers.download_scores, name="scores"),
]
