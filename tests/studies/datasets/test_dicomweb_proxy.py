"""The archive and the proxy are both mock servers on loopback."""

from dataclasses import replace

import pytest
from django.urls import reverse

from inference.volumes.dicom.web_client import DicomWebSession
from studies.datasets.models import DicomServer
from tests.support.dataset_factories import add_server
from tests.support.forms import get_form_values
from tests.support.mock_dicomweb import make_series_response, serve_mock_archive


@pytest.fixture
def administrator(cast, client_of):
    return client_of(cast.admin)


def list_nothing(*_):
    return make_series_response([])


def test_environment_proxy_and_netrc_are_ignored(tmp_path, monkeypatch):
    (netrc := tmp_path / "netrc").write_text("machine 127.0.0.1 login other password other\n")
    with (
        serve_mock_archive(list_nothing) as (archive, calls),
        serve_mock_archive(list_nothing) as (proxy, proxy_calls),
    ):
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("NETRC", str(netrc))
        replace(archive, secret="token").search_series({"PatientID": "P1"})
    assert not proxy_calls
    assert [call.headers["Authorization"] for call in calls] == ["Bearer token"]


def test_configured_proxy_is_used(administrator, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with (
        serve_mock_archive(list_nothing) as (archive, calls),
        serve_mock_archive(list_nothing) as (proxy, proxy_calls),
    ):
        form = {"name": "PACS", "url": archive.url, "proxy_url": proxy.url}
        administrator.post(reverse("datasets:servers"), form)
        administrator.post(reverse("datasets:try-server", args=[DicomServer.objects.get().pk]))
    assert not calls
    assert proxy_calls[0].path.startswith(f"{archive.url}/series?")


def test_certificate_bundle_variable_still_applies(monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "site.pem")
    assert DicomWebSession().verify == "site.pem"


def test_server_form_checks_proxy_and_detects_stale_edit(cast, administrator):
    server = add_server(cast, "http://127.0.0.1:9", secret="token")
    url = reverse("datasets:edit-server", args=[server.pk])
    form_values = get_form_values(administrator.get(url), "proxy_url")
    assert (
        "no password"
        in administrator.post(url, form_values | {"proxy_url": "http://a:b@host"}).text
    )
    assert (
        administrator.post(url, form_values | {"proxy_url": "http://127.0.0.1:9"}).status_code
        == 302
    )
    assert "another edit was made" in administrator.post(url, form_values | {"name": "Other"}).text
    server.refresh_from_db()
    assert (server.name, server.proxy_url, server.secret) == ("Archive", "http://127.0.0.1:9", "")
