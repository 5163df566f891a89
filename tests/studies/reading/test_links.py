import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from studies.core.tokens import hash_token
from studies.design.enrolment import enrol_readers
from studies.design.links import derive_open_token, get_open_link_path, get_personal_path
from studies.design.models import Phase, Reader
from studies.reading.onboarding import build_display_patches
from tests.support.reader_visits import ReaderClient
from tests.support.reading_factories import (
    build_block,
    create_admitted_reader,
    create_locked_phase,
    make_dataset,
)

CONSENT = {"version": 1, "specialty": "Radiology", "years_experience": 7, "agrees": "on"}


@pytest.fixture
def phase(cast):
    phase = create_locked_phase(
        cast, build_block(make_dataset(cast.project, "still")), title="<i>Quality</i>"
    )
    phase.open_link_digest, phase.open_link_cap = hash_token(derive_open_token(phase)), 1
    phase.save()
    return phase


def count_dots(reader):
    return {patch.name: len(patch.dots) for patch in build_display_patches(reader)}


def test_get_and_head_change_nothing(phase, client):
    reader = create_admitted_reader(phase)
    root, handle = get_personal_path(reader), reader.get_schedule().first().pk
    paths = [get_open_link_path(phase), get_personal_path(enrol_readers(phase)[0]), root]
    paths += [root + ending for ending in ("state", f"{handle}/", f"{handle}/0")]
    with CaptureQueriesContext(connection) as queries:
        replies = [method(path) for path in paths for method in (client.get, client.head)]
        assert client.get(f"{root}{handle}/answers").status_code == 405
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert {(response.status_code, response["Referrer-Policy"]) for response in replies} == {
        (200, "strict-origin")
    }
    assert all(
        "no-store" in response["Cache-Control"] and not response.cookies for response in replies
    )


def test_nothing_is_shown_or_stored_before_consent_and_the_display_check(phase):
    (reader,) = enrol_readers(phase)
    reader_client, first = ReaderClient(reader), reader.get_schedule().first().pk
    assert (
        reader_client.get_image(first).status_code,
        reader_client.submit_answer(first).status_code,
    ) == (404, 409)
    unticked = reader_client.client.post(reader_client.root, CONSENT | {"agrees": ""})
    assert "Tick this to take part" in unticked.text
    assert "<i>" not in unticked.text
    for _ in range(2):
        assert reader_client.client.post(reader_client.root, CONSENT).status_code == 302
    assert reader_client.get_image(first).status_code == 404
    reader_client.client.post(reader_client.root, count_dots(reader))
    assert reader_client.get_image(first).status_code == 200
    reader.refresh_from_db()
    assert (reader.consent_version, reader.specialty, reader.years_experience) == (
        1,
        "Radiology",
        7,
    )
    assert reader.display_check["passed"]


def test_a_failed_display_check_gives_advice_and_is_recorded_if_overridden(phase, client):
    (reader,) = enrol_readers(phase)
    client.post(root := get_personal_path(reader), CONSENT)
    assert "may hide faint detail" in client.post(root, count_dots(reader) | {"dark": 0}).text
    client.post(root, count_dots(reader) | {"dark": 0, "anyway": "on"})
    reader.refresh_from_db()
    assert [reader.display_check[key] for key in ("passed", "dark", "bright")] == [
        False,
        False,
        True,
    ]


def test_a_new_consent_text_is_asked_for_and_the_answer_in_flight_is_kept(phase):
    reader_client = ReaderClient(create_admitted_reader(phase))
    handle = reader_client.get_state()["current"]["handle"]
    amended = phase.protocol.replace_fields(consent="New words.", consent_version=2)
    Phase.objects.update(protocol_json=amended.as_json())
    reply = reader_client.submit_answer(handle)
    assert (reply.status_code, reply.json()["state"]["rest"]["reason"]) == (200, "consent")
    assert "New words." in reader_client.client.post(reader_client.root, CONSENT).text
    reader_client.client.post(reader_client.root, CONSENT | {"version": 2})
    assert reader_client.get_state()["current"]["number"] == 2


def test_open_link_enrols_up_to_its_cap_and_remembers_the_reader(phase, client):
    reply = client.post(get_open_link_path(phase), CONSENT)
    assert reply.url == get_personal_path(phase.readers.get())
    assert reply.url in client.get(get_open_link_path(phase)).text
    refused = Client().post(get_open_link_path(phase), CONSENT)
    assert "has all the readers" in refused.text
    assert reply.url not in refused.text
    assert phase.readers.count() == 1


def test_a_revoked_link_opens_nothing(phase):
    reader_client = ReaderClient(create_admitted_reader(phase))
    handle = reader_client.get_state()["current"]["handle"]
    Reader.objects.update(revoked_at=timezone.now())
    page = reader_client.client.get(reader_client.root)
    assert "This link does not work" in page.text
    assert {
        response.status_code
        for response in (page, reader_client.get_image(handle), reader_client.submit_answer(handle))
    } == {404}


def test_download_supports_range_requests(cast):
    reader_client = ReaderClient(
        create_admitted_reader(
            create_locked_phase(cast, build_block(make_dataset(cast.project, "video", 1)))
        )
    )
    handle = reader_client.get_state()["current"]["handle"]
    whole = reader_client.get_image(handle).getvalue()
    parts = {"0-9": whole[:10], "100-": whole[100:], "-7": whole[-7:], "5-99999999": whole[5:]}
    for byte_range, expected in parts.items():
        reply = reader_client.get_image(handle, Range=f"bytes={byte_range}")
        assert (reply.status_code, reply.getvalue()) == (206, expected)
        assert reply["Content-Range"].endswith(f"/{len(whole)}")
    assert reader_client.get_image(handle, Range=f"bytes={len(whole)}-").status_code == 416
    assert reader_client.get_image(handle, Range="lines=1-2").getvalue() == whole
