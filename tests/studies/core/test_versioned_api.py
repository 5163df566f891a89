import pytest
from rest_framework.response import Response
from rest_framework.test import APIRequestFactory, force_authenticate

from studies.core.models import Project
from studies.core.rest import VersionedViewSet


class ProjectNameViewSet(VersionedViewSet):
    queryset = Project.objects.all()
    edit_actions = ("update",)

    def get_edit_state(self, row):
        return row.name

    def retrieve(self, request, pk):
        return Response(self.get_object().name)

    def update(self, request, pk):
        Project.objects.filter(pk=self.get_object().pk).update(name=request.data["name"])
        return Response(status=204)


@pytest.fixture
def send_request(cast):
    view = ProjectNameViewSet.as_view({"get": "retrieve", "put": "update"}, detail=True)

    def call_view(method, name="", etag=None, user=cast.coordinator):
        headers = {} if etag is None else {"If-Match": etag}
        request = getattr(APIRequestFactory(), method)("/", {"name": name}, headers=headers)
        force_authenticate(request, user)
        return view(request, pk=str(cast.project.pk))

    return call_view


def test_stale_etag_is_refused_and_returned_etag_is_current(send_request):
    opened = send_request("get")["ETag"]
    saved = send_request("put", "First", opened)
    assert send_request("put", "Second", opened).status_code == 412
    current = send_request("get")
    assert (current.data, current["ETag"]) == ("First", saved["ETag"])


@pytest.mark.parametrize(
    ("template", "expected_status"),
    [(None, 204), ("*", 204), ("W/{}", 204), ('"old", {}', 204), ("", 412), ("unquoted", 412)],
)
def test_if_match_syntax(send_request, template, expected_status):
    etag = template and template.format(send_request("get")["ETag"])
    assert send_request("put", "New", etag).status_code == expected_status


def test_outsider_learns_nothing_from_if_match(cast, send_request):
    assert send_request("put", "New", '"old"', cast.outsider).status_code == 404
