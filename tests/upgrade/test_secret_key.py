"""A site whose secret key is lost, changed, or padded with whitespace."""

import zipfile

import pytest

from tests.support.commands import run_readroom
from tests.support.released_site import PUBLIC_URL, ReleasedSite
from tests.support.remote import CoordinatorClient
from tests.support.site import run_site

OTHER_KEY = "another-key-" * 5
MISMATCH = "does not match this database"


@pytest.fixture
def site(tmp_path):
    return ReleasedSite(tmp_path)


def get_error(home, *arguments, **environment):
    result = run_readroom(*arguments, check=False, timeout=120, READROOM_HOME=home, **environment)
    assert result.returncode == 1
    [message] = result.stderr.splitlines()
    return message


def get_links(readers):
    return {reader["id"]: reader["link"] for reader in readers}


def test_whitespace_added_before_or_after_the_upgrade_changes_no_link(site, tmp_path):
    key_path = site.home / "secret-key"
    key = key_path.read_text()
    for padded_key in (f"{key}\n", f"\ufeff {key}\t\r\n\r\n"):
        key_path.write_text(padded_key)
        with site.serve("--no-worker") as client:
            assert get_links(client.list_objects("readers")) == get_links(
                site.expected["lists"]["readers"]
            )
    run_readroom("backup", tmp_path / "new.zip", READROOM_HOME=site.home)
    assert zipfile.Path(tmp_path / "new.zip", "secret-key").read_text() == key


def test_a_lost_key_is_refused_until_the_original_returns(site, tmp_path):
    key_path = site.home / "secret-key"
    key_path.unlink()
    message = get_error(site.home, "serve", "--port", 0)
    assert f"{key_path} {MISMATCH}" in message
    assert "readroom accept-key" in message

    key_path.write_text(zipfile.Path(site.backup_path, "secret-key").read_text())
    assert "already matches" in run_readroom("accept-key", READROOM_HOME=site.home).stdout
    for command in (["worker", "--check"], ["backup", tmp_path / "new.zip"]):
        message = get_error(site.home, *command, READROOM_SECRET_KEY=OTHER_KEY)
        assert f"READROOM_SECRET_KEY {MISMATCH}" in message
    key_path.write_text("")
    assert f"{key_path} has fewer than 50" in get_error(site.home, "worker", "--check")


def test_an_accepted_key_keeps_sent_links_working_and_shows_no_dead_link(site):
    (site.home / "secret-key").unlink()
    assert "reissues them: 5." in run_readroom("accept-key", READROOM_HOME=site.home).stdout
    reader = site.get_readers("Locked")["Simulated R02"]
    with site.serve("--no-worker") as client:
        assert {each["link"] for each in client.list_objects("readers")} == {None}
        client.send("GET", reader["link"].replace(PUBLIC_URL, client.url))
        client.send("GET", client.url + site.expected["open_link"])
        reissued = client.post(f"readers/{reader['id']}/reissue")
        client.send("GET", reissued["link"].replace(PUBLIC_URL, client.url))
        assert reissued["completed"] == reader["completed"]


def test_a_site_without_readers_detects_a_changed_key(tmp_path):
    with run_site(tmp_path, "serve", "--no-worker") as url:
        CoordinatorClient(url)
    assert MISMATCH in get_error(tmp_path, "serve", "--port", 0, READROOM_SECRET_KEY=OTHER_KEY)
