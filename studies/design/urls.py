from django.urls import URLPattern, URLResolver, include, path

from studies.design.views import editor, readers, studies

block = [
    path("", editor.update_block, name="block"),
    path("remove/", editor.remove_block, name="remove-block"),
    path("raise/", editor.move_block_up, name="raise-block"),
    path("questions/", editor.add_questions, name="add-questions"),
    path("questions/<slug:key>/", editor.update_question, name="question"),
]
study: list[URLPattern | URLResolver] = [
    path("", studies.show_overview, name="study"),
    path("protocol.json", studies.export_protocol, name="protocol"),
    path("copy/", studies.copy_study, name="copy"),
    path("delete/", studies.delete_study, name="delete"),
    path("preview/", studies.start_preview, name="preview"),
    path("pilot/", studies.pilot, name="pilot"),
    path("pilot/end/", studies.end_pilot, name="end-pilot"),
    path("lock/", studies.lock, name="lock"),
    path("close/", studies.close, name="close"),
    path("reopen/", studies.reopen, name="reopen"),
    path("unblind/", studies.unblind, name="unblind"),
    path("settings/", editor.update_settings, name="settings"),
    path("amend/", editor.create_amendment, name="amend"),
    path("withdraw/", editor.create_withdrawal, name="withdraw"),
    path("blocks/", editor.update_block, name="add-block"),
    path("blocks/<slug:block_key>/", include(block)),
    path("readers/", readers.show_readers, name="readers"),
    path("readers/links.csv", readers.export_links, name="links"),
    path("readers/remind/", readers.send_all_reminders, name="remind-all"),
]
reader = [
    path("remind/", readers.remind, name="remind"),
    path("revoke/", readers.revoke, name="revoke"),
    path("reissue/", readers.reissue, name="reissue"),
    path("erase/", readers.erase, name="erase"),
]

app_name = "design"
urlpatterns = [
    path("projects/<uuid:project_id>/studies/", studies.list_studies, name="list"),
    path(
        "projects/<uuid:project_id>/invitations/", readers.list_own_invitations, name="invitations"
    ),
    path("studies/<uuid:study_id>/", include(study)),
    path("readers/<uuid:reader_id>/", include(reader)),
]
