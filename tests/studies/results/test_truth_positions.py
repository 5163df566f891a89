import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.datasets.models import Dataset
from studies.datasets.store import get_or_create_arm, get_or_create_case, store_volume
from studies.design import library
from tests.support.phantoms import make_small_scan
from tests.support.scripted_responses import close_and_unblind, get_api_url, get_page_url
from tests.support.studies import create_locked_phase, make_block


def make_truth_file(*rows):
    return SimpleUploadedFile("truth.csv", "\n".join(["case,truth,x,y,z", *rows]).encode())


@pytest.fixture
def phantom_phase(cast):
    dataset = Dataset.objects.create(project=cast.project, name="Phantoms", simulated=True)
    for label in ("A", "B"):
        for seed, arm in enumerate(("standard", "vhc")):
            store_volume(
                get_or_create_case(dataset, label),
                get_or_create_arm(dataset, arm),
                make_small_scan(seed),
            )
    return create_locked_phase(cast, make_block(dataset, questions=[library.LESIONS]))


def test_lesions_outside_the_scan_or_the_body_are_refused(phantom_phase, client):
    def upload_table(url, position):
        return client.post(url, {"table": make_truth_file("A,0", f"B,1,{position}")})

    for position, boundary in (
        ("-84,-56,30", "scan"),  # RAS
        ("84,56,96", "scan"),  # one slice past the end
        ("1e30,56,30", "scan"),
        ("21,4,10", "body"),  # voxel indices
    ):
        for url in (get_api_url(phantom_phase, "truth"), get_page_url(phantom_phase, "truth")):
            assert f"lies outside the {boundary}" in upload_table(url, position).text
    assert not phantom_phase.study.truth_tables.exists()
    for position in ("84,56,30", "112,54,93"):  # the second is in the skin of the last slice
        assert upload_table(get_api_url(phantom_phase, "truth"), position).status_code == 204


def test_the_page_and_the_report_warn_first_if_no_mark_hit_a_lesion(cast, marked_phase, client):
    table = make_truth_file("Case 01,1,20,2,20", *(f"Case 0{number},0" for number in range(2, 6)))
    assert client.post(get_api_url(marked_phase, "truth"), {"table": table}).status_code == 204
    close_and_unblind(cast, marked_phase)
    for url in (get_page_url(marked_phase), get_page_url(marked_phase, "download", "report.html")):
        text = client.get(url).text
        assert "No mark hit any lesion in “Mark”" in text.split("Findings")[0]
        assert "wAFROC area was" not in text
