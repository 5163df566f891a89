"""Two tabs, or two API clients, edit one study."""

import pytest

from studies.design import editing, library, lifecycle
from studies.design.models import Phase, Reader, Study
from tests.support.forms import get_form_values, parse_forms
from tests.support.studies import create_draft_study, make_block

CONFLICT = "another edit was made after this page was opened"
JSON = "application/json"


@pytest.fixture
def coordinator_client(cast, client_of):
    return client_of(cast.coordinator)


@pytest.mark.parametrize(
    ("path", "first_edit", "second_edit"),
    [
        ("settings/", {"consent": "Edit one"}, {"title": "Edit two"}),
        ("blocks/main/", {"instructions": "Edit one"}, {"name": "Edit two"}),
        ("blocks/main/questions/quality/", {"text": "Edit one"}, {"labels": "Edit two\nGood"}),
        ("amend/", {"consent": "Edit one", "reason": "A"}, {"title": "Edit two", "reason": "B"}),
    ],
)
def test_stale_form_keeps_both_edits(
    cast, stills, coordinator_client, path, first_edit, second_edit
):
    study, client = create_draft_study(cast, make_block(stills, window=(0, 5))), coordinator_client
    if path == "amend/":
        lifecycle.lock_study(cast.coordinator, study)
    url = f"/studies/{study.pk}/{path}"
    opened = get_form_values(client.get(url), "edit_version")
    assert client.post(url, opened | first_edit).status_code == 302
    expected_protocol = Study.objects.get().protocol

    response = client.post(url, opened | second_edit)
    assert CONFLICT in response.text
    assert Study.objects.get().protocol == expected_protocol

    assert client.post(url, get_form_values(response, "edit_version")).status_code == 302
    stored = Study.objects.get().protocol.model_dump_json()
    assert "Edit one" in stored
    assert "Edit two" in stored


def test_stale_form_does_not_remove_an_edited_question(cast, stills, coordinator_client):
    url = (
        f"/studies/{create_draft_study(cast, make_block(stills)).pk}/blocks/main/questions/quality/"
    )
    opened = get_form_values(coordinator_client.get(url), "text")
    coordinator_client.post(url, opened | {"text": "Edited"})
    assert CONFLICT in coordinator_client.post(url, opened | {"remove": ""}).text
    assert Study.objects.get().protocol.blocks[0].questions[0].text == "Edited"


@pytest.mark.parametrize("path", ["lock/", "pilot/", "blocks/main/remove/"])
def test_button_of_a_stale_page_is_refused(cast, stills, coordinator_client, path):
    study = create_draft_study(cast, make_block(stills))
    url = study.get_absolute_url()
    opened = dict(parse_forms(coordinator_client.get(url)))[url + path]
    lifecycle.update_draft(
        cast.coordinator,
        study,
        lambda draft: editing.add_questions(draft, "main", [library.COMMENT]),
    )
    response = coordinator_client.post(url + path, opened, follow=True)
    assert "edited after this page was opened" in response.text
    assert (Study.objects.get().state, Study.objects.get().draft) == ("draft", study.draft)


def test_stale_form_does_not_reopen_a_closed_link(phase, coordinator_client):
    client, url = coordinator_client, f"/studies/{phase.study_id}/readers/"
    client.post(url, get_form_values(client.get(url), "cap"))
    opened = get_form_values(client.get(url), "cap")
    client.post(url, opened | {"cap": 0})
    assert CONFLICT in client.post(url, opened | {"cap": 60}).text
    assert Phase.objects.get().open_link_cap == 0


def test_stale_pilot_page_does_not_invite_to_the_main_study(cast, stills, coordinator_client):
    study = create_draft_study(cast, make_block(stills))
    pilot = lifecycle.start_pilot(cast.coordinator, study)
    url, query = f"/studies/{study.pk}/readers/", f"?phase={pilot.pk}"
    assert f'action="{query}"' in coordinator_client.get(url).text
    lifecycle.lock_study(cast.coordinator, study)
    response = coordinator_client.post(url + query, {"pasted": "Reader One"}, follow=True)
    assert "pilot phase has ended" in response.text
    assert not Reader.objects.exists()


@pytest.mark.parametrize(("method", "action"), [("put", "protocol"), ("post", "amendments")])
def test_api_refuses_a_stale_etag(cast, stills, coordinator_client, method, action):
    study = create_draft_study(cast, make_block(stills))
    if action == "amendments":
        lifecycle.lock_study(cast.coordinator, study)
    opened = coordinator_client.get(url := f"/api/studies/{study.pk}/")

    def send_edit(**changes):
        body = {"protocol": opened.json()["protocol"] | changes, "reason": "Wording"}
        send = getattr(coordinator_client, method)
        return send(f"{url}{action}/", body, JSON, headers={"If-Match": opened["ETag"]})

    assert send_edit(instructions="Edit one").status_code == 200
    assert send_edit(title="Edit two").status_code == 412
    assert Study.objects.get().protocol.instructions == "Edit one"


def test_amendment_without_etag_does_not_restore_replaced_consent(phase, coordinator_client):
    url, opened = f"/api/studies/{phase.study_id}/amendments/", phase.protocol.as_json()
    statuses = [
        coordinator_client.post(url, {"protocol": opened | edit, "reason": "A"}, JSON).status_code
        for edit in ({"consent": "New."}, {"title": "Other"})
    ]
    assert (statuses, Study.objects.get().protocol.consent) == ([200, 400], "New.")
