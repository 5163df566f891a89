import pytest
from playwright.sync_api import expect

from studies.datasets.models import Dataset
from tests.support.browser import assert_accessible, sign_in
from tests.support.dataset_factories import get_scale_factors, make_box_mask, save_volume
from tests.support.dicom import make_pet_series, make_suv_pattern, write_series
from tests.support.importing import choose_files
from tests.support.jobs import run_jobs

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def signed_in_page(page, live_server, cast):
    sign_in(page, live_server.url, cast.coordinator.email)
    page.get_by_role("link", name="Test project").click()
    return page


def run_import_job(page):
    page.wait_for_url("**/imports/**")
    run_jobs()


def drop_file(page, path):
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})


def test_dropped_directory_upload_retries_failed_part(tmp_path, signed_in_page):
    page, values = (
        signed_in_page,
        make_suv_pattern((130, 10, 12)),
    )  # a folder is listed 100 files at a time
    write_series(tmp_path / "Größe 名前" / ("deep" * 40), make_pet_series(values))
    (tmp_path / "Größe 名前" / "broken.nii").write_bytes(b"broken")
    page.route("**/parts/0/", lambda route: route.abort(), times=1)
    drop_file(page, tmp_path / "Größe 名前")
    run_import_job(page)
    page.get_by_text("Last import: 1 added, 1 unusable").click()
    expect(page.get_by_role("row", name="Größe 名前/broken.nii")).to_contain_text("damaged")
    assert Dataset.objects.get().arms.get().stimuli.get().geometry["shape_zyx"] == [130, 10, 12]


def test_regions_are_placed_and_uploaded_on_the_case_page(
    tmp_path, signed_in_page, dataset, import_source
):
    import_source(write_series(tmp_path / "pet", make_pet_series()))
    page, case = signed_in_page, dataset.cases.get()
    page.reload()
    page.get_by_role("link", name="Scans").click()
    page.locator(".cases a").click()
    page.wait_for_selector(".case-viewer[data-drawn]")
    page.locator(".case-images canvas").first.click(force=True)
    page.get_by_role("button", name="Add the region").click()
    expect(page.get_by_role("row", name="Liver Liver Ellipsoid")).to_be_visible()
    assert_accessible(page)
    choose_files(page, save_volume(tmp_path / "unrelated name.nii.gz", make_box_mask(3)))
    run_import_job(page)
    page.get_by_role("button", name="Back to the case").click()
    assert case.regions.get(kind="lesion").voxel_count == 12
    assert get_scale_factors(dataset) == [{"Standard": 1}]
