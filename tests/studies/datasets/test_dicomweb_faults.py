"""Against small servers that misbehave, or do no more than PS3.18 requires."""

import json
import socket

import pytest

from inference.errors import InputError
from inference.volumes.dicom import web, web_client
from tests.support.dataset_factories import add_server
from tests.support.dicom import make_pet_series
from tests.support.jobs import run_jobs
from tests.support.mock_dicomweb import (
    make_multipart_response,
    make_series_response,
    make_store_report,
    serve_mock_archive,
)

MORE_RESULTS_WARNING = "299 pacs: There are 7 additional results that can be requested"


@pytest.fixture(autouse=True)
def disable_retry_delays(monkeypatch):
    monkeypatch.setattr(web, "RETRY_DELAYS_S", (0, 0))


def test_search_follows_short_pages_and_rerequest_count_transient_errors():
    def respond(path, query, calls):
        offset = int(query.get("offset", [0])[0])
        return (
            (503, "text/plain", b"")
            if calls % 2
            else make_series_response(range(10)[offset : offset + 3])
        )

    with serve_mock_archive(respond) as (archive, _):
        assert len(archive.search_series({})) == 10


@pytest.mark.parametrize(
    ("respond", "cause", "request_count"),
    [
        (lambda *_: (500, "text/plain", b""), "error 500", 3),
        (lambda *_: (403, "text/plain", b""), "refused access", 1),
        (lambda *_: (302, "text/plain", b"", ("Location", "/elsewhere")), "redirects", 1),
        (lambda *_: (200, "text/html", b"<h1>Sign in</h1>"), "not DICOMweb", 1),
        (lambda *_: make_series_response(range(web.PAGE_SIZE)), "cannot page", 2),
        (
            lambda *_: (*make_series_response(range(100)), ("Warning", MORE_RESULTS_WARNING)),
            "cannot page",
            2,
        ),
        (lambda *_: (404, "text/plain", b""), "check its address", 2),
    ],
)
def test_a_failing_server_gives_a_clear_error(respond, cause, request_count):
    with serve_mock_archive(respond) as (archive, calls), pytest.raises(InputError, match=cause):
        archive.search_series({})
    assert len(calls) == request_count


def test_search_timeout_is_attempted_three_times(monkeypatch):
    monkeypatch.setattr(web_client, "TIMEOUT_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with pytest.raises(InputError, match="did not answer"):
            web.DicomWebArchive(f"http://127.0.0.1:{silent.getsockname()[1]}").search_series({})
        silent.settimeout(30)
        for _ in range(3):
            silent.accept()[0].close()


def test_incomplete_pull_imports_nothing_and_can_be_retried(cast, dataset, client):
    pet, is_complete = make_pet_series(), []

    def respond(path, *_):
        return (
            make_series_response([1])
            if path.endswith("/series")
            else make_multipart_response(pet if is_complete else pet[:5])
        )

    with serve_mock_archive(respond) as (archive, _):
        server = add_server(cast, archive.url)
        client.post(f"/datasets/{dataset.pk}/pull/{server.pk}/", {"series": "1.2 1.2.1"})
        run_jobs(allow_failure=True)
        job = dataset.imports.get().job
        assert "fewer images" in job.error
        assert not dataset.cases.exists()
        is_complete.append(True)
        client.post(f"/jobs/{job.pk}/retry/")
        run_jobs()
    assert dataset.cases.count() == 1


def test_pull_rejects_status_206_without_instance_count(tmp_path):
    def respond(path, *_):
        if path.endswith("/series"):
            return make_series_response([1], images=None)
        return 206, *make_multipart_response(make_pet_series()[:5])[1:]

    with (
        serve_mock_archive(respond) as (archive, _),
        pytest.raises(InputError, match="fewer images"),
    ):
        archive.pull_series("1.2", "1.2.1", tmp_path, lambda: None)


def test_pull_requests_stored_syntax_and_writes_files_unchanged(tmp_path):
    response = make_multipart_response(make_pet_series())

    def respond(path, *_):
        return make_series_response([1]) if path.endswith("/series") else response

    with serve_mock_archive(respond) as (archive, calls):
        archive.pull_series("1.2", "1.2.1", tmp_path, lambda: None)
    assert calls[-1].path == "/studies/1.2/series/1.2.1"
    assert calls[-1].headers["Accept"] == (
        'multipart/related; type="application/dicom"; transfer-syntax=*'
    )
    parts = [part.partition(b"\r\n\r\n")[2] for part in response[2].split(b"\r\n--cut")[:-1]]
    assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == parts
    assert len(parts) == 6


def test_request_query_and_headers_conform_to_ps3_18():
    with serve_mock_archive(lambda *_: (204, "text/plain", b"")) as (archive, calls):
        assert archive.search_series({"PatientID": "A B+ü&*"}) == []
        archive.send_instances(make_pet_series())
    assert "PatientID=A%20B%2B%C3%BC%26*" in calls[0].path
    assert {f"http://{call.headers['Host']}" for call in calls} == {archive.url}
    assert calls[1].headers["Accept"] == "application/dicom+json"


def test_search_falls_back_to_study_level_queries():
    name = {"Alphabetic": "Yamada^Taro", "Ideographic": "山田^太郎"}
    study = {"0020000D": {"Value": ["1.2"]}, "00100010": {"Value": [name]}}

    def respond(path, query, _):
        if path == "/studies":
            assert (query["PatientID"], query["ModalitiesInStudy"]) == (["7"], ["PT"])
            return 200, "application/dicom+json", json.dumps([study]).encode()
        return (
            make_series_response([1, 2])
            if path == "/studies/1.2/series"
            else (501, "text/plain", b"")
        )

    with serve_mock_archive(respond) as (archive, _):
        rows = archive.search_series({"PatientID": "7", "Modality": "PT"})
    assert [(row["series_uid"], row["patient_name"]) for row in rows] == [
        (uid, "Yamada^Taro = 山田^太郎") for uid in ("1.2.1", "1.2.2")
    ]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((202, *make_store_report(5, failed=1)), "refused 1 of 6"),
        ((202, *make_store_report(4)), "refused 2 of 6"),
        ((202, "text/plain", b""), "refused 6 of 6"),
        ((200, "text/html", b"<h1>Sign in</h1>"), "not DICOMweb"),
    ],
)
def test_images_that_a_server_did_not_store_are_an_error(response, cause):
    with (
        serve_mock_archive(lambda *_: response) as (archive, _),
        pytest.raises(InputError, match=cause),
    ):
        archive.send_instances(make_pet_series())


def test_images_that_are_stored_with_a_warning_count_as_sent():
    with serve_mock_archive(lambda *_: (202, *make_store_report(6))) as (archive, calls):
        archive.send_instances(make_pet_series())
    assert len(calls) == 1
