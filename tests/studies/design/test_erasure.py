import re

from studies.design import invitations, lifecycle
from studies.design.models import Identity
from studies.design.reader_lists import Invitee
from tests.support.studies import create_draft_study, make_block


def create_locked_study_with_pilots(cast, dataset):
    study = create_draft_study(cast, make_block(dataset))
    for name in ("First Pilot", "Second Pilot"):
        pilot = lifecycle.start_pilot(cast.coordinator, study)
        invitations.invite_readers(cast.coordinator, pilot, [Invitee(name)])
        lifecycle.end_pilot(cast.coordinator, study)
    lifecycle.lock_study(cast.coordinator, study)
    return study


def test_page_erases_readers_of_every_pilot_after_locking(cast, stills, client_of):
    study = create_locked_study_with_pilots(cast, stills)
    client, url = client_of(cast.coordinator), f"/studies/{study.pk}/readers/"
    for query in re.findall(r'href="(\?phase=[^"]+)"', client.get(url).text):
        for erase_url in re.findall(r'action="([^"]+/erase/)"', client.get(url + query).text):
            assert client.post(erase_url).url == url + query
    assert not Identity.objects.exists()


def test_api_erases_pilot_readers_after_locking(cast, stills, client_of):
    create_locked_study_with_pilots(cast, stills)
    client = client_of(cast.coordinator)
    for reader in client.get("/api/readers/").json()["results"]:
        assert client.post(f"/api/readers/{reader['id']}/erase/").json()["name"] == ""
    assert not Identity.objects.exists()


def test_phase_of_another_study_is_not_found(cast, stills, phase, client_of):
    url = f"/studies/{create_draft_study(cast, make_block(stills)).pk}/readers/"
    for phase_id in (phase.pk, "invalid"):
        assert client_of(cast.coordinator).get(url, {"phase": phase_id}).status_code == 404
