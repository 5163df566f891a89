from django.urls import path

from studies.datasets.views import cases, datasets, editing, imports, servers

DATASET = "datasets/<uuid:dataset_id>/"
ARM = "arms/<uuid:arm_id>/"
CASE = "cases/<uuid:case_id>/"
STIMULUS = "stimuli/<uuid:stimulus_id>/"
SERVER = "site/servers/<uuid:server_id>/"

app_name = "datasets"
urlpatterns = [
    path("projects/<uuid:project_id>/datasets/", datasets.list_datasets, name="list"),
    path("projects/<uuid:project_id>/datasets/new/", datasets.create_dataset, name="create"),
    path(DATASET, datasets.show_dataset, name="detail"),
    path(DATASET + "rename/", editing.rename_dataset, name="rename"),
    path(DATASET + "arm-roles/", editing.set_arm_roles, name="set-arm-roles"),
    path(DATASET + "delete/", datasets.delete_dataset, name="delete"),
    path(DATASET + "add/", imports.add_files, name="add"),
    path(DATASET + "held/", imports.list_held_series, name="held"),
    path(DATASET + "held/discard/", imports.discard_all_held_series, name="discard-all"),
    path(DATASET + "search/", servers.search_series, name="search"),
    path(DATASET + "pull/<uuid:server_id>/", servers.pull_series, name="pull"),
    path(ARM + "files/", datasets.download_arm, name="download-arm"),
    path(ARM + "dicom/", datasets.download_arm, {"dicom": True}, name="download-arm-dicom"),
    path(ARM + "delete/", datasets.delete_arm, name="delete-arm"),
    path(ARM + "send/<uuid:server_id>/", servers.send_arm, name="send"),
    path(CASE, cases.show_case, name="case"),
    path(CASE + "regions/", cases.add_region, name="add-region"),
    path(CASE + "correct/", cases.correct_case, name="correct"),
    path(CASE + "delete/", cases.delete_case, name="delete-case"),
    path("regions/<uuid:region_id>/", cases.change_region, name="change-region"),
    path(STIMULUS + "thumbnail/", datasets.serve_thumbnail, name="thumbnail"),
    path(STIMULUS + "file/", cases.download_stimulus, name="download"),
    path(STIMULUS + "dicom/", cases.download_stimulus, {"dicom": True}, name="download-dicom"),
    path("imports/<uuid:import_id>/", imports.show_import, name="import"),
    path("imports/<uuid:import_id>/confirm/", imports.confirm_preview, name="confirm"),
    path("imports/<uuid:import_id>/abandon/", imports.discard_import, name="abandon"),
    path("held/<uuid:held_id>/preview/", imports.serve_held_preview, name="held-preview"),
    path("held/<uuid:held_id>/release/", imports.release_held_series, name="release"),
    path("held/<uuid:held_id>/discard/", imports.discard_held_series, name="discard"),
    path("site/servers/", servers.configure_servers, name="servers"),
    path(SERVER, servers.configure_servers, name="edit-server"),
    path(SERVER + "try/", servers.try_server, name="try-server"),
    path(SERVER + "remove/", servers.remove_server, name="remove-server"),
]
