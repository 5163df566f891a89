import re

import pytest
from django.test import Client

from studies.core.accounts import get_setup_key
from studies.core.models import ApiToken, AuditEntry, Site, User
from tests.support.mail import run_mail_server
from tests.support.users import PASSWORD

SETUP = {
    "name": "Admin",
    "email": "Admin@Example.org",
    "password": PASSWORD,
    "public_url": "http://readroom.test:8000/",
    "mail_port": 587,
    "mail_security": "starttls",
}
NEW_PASSWORD = dict.fromkeys(["new_password1", "new_password2"], "another-long-password")


def submit_sign_in(client, email, password=PASSWORD):
    return client.post("/sign-in/", {"username": email, "password": password})


@pytest.mark.django_db
def test_setup_creates_one_administrator_once(client):
    assert client.get("/", follow=True).redirect_chain[-1][0] == "/setup/"
    assert "too short" in client.post("/setup/", SETUP | {"password": "short"}).text
    assert "no path" in client.post("/setup/", SETUP | {"public_url": "example.org/x"}).text
    client.post("/setup/", SETUP)
    Client().post("/setup/", SETUP | {"email": "second@example.org"})
    assert list(User.objects.values_list("email", "is_admin")) == [("admin@example.org", True)]
    assert Site.get_current().build_link("/x") == "http://readroom.test:8000/x"
    assert client.get("/site/").status_code == 200


@pytest.mark.django_db
def test_on_a_network_set_up_needs_the_printed_key(client, settings):
    settings.OPEN_TO_NETWORK = True
    assert client.post("/setup/", SETUP).status_code == 403
    assert client.post(f"/setup/?key={get_setup_key()}", SETUP).status_code == 302
    assert User.objects.count() == 1


def test_sign_in_ignores_letter_case_and_so_does_its_throttle(cast, client):
    assert submit_sign_in(Client(), "Coordinator@example.org").status_code == 302
    for attempt in range(8):
        submit_sign_in(
            client, "coordinator"[:attempt].upper() + cast.coordinator.email[attempt:], "wrong"
        )
    assert submit_sign_in(client, cast.coordinator.email).status_code == 429
    assert submit_sign_in(client, cast.reader.email).status_code == 302
    assert set(AuditEntry.objects.filter(project=None).values_list("action", "user", "target")) == {
        ("signed in", cast.coordinator.pk, ""),
        ("locked account", None, cast.coordinator.email),
        ("signed in", cast.reader.pk, ""),
    }


def test_a_password_link_survives_previews_and_works_once(cast, client, settings):
    with run_mail_server(settings) as inbox:
        for email in ("nobody@example.org", "READER@example.org"):
            assert client.post("/password/", {"email": email}).status_code == 302
    [mail] = inbox
    path = re.search(r"/password/\S+", mail.get_content()).group()
    Client().get(path, follow=True)
    client.post(client.get(path).url, NEW_PASSWORD)
    assert submit_sign_in(Client(), cast.reader.email, "another-long-password").status_code == 302
    assert "already used" in Client().get(path, follow=True).text


def test_only_an_administrator_is_shown_a_new_members_password_link(cast, client_of):
    def add_member(email):
        page = f"/projects/{cast.project.pk}/members/"
        member = {"email": email, "roles": ["statistician"]}
        return client_of(cast.coordinator).post(page, member, follow=True).text

    assert "/password/" not in add_member("first@example.org")
    User.objects.filter(pk=cast.coordinator.pk).update(is_admin=True)
    assert "/password/" in add_member("second@example.org")
    assert "/password/" not in add_member(cast.outsider.email)


def test_a_project_keeps_a_coordinator(cast, client_of):
    page = f"/projects/{cast.project.pk}/members/{cast.coordinator.pk}/remove/"
    assert "at least one coordinator" in client_of(cast.coordinator).post(page).text
    assert cast.project.memberships.filter(user=cast.coordinator).exists()


def test_a_token_works_until_it_is_revoked_or_its_account_is_closed(cast, client_of):
    owner = client_of(cast.statistician)
    token = re.search(r"rr_[\w-]+", owner.post("/account/", {"name": "R script"}).text).group()
    assert token not in str(list(ApiToken.objects.values()))

    def get_status():
        return (
            Client(headers={"Authorization": f"Bearer {token}"}).get("/api/projects/").status_code
        )

    assert get_status() == 200
    account = f"/site/accounts/{cast.statistician.pk}/"
    client_of(cast.admin).post(account, {})
    assert get_status() == 401
    client_of(cast.admin).post(account, {"is_active": "on"})
    assert get_status() == 200
    owner.post(f"/account/tokens/{ApiToken.objects.get().pk}/revoke/")
    assert get_status() == 401


def test_the_audit_log_exports_users_text_as_text(cast, client_of):
    client = client_of(cast.coordinator)
    page = client.post("/", {"name": "=1+1"}).url
    assert ",created project,'=1+1," in client.get(f"{page}audit/?csv").text


def test_password_reset_without_mail_server_reveals_no_account(cast, client):
    for email in ("nobody@example.org", cast.reader.email):
        assert "sends no email" in client.post("/password/", {"email": email}).text


def test_send_mail_reports_a_non_ascii_password(cast, client_of, settings):
    server_options = {"auth_require_tls": False}
    with run_mail_server(settings, server_options, mail_user="readroom", mail_password="£1 für"):
        response = client_of(cast.admin).post("/site/test-mail/")
    assert response.status_code == 400
    assert "ASCII" in response.text


def test_password_reset_with_mail_server_down_reveals_no_account(cast, client, settings):
    with run_mail_server(settings):
        pass
    for email in ("nobody@example.org", cast.reader.email):
        assert client.post("/password/", {"email": email}).status_code == 302
    failure = AuditEntry.objects.get(action="could not email password link")
    assert "mail server did not take" in failure.details["cause"]
