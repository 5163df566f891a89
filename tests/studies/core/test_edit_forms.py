"""Two tabs edit one stored object."""

import pytest
from django.urls import reverse

from studies.core.access import get_roles
from studies.core.models import Site
from tests.support.forms import get_form_values, parse_forms

SITE = "/site/"
CONFLICT = "another edit was made after this page was opened"


@pytest.fixture
def admin_client(cast, client_of):
    Site.objects.create(id=1, mail_host="127.0.0.1", mail_from="lab@example.org")
    return client_of(cast.admin)


def test_stale_form_is_refused_and_merges_both_edits(admin_client):
    opened = get_form_values(admin_client.get(SITE), "mail_host")
    assert admin_client.post(SITE, opened | {"mail_port": "25"}).status_code == 302

    response = admin_client.post(SITE, opened | {"mail_user": "typed"})
    assert f"{CONFLICT} (Port)" in response.text
    assert (Site.get_current().mail_port, Site.get_current().mail_user) == (25, "")

    assert admin_client.post(SITE, get_form_values(response, "mail_host")).status_code == 302
    assert (Site.get_current().mail_port, Site.get_current().mail_user) == (25, "typed")


def test_field_edited_in_both_tabs_keeps_typed_value_and_shows_stored_value(admin_client):
    opened = get_form_values(admin_client.get(SITE), "mail_host")
    admin_client.post(SITE, opened | {"mail_security": "tls"})
    response = admin_client.post(SITE, opened | {"mail_security": "none"})
    assert "The other edit set this to “TLS”" in response.text
    assert get_form_values(response, "mail_host")["mail_security"] == ["none"]
    assert Site.get_current().mail_security == "tls"


def test_conflict_shows_no_password_and_asks_for_the_typed_one_again(admin_client):
    opened = get_form_values(admin_client.get(SITE), "mail_host")
    admin_client.post(SITE, opened | {"mail_password": "first-secret"})
    response = admin_client.post(SITE, opened | {"mail_password": "second-secret"})
    assert "Enter this again" in response.text
    assert "-secret" not in response.text
    assert Site.get_current().mail_password == "first-secret"


def test_validation_error_does_not_hide_a_later_conflict(admin_client):
    opened = get_form_values(admin_client.get(SITE), "mail_host")
    invalid = get_form_values(admin_client.post(SITE, opened | {"mail_port": "0"}), "mail_host")
    admin_client.post(SITE, opened | {"mail_user": "other"})
    assert CONFLICT in admin_client.post(SITE, invalid | {"mail_port": "25"}).text


def test_same_edit_submitted_twice_is_no_conflict(admin_client):
    edited = get_form_values(admin_client.get(SITE), "mail_host") | {"mail_port": "25"}
    assert [admin_client.post(SITE, edited).status_code for _ in range(2)] == [302, 302]


def test_stale_rights_form_does_not_reactivate_an_account(cast, admin_client):
    path = reverse("core:change-user", args=[cast.reader.pk])
    opened = dict(parse_forms(admin_client.get(reverse("core:users"))))[path]
    admin_client.post(path, opened | {"is_active": []})
    response = admin_client.post(path, opened | {"is_admin": "on"})
    assert f"{CONFLICT} (Can sign in)" in response.text
    admin_client.post(path, dict(parse_forms(response))[path])
    cast.reader.refresh_from_db()
    assert (cast.reader.is_active, cast.reader.is_admin) == (False, True)


def test_stale_member_form_does_not_replace_roles(cast, client_of):
    client, path = client_of(cast.coordinator), reverse("core:members", args=[cast.project.pk])
    opened = get_form_values(client.get(path), "roles") | {"email": cast.outsider.email}
    client.post(path, opened | {"roles": "statistician"})
    response = client.post(path, opened | {"roles": "reader"})
    assert f"{CONFLICT} (Members)" in response.text
    assert get_form_values(response, "roles")["roles"] == ["reader"]
    assert get_roles(cast.outsider, cast.project) == {"statistician"}
