"""The upgrade freezes the ended phases of commit a42604b before any request can change them."""

from tests.support.released_comparison import find_differences
from tests.support.released_site import ReleasedSite


def test_released_results_survive_deleting_every_region(tmp_path):
    site = ReleasedSite(tmp_path)
    expected_results = {
        path: results
        for path, results in site.expected["json"].items()
        if path.startswith("/api/results/") and results["unblinded"]
    }
    assert len(expected_results) == 4
    with site.serve("--no-worker") as client:

        def get_json(path):
            return client.send("GET", client.url + path).json()

        for path in expected_results:
            assert get_json(path.replace("/?", "/amendments/?"))["pending_changes"] == []
        for region in client.list_objects("regions"):
            client.send("DELETE", f"{client.url}/api/regions/{region['id']}/")
        assert client.list_objects("regions") == []
        for path, expected in expected_results.items():
            assert list(find_differences(expected, get_json(path), path)) == []
