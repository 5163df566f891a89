import io
import threading
from http.client import HTTPConnection

import numpy as np
import pytest
from django.urls import reverse
from PIL import Image

from inference.rendering.scene import Scene
from inference.rendering.tracer import Tracer
from studies.core.models import Membership
from studies.datasets.store import load_volume
from studies.scenes.live.server import open_render_server

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def renderer():
    with open_render_server("127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def request_frame(cast, client_of, scene):
    def post_frame_request(number, user=cast.statistician, **changes):
        body = {"viewer": "tab", "number": number, "scene": scene.scene, "filter": "none"}
        body |= {"width": 48, "height": 40, "moving": False} | changes
        url = reverse("scenes:frame", args=[scene.volume_id])
        return client_of(user).post(url, body, "application/json")

    return post_frame_request


def test_live_view_renders_one_sample_then_ten_then_refines(renderer, request_frame, scene):
    assert request_frame(1, moving=True)["X-Spp"] == "1"
    released = request_frame(2)
    expected = Tracer(load_volume(scene.volume)).render(Scene.parse(scene.scene), (48, 40), spp=10)
    np.testing.assert_array_equal(Image.open(io.BytesIO(released.content)), expected.to_picture())
    assert int(request_frame(3, filter="gaussian")["X-Spp"]) > 10


def test_superseded_request_is_not_rendered(renderer, request_frame):
    assert request_frame(5, moving=True).status_code == 200
    assert request_frame(4).status_code == 204
    assert request_frame(4, viewer="another tab").status_code == 200


def test_only_staff_of_the_project_get_frames(renderer, request_frame, cast):
    assert request_frame(1, cast.outsider).status_code == 404
    assert request_frame(1, cast.reader).status_code == 403
    assert request_frame(1).status_code == 200
    Membership.objects.filter(user=cast.statistician).delete()
    assert request_frame(2).status_code == 404


def test_the_render_process_serves_only_the_site(renderer, cast, volume):
    connection = HTTPConnection("127.0.0.1", renderer.server_port)
    connection.request("POST", "/", f'{{"user_id": "1", "volume_id": "{volume.pk}"}}')
    assert connection.getresponse().status == 403


def test_invalid_requests_return_their_cause(renderer, request_frame, scene):
    points = [{"value": 9000, "opacity": 0}, {"value": 9999, "opacity": 1}]
    assert (
        "shows nothing" in request_frame(1, scene={"transfer": {"points": points}}).json()["detail"]
    )
    assert (
        "camera.zoom"
        in request_frame(2, scene=scene.scene | {"camera": {"zoom": 0}}).json()["detail"]
    )
    assert "no filter" in request_frame(3, filter="other").json()["detail"]
    assert request_frame(4, width=100_000).status_code == 400
    assert request_frame(5).status_code == 200


def test_missing_render_process_returns_503_with_the_command(request_frame):
    response = request_frame(1)
    assert response.status_code == 503
    assert "readroom live" in response.json()["detail"]
