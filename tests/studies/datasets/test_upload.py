import re
from datetime import timedelta
from itertools import count

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from studies.core.jobs.recovery import periodic_cleanup
from studies.datasets.importing import uploads
from studies.datasets.models import Import
from tests.support.dataset_factories import (
    get_scale_factors,
    save_volume,
    upload_file,
    zip_directory,
)
from tests.support.dicom import make_pet_series, write_series
from tests.support.jobs import run_jobs


def create_upload(client, dataset, size):
    body = {"dataset": str(dataset.pk), "name": "a.zip", "size_bytes": size}
    return client.post("/api/imports/", body, content_type="application/json")


def test_upload_accepts_repeated_and_unordered_parts(
    tmp_path, dataset, client, monkeypatch, stored_files
):
    monkeypatch.setattr(uploads, "PART_BYTES", 3000)
    content = zip_directory(write_series(tmp_path, make_pet_series())).read()
    url = f"/api/imports/{create_upload(client, dataset, len(content)).json()['id']}/"
    parts = list(
        enumerate(content[offset : offset + 3000] for offset in range(0, len(content), 3000))
    )
    assert client.put(f"{url}parts/0/", b"short").status_code == 400
    for index, part in parts[:0:-1] * 2:
        assert client.put(f"{url}parts/{index}/", part).status_code == 204
    assert "missing" in client.post(f"{url}start/").json()["detail"]
    client.put(f"{url}parts/0/", parts[0][1])
    assert [client.post(f"{url}start/").status_code for _ in range(2)] == [200, 400]
    run_jobs()
    assert client.get(url).json()["summary"] == "1 added"
    assert get_scale_factors(dataset) == [{"Standard": 1}]
    assert len(stored_files()) == 2


def test_upload_accepts_single_volume_file(tmp_path, dataset, client):
    upload_file(
        client,
        dataset,
        SimpleUploadedFile("Ünï p1.nii.gz", save_volume(tmp_path / "a.nii.gz").read_bytes()),
    )
    assert get_scale_factors(dataset) == [{"Standard": 1}]


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(dataset, client):
    assert "the limit is 50 GB" in create_upload(client, dataset, 51 * 10**9).json()["detail"]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.txt"])
def test_failed_import_shows_error_and_deletes_upload(dataset, client, stored_files, name):
    file_import = upload_file(
        client, dataset, SimpleUploadedFile(name, b"rubbish"), allow_failure=True
    )
    assert file_import.job.error.startswith(("The archive is damaged", "Nothing here"))
    assert file_import.job.error in client.get(dataset.get_absolute_url()).text
    assert stored_files() == []


def test_abandoned_and_cancelled_uploads_are_removed(tmp_path, dataset, client, stored_files):
    create_upload(client, dataset, 10)
    Import.objects.update(created_at=timezone.now() - timedelta(hours=25))
    file = zip_directory(write_series(tmp_path, make_pet_series()))
    job = client.post(f"/api/datasets/{dataset.pk}/import/", {"file": file}).json()["job"]
    client.post(f"/api/jobs/{job}/cancel/")
    periodic_cleanup.send(None)
    assert stored_files() == []


@pytest.mark.parametrize("page", ["import", "dataset"])
def test_page_polls_or_shows_result_if_import_ends_during_render(tmp_path, dataset, client, page):
    content = zip_directory(write_series(tmp_path, make_pet_series())).read()
    finish_at_query = 0

    def finish_import(execute, *query):
        if next(queries) == finish_at_query:
            run_jobs()
        return execute(*query)

    while True:
        file = SimpleUploadedFile("scans.zip", content)
        client.post(f"/api/datasets/{dataset.pk}/import/", {"file": file})
        file_import, queries = Import.objects.get(state=Import.State.READING), count()
        with connection.execute_wrapper(finish_import):
            text = client.get(
                (file_import if page == "import" else dataset).get_absolute_url()
            ).text
        if Import.objects.filter(state=Import.State.READING).exists():
            break
        assert 'hx-trigger="every' in text or re.search("1 (added|already there)", text)
        finish_at_query += 1
    assert finish_at_query > 3
