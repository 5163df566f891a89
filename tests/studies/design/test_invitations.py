import re
from itertools import combinations

import pytest
from django.http import Http404

from inference.errors import InputError
from studies.core.models import AuditEntry, Job, Role, Site
from studies.core.projects import set_roles
from studies.design import enrolment, invitations, links
from studies.design.enrolment import enrol_by_open_link
from studies.design.models import Identity, Reader
from studies.design.reader_lists import Invitee
from studies.design.schedules import ScheduleBuilder
from tests.support.jobs import run_jobs
from tests.support.mail import run_mail_server

ROLE_COMBINATIONS = [mix for size in (1, 2, 3) for mix in combinations(Role.values, size)]


def test_links_are_emailed_and_a_reminder_repeats_the_link(cast, phase, client_of, settings):
    client, page = client_of(cast.coordinator), f"/studies/{phase.study_id}/readers/"
    with run_mail_server(settings, public_url="http://readroom.test") as inbox:
        client.post(page, {"pasted": "Reader <b>One</b> & Co <one@example.org>", "send": "on"})
        run_jobs()
        client.post(f"{page}remind/")
        run_jobs()
    assert [mail["Subject"] for mail in inbox] == [
        "Invitation: Image quality",
        "Reminder: Image quality",
    ]
    reader = Reader.objects.get()
    for mail in inbox:
        assert mail["To"] == "one@example.org"
        assert "Reader <b>One</b> & Co" in mail.get_content()
        assert f"http://readroom.test{links.get_personal_path(reader)}" in mail.get_content()
    assert "<b>" not in client.get(page).text


def test_a_mail_server_that_is_down_fails_the_job_and_keeps_the_readers(cast, phase, settings):
    with run_mail_server(settings):
        readers = invitations.invite_readers(
            cast.coordinator, phase, [Invitee("", "one@example.org")]
        )
    job = invitations.send_link_emails(cast.coordinator, phase, readers)
    run_jobs(allow_failure=True)
    assert "mail server did not take" in Job.objects.get(pk=job.pk).error
    assert Reader.objects.get().emailed_at is None


def test_a_link_is_stored_hashed_and_can_be_revoked_and_reissued(cast, phase):
    [reader] = invitations.invite_readers(cast.coordinator, phase, [Invitee("One")])
    old = links.derive_personal_token(reader)
    assert links.get_reader_by_token(old) == reader
    assert old not in str(list(Reader.objects.values()))
    invitations.revoke_link(cast.coordinator, reader)
    with pytest.raises(Http404):
        links.get_reader_by_token(old)
    invitations.reissue_link(cast.coordinator, reader)
    assert links.get_reader_by_token(links.derive_personal_token(reader)) == reader
    with pytest.raises(Http404):
        links.get_reader_by_token(old)


def test_an_open_link_has_a_cap_and_stays_closed(cast, phase):
    invitations.set_open_link(cast.coordinator, phase, 2)
    token = links.derive_open_token(phase)
    assert [enrol_by_open_link(links.get_phase_by_token(token)).number for _ in range(2)] == [1, 2]
    with pytest.raises(InputError, match="all the readers"):
        enrol_by_open_link(phase)
    invitations.set_open_link(cast.coordinator, phase, 0)
    invitations.set_open_link(cast.coordinator, phase, 5)
    with pytest.raises(Http404):
        links.get_phase_by_token(token)


@pytest.mark.parametrize("roles", ROLE_COMBINATIONS, ids="+".join)
def test_every_role_combination_gets_each_presentation_once(cast, phase, client_of, roles):
    set_roles(cast.coordinator, cast.project, cast.reader, roles)
    for spelling in ("reader@example.org\nREADER@example.org", "Reader@Example.org"):
        page = f"/studies/{phase.study_id}/readers/"
        client_of(cast.coordinator).post(page, {"pasted": spelling})
    shown = client_of(cast.reader).get(f"/projects/{cast.project.pk}/invitations/").text
    assert re.findall(r"\d+ of \d+ screens", shown) == ["0 of 12 screens"]
    screens = Reader.objects.get().presentations.values_list("case", "left__arm")
    assert len(screens) == len(set(screens)) == 12


