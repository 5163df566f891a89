"""Links made with one form of the secret key, on a site that now has another."""

import pytest

from inference.errors import InputError
from readroom.key_check import register_secret_key
from studies.core.models import Job
from studies.design import invitations, links
from studies.design.reader_lists import Invitee
from tests.support.jobs import run_jobs
from tests.support.mail import run_mail_server
from tests.support.studies import create_locked_phase, create_small_dataset, make_block

KEY, OTHER_KEY = "original-key-" * 5, "another-key-" * 5


@pytest.fixture
def phase(cast, settings):
    settings.SECRET_KEY = KEY
    return create_locked_phase(cast, make_block(create_small_dataset(cast.project, kind="still")))


def invite_reader(cast, phase, email="one@example.org"):
    return invitations.invite_readers(cast.coordinator, phase, [Invitee("", email)])[0]


@pytest.mark.parametrize(
    ("original", "at_upgrade"),
    [(f"{KEY}\n", f"{KEY}\n"), (f"{KEY}\n", KEY), (f"{KEY}\r\n", KEY), (f" {KEY}  ", f" {KEY}  ")],
)
def test_whitespace_that_was_part_of_the_key_is_kept(cast, phase, settings, original, at_upgrade):
    settings.SECRET_KEY = original
    reader = invite_reader(cast, phase)
    path = links.get_personal_path(reader)
    for configured in (at_upgrade, KEY, f"{KEY}\n\n"):
        settings.SECRET_KEY = configured
        register_secret_key()
        assert original == settings.SECRET_KEY
        assert links.get_personal_path(reader) == path


def test_links_from_before_and_after_an_added_newline_both_open(cast, phase, settings, client):
    earlier = invite_reader(cast, phase)
    settings.SECRET_KEY = f"{KEY}\n"
    later = invite_reader(cast, phase, "two@example.org")
    register_secret_key()
    for reader in (earlier, later):
        assert client.get(links.get_personal_path(reader)).status_code == 200


def test_a_link_made_with_another_key_is_never_emailed(cast, phase, settings, client):
    reader = invite_reader(cast, phase)
    with run_mail_server(settings) as inbox:
        job = invitations.send_link_emails(cast.coordinator, phase, [reader])
        settings.SECRET_KEY = OTHER_KEY
        run_jobs(allow_failure=True)
        assert "another secret key" in Job.objects.get(pk=job.pk).error
        with pytest.raises(InputError, match="No email was sent"):
            invitations.send_link_emails(cast.coordinator, phase, [reader])
        assert inbox == []

        invitations.reissue_link(cast.coordinator, reader)
        invitations.send_link_emails(cast.coordinator, phase, [reader])
        run_jobs()
    assert links.get_personal_path(reader) in inbox[0].get_content()
    assert client.get(links.get_personal_path(reader)).status_code == 200


def test_pages_show_no_link_made_with_another_key(cast, phase, settings, client_of):
    invite_reader(cast, phase, cast.reader.email)
    invitations.set_open_link(cast.coordinator, phase, 5)
    open_path, settings.SECRET_KEY = links.get_open_link_path(phase), OTHER_KEY
    client, url = client_of(cast.coordinator), f"/studies/{phase.study_id}/readers/"
    invitations.set_open_link(cast.coordinator, phase, 6)
    assert client.get(open_path).status_code == 200

    page = client.get(url).text
    assert page.count("another secret key") == 2
    assert "Reissue" in page
    download = client.get(f"{url}links.csv")
    assert "another secret key" in download.text
    own_page = client_of(cast.reader).get(f"/projects/{cast.project.pk}/invitations/").text
    assert "reissue" in own_page
    assert "/r/" not in page + download.text + own_page
