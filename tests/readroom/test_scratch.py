"""Temporary files stay in the home, and go with their process however it ends."""

import errno
import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from inference.volumes.archives import list_files
from studies.datasets.services import create_dataset
from tests.support.commands import READROOM_COMMAND, build_user_environment
from tests.support.remote import CoordinatorClient, make_scans_zip
from tests.support.servers import ServerProcess
from tests.support.site import is_healthy, reserve_port, run_site, wait_until

# A shell starts background jobs with SIGINT ignored, and the command would inherit that.
CREATE_AND_WAIT = (
    "import signal, tempfile; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "print(tempfile.mkstemp()[1], flush=True); input()"
)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def environment(tmp_path, home):
    (system_temp := tmp_path / "tmp").mkdir()
    return build_user_environment(READROOM_HOME=home, TMPDIR=system_temp, READROOM_LEASE_SECONDS=3)


@contextmanager
def run_command_with_temp_file(environment):
    """Yield a running command and the temporary file that it made and will not remove itself."""
    command = [*READROOM_COMMAND, "manage", "shell", "--no-imports", "-c", CREATE_AND_WAIT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, process_group=0, **pipes) as process:
        yield process, Path(process.stdout.readline().strip())
        process.kill()


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_signal_to_process_group_leaves_no_temp_file(home, environment, stop_signal):
    with run_command_with_temp_file(environment) as (process, path):
        assert path.is_relative_to(home / "scratch")
        assert path.exists()
        os.killpg(process.pid, stop_signal)
        wait_until(lambda: not path.parent.exists(), 60, "the removal")


def test_starting_process_removes_orphaned_scratch_and_keeps_live_scratch(home, environment):
    with run_command_with_temp_file(environment) as (_, live_path):
        (orphan := home / "scratch" / "before-power-failure").mkdir()
        for name in ("owner.lock", "scan.dcm"):
            (orphan / name).touch()
        with run_command_with_temp_file(environment):
            assert (orphan.exists(), live_path.exists()) == (False, True)


def find_files(root, suffix):
    """`os.walk` tolerates directories that are removed while it runs."""
    paths = (Path(directory, name) for directory, _, names in os.walk(root) for name in names)
    return [path for path in paths if path.name.endswith(suffix)]


@pytest.mark.slow
def test_killed_and_cancelled_import_leaves_no_scan(tmp_path, home, environment):
    worker = ServerProcess(
        [*READROOM_COMMAND, "worker", "--queue", "short"], tmp_path / "log", env=environment
    )
    with run_site(home, "serve", "--no-worker") as url, worker:
        admin = CoordinatorClient(url)
        project = admin.post("projects", name="Project")["id"]
        dataset = admin.post("datasets", project=project, name="Scans")["id"]
        files = {"file": ("scans.zip", make_scans_zip(30))}
        job = admin.send("POST", f"{url}/api/datasets/{dataset}/import/", files=files).json()["job"]
        wait_until(lambda: find_files(tmp_path, ".dcm"), 120, "the unpacked scans")
        worker.kill()
        assert admin.post(f"jobs/{job}/cancel")["state"] == "cancelled"
        wait_until(lambda: not find_files(tmp_path, ".dcm"), 30, "the removal of the scans")
        worker.start()
        wait_until(lambda: not find_files(home / "files/uploads", ""), 120, "the upload's removal")


@pytest.mark.slow
def test_killed_web_process_leaves_no_partial_upload(tmp_path, home, environment):
    port = reserve_port()
    command = [*READROOM_COMMAND, "serve", "--no-worker", "--port", port]
    with ServerProcess(command, tmp_path / "log", env=environment) as server:
        server.wait_for(lambda: is_healthy(f"http://127.0.0.1:{port}"))
        admin = CoordinatorClient(f"http://127.0.0.1:{port}")
        project = admin.post("projects", name="Project")["id"]
        dataset = admin.post("datasets", project=project, name="Scans")["id"]
        head = (
            f"POST /api/datasets/{dataset}/import/ HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Authorization: Bearer {admin.token}\r\nContent-Length: {2**24}\r\n"
            "Content-Type: multipart/form-data; boundary=part\r\n\r\n--part\r\n"
            'Content-Disposition: form-data; name="file"; filename="scans.zip"\r\n\r\n'
        )
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(head.encode() + bytes(2**22))
            [path] = wait_until(lambda: find_files(tmp_path, ".upload.zip"), 60, "the upload")
            server.kill()
    assert path.is_relative_to(home / "scratch")
    wait_until(lambda: not path.exists(), 30, "the removal")


@pytest.fixture
def nearly_full_disk(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**20, total=2**40))


@pytest.mark.usefixtures("nearly_full_disk")
def test_unpacking_stops_at_the_free_space_reserve(tmp_path):
    (archive := tmp_path / "scans.zip").write_bytes(make_scans_zip(1))
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        list_files(archive, tmp_path / "unpacked")


@pytest.mark.usefixtures("nearly_full_disk")
def test_upload_stops_at_the_free_space_reserve(cast, client_of):
    dataset = create_dataset(cast.project, cast.coordinator, "Scans")
    body = {"file": SimpleUploadedFile("scans.zip", bytes(2**22))}
    response = client_of(cast.coordinator).post(f"/api/datasets/{dataset.pk}/import/", body)
    assert (response.status_code, dataset.imports.count()) == (507, 0)