def test_erase_identity_removes_the_name_and_keeps_the_schedule(cast, phase, client_of):
    [reader] = invitations.invite_readers(
        cast.coordinator, phase, [Invitee("Zed", "zed@example.org")]
    )
    client_of(cast.coordinator).post(f"/readers/{reader.pk}/erase/")
    stored = [list(model.objects.values()) for model in (Identity, Reader, AuditEntry, Job)]
    assert "zed" not in str(stored).lower()
    assert reader.presentations.count() == 12


def test_progress_shows_no_arm_and_a_statistician_gets_no_link(cast, phase, client_of):
    [reader] = invitations.invite_readers(
        cast.coordinator, phase, [Invitee("Zed", "zed@example.org")]
    )
    for address in (f"/studies/{phase.study_id}/readers/", "/api/readers/"):
        as_coordinator = client_of(cast.coordinator).get(address).text
        as_statistician = client_of(cast.statistician).get(address).text
        assert not re.search(r"\b(vhc|standard)\b", as_coordinator)
        for private in (links.derive_personal_token(reader), "zed@example.org"):
            assert private in as_coordinator
            assert private not in as_statistician


def test_readers_page_warns_when_links_are_local_only(cast, phase, client_of, settings):
    def shows_warning():
        page = client_of(cast.coordinator).get(f"/studies/{phase.study_id}/readers/")
        return "only on this computer" in page.text

    assert shows_warning()
    Site(id=1, public_url="http://readroom.test").save()
    assert shows_warning()
    settings.OPEN_TO_NETWORK = True
    assert not shows_warning()


def test_batched_enrolment_tolerates_a_concurrent_invitation(cast, phase, monkeypatch):
    monkeypatch.setattr(enrolment, "SCREENS_PER_BATCH", 24)
    invitees = [Invitee(email=f"r{number}@example.org") for number in range(5)]
    rows = ScheduleBuilder.build_rows

    def build_rows_with_concurrent_invite(self, reader):
        if reader.number == 3:
            monkeypatch.setattr(ScheduleBuilder, "build_rows", rows)
            invitations.invite_readers(cast.coordinator, phase, invitees[3:4])
        return rows(self, reader)

    monkeypatch.setattr(ScheduleBuilder, "build_rows", build_rows_with_concurrent_invite)
    assert len(invitations.invite_readers(cast.coordinator, phase, invitees)) == 4
    enrolled = [
        (reader.number, reader.email[:2], reader.screens)
        for reader in invitations.annotate_progress(phase.readers.all())
    ]
    assert enrolled == [(n, f"r{index}", 12) for n, index in enumerate([0, 1, 3, 2, 4], start=1)]


@pytest.mark.parametrize("stored_parts", [0, 1, 2])
def test_interrupted_invitation_is_completed_by_a_retry(
    cast, phase, client_of, monkeypatch, stored_parts
):
    monkeypatch.setattr(enrolment, "SCREENS_PER_BATCH", 24)
    invitations.invite_readers(cast.coordinator, phase, [Invitee("Twin")])
    people = [("Twin", ""), ("", "a@example.org"), ("", ""), ("Twin", ""), ("Last", ""), ("", "")]
    body = {"readers": [{"name": name, "email": email} for name, email in people]}
    client, page = client_of(cast.coordinator), f"/studies/{phase.study_id}/readers/"
    parts, store_rows = iter(range(3)), enrolment.store_rows

    def store_rows_then_fail(rows):
        store_rows(rows)
        if next(parts) == stored_parts:
            raise MemoryError

    monkeypatch.setattr(enrolment, "store_rows", store_rows_then_fail)
    with pytest.raises(MemoryError):
        client.post(f"/api{page}", body, "application/json")
    monkeypatch.setattr(enrolment, "store_rows", store_rows)
    assert (f"Only {2 * stored_parts} readers" in client.get(page).text) == bool(stored_parts)

    added = client.post(f"/api{page}", body, "application/json").json()
    assert [(entry["name"], entry["email"]) for entry in added] == people
    assert {entry["screens"] for entry in added} == {12}
    assert [links.get_reader_by_token(entry["link"].split("/")[4]).number for entry in added] == [
        *range(2, 8)
    ]
    assert phase.readers.count() == 7
    assert "cut short" not in client.get(page).text
    logged = AuditEntry.objects.filter(action="invited readers")
    assert sorted(entry.details["count"] for entry in logged) == [1, 6]
