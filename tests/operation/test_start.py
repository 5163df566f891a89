import logging
import subprocess
import sys

import pytest
from django.core.management import call_command

from readroom.logs import RedactingFormatter
from tests.support.commands import READROOM_COMMAND, build_user_environment, run_readroom
from tests.support.remote import CoordinatorClient, make_scans_zip
from tests.support.servers import ServerProcess, is_listening
from tests.support.site import is_healthy, reserve_port, run_site, wait_until

LOAD_EVERY_PAGE = """
import sys
import readroom.asgi, readroom.urls
import studies.results.sections, studies.results.results, studies.experiments.measurement_tables
from inference.denoising.model import load_model
load_model("pet-vhc")
print(*sys.modules)
"""


def list_imported_modules(code):
    printed = subprocess.check_output([sys.executable, "-P", "-c", code], text=True)
    return set(printed.split())


def test_the_web_process_imports_no_engine(monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "readroom.settings")
    assert not list_imported_modules(LOAD_EVERY_PAGE) & {"torch", "numba", "onnxruntime"}


def test_the_command_line_starts_without_its_libraries():
    modules = list_imported_modules("import sys, readroom.cli; print(*sys.modules)")
    assert not modules & {"django", "numpy", "pandas", "pydantic", "celery"}


@pytest.mark.django_db
def test_the_migrations_match_the_models():
    call_command("makemigrations", check=True, dry_run=True)


def test_serve_has_secure_defaults(tmp_path):
    with run_site(tmp_path / "home", "serve", "--no-worker") as url:
        session = CoordinatorClient(url).session
        assert session.get(url, headers={"Host": "elsewhere.test"}).status_code == 400
        missing = session.get(f"{url}/missing/")
        assert "URLconf" not in missing.text
        assert "default-src 'self'" in missing.headers["Content-Security-Policy"]
        taken = run_readroom("serve", "--port", url.rpartition(":")[2], check=False)
    assert "Choose another with --port" in taken.stderr
    key = tmp_path / "home/secret-key"
    assert len(key.read_text()) >= 50
    assert key.stat().st_mode & 0o077 == 0


def test_unreachable_database_gives_a_one_line_error():
    url = f"postgres://readroom@127.0.0.1:{reserve_port()}/readroom"
    result = run_readroom("serve", "--port", 0, check=False, DATABASE_URL=url)
    [message] = result.stderr.splitlines()
    assert message.startswith("Error: The database cannot be used: connection")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("READROOM_PUBLIC_URL", "readroom.example.org"),
        ("READROOM_SECRET_KEY", "short"),
        ("READROOM_TIME_ZONE", "Berlin"),
        ("DATABASE_URL", "mysql://127.0.0.1/readroom"),
    ],
)
def test_invalid_setting_gives_a_one_line_error(variable, value):
    [message] = run_readroom(
        "worker", "--check", check=False, **{variable: value}
    ).stderr.splitlines()
    assert message.startswith(f"Error: {variable} needs")


def test_log_formatter_redacts_links(caplog):
    logging.getLogger("django.request").error("Server error: %s", "/r/SECRET/state")
    assert RedactingFormatter().format(caplog.records[0]) == "Server error: /r/…"


@pytest.mark.slow
def test_the_other_processes_end_when_the_server_is_killed(tmp_path):
    port, env = reserve_port(), build_user_environment(READROOM_HOME=tmp_path)
    with ServerProcess(
        [*READROOM_COMMAND, "serve", "--port", port], tmp_path / "log", env=env
    ) as server:
        server.wait_for(lambda: is_healthy(f"http://127.0.0.1:{port}"))
        CoordinatorClient(f"http://127.0.0.1:{port}").import_scans(make_scans_zip(1))
        address = tmp_path / "live-address"
        written = wait_until(lambda: address.exists() and address.read_text())
        live_port = int(written.rpartition(":")[2])
        assert is_listening(live_port)
    wait_until(lambda: not is_listening(live_port), description="the render process to end")
