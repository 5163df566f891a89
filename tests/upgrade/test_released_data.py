"""Data stored by commit a42604b gives the same responses after an upgrade or a restore."""

import hashlib
from email import message_from_bytes, policy
from importlib import import_module
from operator import itemgetter

import pytest
from aiosmtpd.controller import Controller

from studies.core.jobs.registry import get_job_definition
from tests.support.released_comparison import find_differences, parse_csv
from tests.support.released_site import PUBLIC_URL, ReleasedSite, set_mail_port, submit_sign_in
from tests.support.remote import RemoteReaderClient
from tests.support.site import reserve_port

SOURCES = ["home", "backup"]


@pytest.fixture(scope="module", params=SOURCES)
def site(request, tmp_path_factory):
    return ReleasedSite(tmp_path_factory.mktemp("released"), request.param)


@pytest.fixture(scope="module")
def client(site):
    with site.serve("--no-worker") as coordinator:
        yield coordinator


def find_result_differences(site, client):
    for path, expected in site.expected["json"].items():
        actual = client.send("GET", client.url + path).json()
        yield from find_differences(expected, actual, path)


def find_export_differences(site, client):
    for path, text in site.expected["csv"].items():
        expected = parse_csv(text)
        actual = parse_csv(client.send("GET", client.url + path).content.decode())
        if path.endswith("codebook.csv"):  # an added column adds a row
            keys = {(row["what"], row["name"], row["value"]) for row in expected}
            actual = [row for row in actual if (row["what"], row["name"], row["value"]) in keys]
        if "measurements" in path:  # the rows follow the keys of a JSON object
            get_values = itemgetter(*expected[0])
            expected, actual = (sorted(rows, key=get_values) for rows in (expected, actual))
        yield from find_differences(expected, actual, path)


def assert_no_differences(differences):
    lines = list(differences)
    assert not lines, "\n".join([f"{len(lines)} differences:", *lines[:30]])


def test_rows_protocol_hashes_and_links_are_unchanged(site, client):
    for name, rows in site.expected["lists"].items():
        expected = {row["id"]: row for row in rows}
        actual = {row["id"]: row for row in client.list_objects(name)}
        assert expected
        assert_no_differences(find_differences(expected, actual, name))


def test_results_are_unchanged(site, client):
    assert_no_differences(find_result_differences(site, client))


def test_exports_are_unchanged(site, client):
    assert_no_differences(find_export_differences(site, client))


def test_stimulus_files_are_unchanged(site, client):
    for path, sha256 in site.expected["sha256"].items():
        assert hashlib.sha256(client.send("GET", client.url + path).content).hexdigest() == sha256


def test_password_signs_in_and_pages_open(site, client):
    submit_sign_in(client)
    lists = site.expected["lists"]
    paths = [f"datasets/{each['id']}" for each in lists["datasets"]]
    paths += [f"fidelity/{each['id']}" for each in lists["fidelity-checks"]]
    paths += [f"studies/{each['id']}{tab}" for each in lists["studies"] for tab in ("", "/readers")]
    paths.append(f"studies/{site.get_study('Closed with regions')['id']}/results")
    for path in paths:
        assert not client.send("GET", f"{client.url}/{path}/").history, path


def test_links_keep_their_state(site, client):
    def get_page(link):
        return client.session.get(client.url + link.removeprefix(PUBLIC_URL))

    readers = site.get_readers("Locked")
    assert get_page(site.expected["revoked_link"]).status_code == 404
    for link in (site.expected["open_link"], readers["Simulated R03"]["link"]):
        assert "Second consent text." in get_page(link).text
    in_progress = get_page(readers["Simulated R02"]["link"])
    assert in_progress.ok
    assert "I agree to take part" not in in_progress.text


def test_every_released_job_path_has_a_registered_name(site):
    migration = import_module("studies.core.migrations.0002_stable_job_names")
    assert sorted(migration.NAMES_BY_PATH) == site.expected["job_paths"]
    for name in migration.NAMES_BY_PATH.values():
        assert get_job_definition(name).name == name


class MailRecorder:
    def __init__(self):
        self.bodies = {}

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.bodies[message["To"]] = message.get_content()
        return "250 OK"


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_queued_jobs_finish_and_a_reader_resumes(source, tmp_path, request):
    site, mail = ReleasedSite(tmp_path, source), MailRecorder()
    mail_server = Controller(mail, "127.0.0.1", reserve_port(), ready_timeout=30)
    mail_server.start()
    request.addfinalizer(mail_server.stop)
    with site.serve("--no-worker") as client:
        submit_sign_in(client)
        set_mail_port(client, mail_server.port)

    with site.serve() as client:
        client.wait_until_idle()
        errors = {
            job["title"]: job["error"]
            for job in client.list_objects("jobs")
            if job["state"] != "done"
        }
        if source == "backup":  # uploads still hold patient identifiers, so no backup has them
            assert "Upload them again" in errors.pop("Import into Queued import")
        assert errors == {}
        assert_no_differences(find_result_differences(site, client))
        assert_no_differences(find_export_differences(site, client))
        case_counts = {each["name"]: each["case_count"] for each in client.list_objects("datasets")}
        assert case_counts["Queued import"] == (1 if source == "home" else 0)
        assert case_counts["Queued simulation"] == 1

        readers = site.get_readers("Locked")
        assert len(mail.bodies) == 3
        for label in ("Simulated R02", "Simulated R03", "Simulated R05"):
            assert readers[label]["link"] in mail.bodies[readers[label]["email"]]

        before = readers["Simulated R02"]
        RemoteReaderClient(before["link"].replace(PUBLIC_URL, client.url)).read_all()
        after = client.get(f"readers/{before['id']}")
        assert 0 < before["completed"] < after["completed"] == after["screens"]
