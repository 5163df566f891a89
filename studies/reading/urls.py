from django.urls import path

from studies.reading.views import cases, pages, room

app_name = "reading"
urlpatterns = [
    path("r/join/<slug:token>/", pages.join_by_open_link, name="join"),
    path("r/<slug:token>/", pages.open_personal_link, name="enter"),
    path("r/<slug:token>/state", room.get_state, name="state"),
    path("r/<slug:token>/<uuid:handle>/", room.get_screen, name="screen"),
    path("r/<slug:token>/<uuid:handle>/<int:pane>", room.download_image, name="image"),
    path("r/<slug:token>/<uuid:handle>/ct", room.download_image, name="ct"),
    path("r/<slug:token>/<uuid:handle>/answers", room.submit_answers, name="answers"),
    path("cases/<uuid:case_id>/view/", cases.show_case, name="case"),
    path("cases/<uuid:case_id>/exhibit", cases.get_exhibit, name="case-exhibit"),
    path("payloads/<uuid:payload_id>", cases.download_payload, name="case-payload"),
    path("bundles/<uuid:bundle_id>/ct", cases.download_ct, name="case-ct"),
    path("bundles/<uuid:bundle_id>/regions", cases.download_regions, name="case-regions"),
]
