"""A site whose home is a small file system, in a mount namespace of its own."""

import csv
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.commands import READROOM_COMMAND, build_user_environment
from tests.support.remote import CoordinatorClient, RemoteReaderClient, make_scans_zip
from tests.support.requirements import require_program
from tests.support.servers import ServerProcess
from tests.support.site import is_healthy, reserve_port

DISK_BYTES = 80 * 2**20
MOUNT = f'mount -t tmpfs -o size={DISK_BYTES} tmpfs "$READROOM_HOME" && exec "$@"'
# Otherwise SQLite might find room in a part of its log that it has finished with.
EMPTY_THE_LOG = """
import os, sqlite3
database = sqlite3.connect(os.environ["READROOM_HOME"] + "/readroom.sqlite3", timeout=300)
while database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
    pass
"""


def fill_disk(home, free_bytes):
    with (home / "filler").open("ab", buffering=0) as filler, suppress(OSError):
        while (excess := shutil.disk_usage(home).free - free_bytes) > 0:
            filler.write(bytes(excess))


def list_stored_files(home):
    return {path for path in (home / "files").rglob("*") if path.is_file()}


@pytest.mark.slow
def test_full_disk_is_reported_and_loses_no_response(tmp_path):
    port, home = reserve_port(), tmp_path / "home"
    home.mkdir()
    url, archive = f"http://127.0.0.1:{port}", make_scans_zip(2)
    command = [require_program("unshare"), "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh"]
    command += [*READROOM_COMMAND, "serve", "--port", port]
    env = build_user_environment(READROOM_HOME=home, DATABASE_URL="")
    with ServerProcess(command, tmp_path / "log", env=env) as server:
        server.wait_for(lambda: is_healthy(url))
        home = Path(f"/proc/{server.child.pid}/root{home}")
        coordinator = CoordinatorClient(url)
        coordinator.import_scans(archive)
        coordinator.wait_for_job(coordinator.start_denoising())
        reader = RemoteReaderClient(coordinator.open_study(readers=1)[0]["link"])
        coordinator.wait_until_idle()
        screens, files = reader.iter_screens(), list_stored_files(home)

        def upload_archive():
            address = f"{url}/api/datasets/{coordinator.dataset}/import/"
            return coordinator.session.post(address, files={"file": ("scans.zip", archive)})

        # Nearly full: files are refused, so that answers still fit.
        fill_disk(home, free_bytes=DISK_BYTES // 11)
        job = coordinator.start_denoising("Second")
        with pytest.raises(AssertionError, match="disk is full"):
            coordinator.wait_for_job(job)
        assert "disk is full" in upload_archive().json()["detail"]
        reader.submit_score(next(screens), 1)
        assert list_stored_files(home) == files

        # Full to the last byte: an answer is not acknowledged, so the browser keeps it.
        screen = next(screens)
        inside = [require_program("nsenter"), "--user", "--mount", "--preserve-credentials"]
        inside += [f"--target={server.child.pid}", sys.executable, "-c", EMPTY_THE_LOG]
        subprocess.run(inside, env=env, check=True)
        fill_disk(home, free_bytes=0)
        with pytest.raises(AssertionError, match=r"507.*disk is full"):
            reader.submit_score(screen, 2)
        assert upload_archive().status_code == 507

        (home / "filler").unlink()
        reader.submit_score(screen, 2)
        coordinator.wait_for_job(coordinator.post(f"jobs/{job}/retry")["id"])
        assert len(coordinator.list_objects("stimuli")) == 6
        export = coordinator.download(f"results/{coordinator.study}/export").decode("utf-8-sig")
    scores = [row["score"] for row in csv.DictReader(export.splitlines())]
    assert list(filter(None, scores)) == ["1", "2"]
