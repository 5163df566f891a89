import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.apps import apps
from django.core.management import call_command

from inference.errors import InputError
from studies.core.backups.layout import get_stored_models
from studies.core.backups.restore import restore_backup
from studies.core.backups.write import write_backup
from studies.datasets.models import Stimulus
from tests.support.commands import run_readroom
from tests.support.populated_project import PopulatedProject
from tests.support.remote import CoordinatorClient, RemoteReaderClient, make_scans_zip
from tests.support.servers import run_postgresql_and_redis, run_s3
from tests.support.site import run_site


def download_contents(coordinator):
    stimuli = sorted(each["id"] for each in coordinator.list_objects("stimuli"))
    return (
        coordinator.download(f"results/{coordinator.study}/export"),
        [coordinator.download(f"stimuli/{each}/file") for each in stimuli],
    )


def reconnect_client(coordinator, url):
    client = CoordinatorClient(url, coordinator.token)
    vars(client).update(project=coordinator.project, dataset=coordinator.dataset)
    client.study = coordinator.study
    return client


@pytest.mark.slow
def test_a_site_moves_to_postgresql_and_s3_and_back_with_an_identical_export(tmp_path):
    laptop, server, back = (tmp_path / name for name in ("laptop", "server", "back"))
    with run_site(laptop) as url:
        coordinator = CoordinatorClient(url)
        coordinator.import_scans(make_scans_zip(3))
        coordinator.wait_for_job(coordinator.start_denoising())
        first, second = coordinator.open_study(readers=2)
        RemoteReaderClient(first["link"]).read_all()
        before = download_contents(coordinator)
        run_readroom("backup", tmp_path / "one.zip", READROOM_HOME=laptop)
    assert stat.S_IMODE((tmp_path / "one.zip").stat().st_mode) == 0o600

    with run_postgresql_and_redis() as (environment, _), run_s3() as files:
        environment |= files
        wrong = environment | {"READROOM_HOME": server, "AWS_SECRET_ACCESS_KEY": "wrong"}
        assert "S3 bucket" in run_readroom("serve", "--port", 0, check=False, **wrong).stderr
        run_readroom("restore", tmp_path / "one.zip", READROOM_HOME=server, **environment)
        with run_site(server, **environment) as new_url:
            coordinator = reconnect_client(coordinator, new_url)
            assert download_contents(coordinator) == before
            link = second["link"].replace(url, new_url)
            assert coordinator.get(f"readers/{second['id']}")["link"] == link
            reader = RemoteReaderClient(link)
            screen = next(reader.iter_screens())
            assert (
                reader.download_image(screen, Range="bytes=5-99")
                == reader.download_image(screen)[5:100]
            )
            reader.read_all()
            coordinator.wait_for_job(coordinator.start_denoising("On S3"))
            coordinator.import_scans(make_scans_zip(1))
            later = download_contents(coordinator)
            run_readroom("backup", tmp_path / "two.zip", READROOM_HOME=server, **environment)
    assert not (server / "files").exists()
    assert len(later[1]) == len(before[1]) + 3 + 1

    run_readroom("restore", tmp_path / "two.zip", READROOM_HOME=back)
    with run_site(back, "serve", "--no-worker") as url:
        assert download_contents(reconnect_client(coordinator, url)) == later


@pytest.mark.slow
def test_a_backup_made_while_readers_work_is_consistent(tmp_path):
    backed_up = Event()

    def read_until_backed_up(links):
        for link in links:
            RemoteReaderClient(link).read_all()
            if backed_up.is_set():
                return
        pytest.fail("the readers finished before the backup")

    with run_site(tmp_path / "old") as url, ThreadPoolExecutor() as pool:
        coordinator = CoordinatorClient(url)
        coordinator.import_scans(make_scans_zip(4))
        coordinator.wait_for_job(coordinator.start_denoising())
        first, *links = (reader["link"] for reader in coordinator.open_study(readers=400))
        RemoteReaderClient(first).read_all()
        reading = pool.submit(read_until_backed_up, links)
        try:
            run_readroom("backup", tmp_path / "live.zip", READROOM_HOME=tmp_path / "old")
        finally:
            backed_up.set()
        reading.result()
        final = set(coordinator.download(f"results/{coordinator.study}/export").splitlines())

    run_readroom("restore", tmp_path / "live.zip", READROOM_HOME=tmp_path / "new")
    with run_site(tmp_path / "new", "serve", "--no-worker") as url:
        coordinator = reconnect_client(coordinator, url)
        rows = coordinator.download(f"results/{coordinator.study}/export").splitlines()[1:]
        completed = sum(reader["completed"] for reader in coordinator.list_objects("readers"))
    answered = {row for row in rows if b"not read" not in row}
    assert answered <= final
    assert len(answered) == completed >= 8


def read_all_rows():
    rows = {model: model._base_manager.order_by("pk").values() for model in get_stored_models(apps)}
    return {model._meta.label: list(queryset) for model, queryset in rows.items()}


def test_restore_reproduces_the_rows_of_every_model(cast, transactional_db, tmp_path):
    PopulatedProject(cast)
    lost, intact = (each.file for each in Stimulus.objects.all()[:2])
    lost.storage.delete(lost.name)
    with intact.open() as file:
        content = file.read()
    before, keys = read_all_rows(), []
    with pytest.raises(InputError, match="was written, but stored files are missing"):
        write_backup(tmp_path / "all.zip", lambda *_: None)

    call_command("flush", interactive=False)
    intact.storage.delete(intact.name)
    restore_backup(tmp_path / "all.zip", keys.append, lambda *_: None)
    after = read_all_rows()
    assert after["core.AuditEntry"].pop()["action"] == "restored backup"
    assert after == before
    assert any(row["bits"] for row in after["datasets.Region"])
    with intact.storage.open(intact.name) as file:
        assert file.read() == content


def test_a_restore_refuses_a_damaged_file_a_wrong_key_and_a_site_in_use(tmp_path):
    old, backup = tmp_path / "old", tmp_path / "backup.zip"
    with run_site(old, "serve", "--no-worker") as url:
        CoordinatorClient(url)
    run_readroom("backup", backup, READROOM_HOME=old)
    with zipfile.ZipFile(backup) as whole, zipfile.ZipFile(tmp_path / "short.zip", "w") as short:
        for name in set(whole.namelist()) - {"tables/core.User.jsonl"}:
            short.writestr(name, whole.read(name))

    def get_stderr(*arguments, home=tmp_path / "new", **environment):
        return run_readroom(*arguments, check=False, READROOM_HOME=home, **environment).stderr

    assert "never overwritten" in get_stderr("backup", backup, home=old)
    assert "is empty" in get_stderr("backup", tmp_path / "empty.zip")
    assert "in use" in get_stderr("restore", backup, home=old)
    assert "damaged" in get_stderr("restore", tmp_path / "short.zip")
    assert "not the backup's key" in get_stderr("restore", backup, READROOM_SECRET_KEY="other" * 10)
    assert get_stderr("restore", backup) == ""
