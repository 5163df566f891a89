"""Every route, by every method, as every kind of visitor."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import get_resolver, reverse

from studies.design import invitations
from tests.support.populated_project import PopulatedProject
from tests.support.route_requests import build_path, iter_routes, send_request
from tests.support.routes import ROUTES, AccessLevel

VISITORS = ("coordinator", "statistician", "reader", "outsider", "admin", "nobody")


def select_routes(*levels):
    return [
        route for route in iter_routes(get_resolver().url_patterns) if ROUTES[route[0]] in levels
    ]


@pytest.fixture
def populated(cast):
    return PopulatedProject(cast)


def build_body(populated, name):
    """Valid enough for an endpoint to reach its check of the project that the body names."""
    ids = {key: str(pk) for key, pk in populated.ids.items()}
    body = ids | {"name": "New", "size_bytes": 1, "fwhm_mm": 6, "cases": 1, "kind": "lesion"}
    body |= {"centre_mm": [0, 0, 0], "radii_mm": [9, 9, 9], "source": "simulation"}
    body |= {"scenes": [ids["scene"]], "volumes": [ids["volume"]], "inputs": []}
    body |= {"scene": populated.scene.model_dump(mode="json"), "filters": ["gaussian"]}
    body |= {"recipes": ["readroom"]}
    if not name.startswith("api:"):
        return {"data": {"name": "New"}}
    if name == "api:denoiser-upload":
        file = SimpleUploadedFile("model.onnx", b"1")
        return {"data": {"project": ids["project"], "name": "New", "file": file}}
    return {"data": body, "content_type": "application/json"}


def get_expected_status(level, visitor, method):
    """The status that this visitor must get, or None if they may pass."""
    if visitor == "nobody":
        return 401
    if level == AccessLevel.ACCOUNT:
        return None
    if level == AccessLevel.OWNER:
        return None if visitor == "coordinator" else 404
    if level == AccessLevel.ADMIN:
        return None if visitor == "admin" else 403
    if visitor in ("outsider", "admin"):
        return 404
    may_read = level == AccessLevel.STAFF or (
        level == AccessLevel.STAFF_TO_READ and method == "get"
    )
    passes = (
        visitor == "coordinator"
        or level == AccessLevel.MEMBER
        or (visitor == "statistician" and may_read)
    )
    return None if passes else 403


def test_the_list_of_routes_is_complete():
    assert {name for name, _, _ in iter_routes(get_resolver().url_patterns)} == set(ROUTES)


@pytest.mark.parametrize("visitor", VISITORS)
def test_each_route_enforces_its_access_level(cast, populated, client_of, visitor):
    client = Client() if visitor == "nobody" else client_of(getattr(cast, visitor))
    is_staff, failures = visitor in ("coordinator", "statistician"), []
    for name, arguments, view in select_routes(
        *set(AccessLevel) - {AccessLevel.NOTHING, AccessLevel.LINK}
    ):
        path = build_path(populated, name, arguments, view)
        for method in set(getattr(view, "actions", ["get", "post"])) - {"head"}:
            is_list = name.startswith("api:") and not arguments and method == "get"
            expected = get_expected_status(
                AccessLevel.ACCOUNT if is_list else ROUTES[name], visitor, method
            )
            body = build_body(populated, name) if method != "get" else {}
            status, text, wrote = send_request(client, method, path, **body)
            if status == 405 and not wrote:
                continue
            if (status != expected or wrote) if expected else status in (401, 403):
                failures.append(
                    f"{method} {name}: {status}, not {expected or 'let in'} {text[:80]!r}"
                )
            hidden = {
                str(pk)
                for key, pk in populated.ids.items()
                if key not in ("project", "server", "user")
            }
            if not is_staff and any(pk in text and pk not in path for pk in hidden):
                failures.append(f"{method} {name} shows the project's rows")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("visitor", ["coordinator", "nobody"])
def test_a_revoked_link_opens_nothing_whoever_is_signed_in(cast, populated, client_of, visitor):
    client = Client() if visitor == "nobody" else client_of(cast.coordinator)
    paths = [build_path(populated, *route) for route in select_routes(AccessLevel.LINK)]
    assert [send_request(client, "get", path)[0] for path in paths[:2]] == [200, 200]
    invitations.revoke_link(cast.coordinator, populated.reader)
    invitations.set_open_link(cast.coordinator, populated.phase, 0)
    for path in paths:
        responses = [send_request(client, method, path) for method in ("get", "post")]
        assert {(status, wrote) for status, _, wrote in responses} - {(405, False)} == {
            (404, False)
        }


def test_a_link_opens_no_other_readers_screen(cast, populated, client):
    [other] = invitations.invite_readers(
        cast.coordinator, populated.phase, [invitations.Invitee("Two")]
    )
    populated.phase.readers.update(consent_version=1, display_check={"passed": True})
    for reader, status in ((populated.reader, 200), (other, 404)):
        image = reverse(
            "reading:image", args=[populated.tokens[0], reader.get_schedule().first().pk, 0]
        )
        assert client.get(image).status_code == status


def test_no_stored_file_is_served_by_its_path(cast, populated, client_of, settings):
    client = client_of(cast.coordinator)
    stored = [path for path in settings.MEDIA_ROOT.rglob("*") if path.is_file()]
    assert stored
    for path in stored:
        for root in ("/", "/files/", "/media/", "/static/", "/static/../files/"):
            assert client.get(f"{root}{path.relative_to(settings.MEDIA_ROOT)}").status_code == 404
