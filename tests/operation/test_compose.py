"""docker-compose.yml as Compose reads it, and its commands as plain processes on loopback."""

import json
import os
import re
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.commands import build_user_environment, run_readroom
from tests.support.remote import CoordinatorClient, RemoteReaderClient, make_scans_zip
from tests.support.requirements import REPOSITORY_ROOT, require_program
from tests.support.servers import ServerProcess, is_listening, run_postgresql_and_redis
from tests.support.site import reserve_port


def load_services(public_url):
    variables = {
        "READROOM_PUBLIC_URL": public_url,
        "READROOM_SECRET_KEY": secrets.token_hex(32),
        "POSTGRES_PASSWORD": "one",
        "REDIS_PASSWORD": "two",
        "READROOM_TLS_CERTIFICATE": "/chain.pem",
        "READROOM_TLS_KEY": "/key.pem",
    }
    command = [require_program("docker-compose"), "--profile", "gpu", "config", "--format", "json"]
    output = subprocess.check_output(
        command, cwd=REPOSITORY_ROOT, env=build_user_environment(**variables)
    )
    return json.loads(output)["services"]


def get_environment(service):
    return {name: value for name, value in service["environment"].items() if value is not None}


def test_every_service_is_checked_and_only_the_proxy_is_published():
    compose_services = load_services("https://readroom.test")
    assert all(service["healthcheck"]["test"] for service in compose_services.values())
    assert [name for name, service in compose_services.items() if "ports" in service] == ["proxy"]
    [device] = compose_services["worker-gpu"]["deploy"]["resources"]["reservations"]["devices"]
    assert (compose_services["worker-gpu"]["profiles"], device["capabilities"]) == (
        ["gpu"],
        ["gpu"],
    )


def test_djangos_deployment_checks_are_clean():
    environment = get_environment(load_services("https://readroom.test")["web"]) | {
        "DATABASE_URL": ""
    }
    run_readroom("manage", "check", "--deploy", "--fail-level", "WARNING", **environment)


def make_proxy(directory, port, web_port):
    certificate, key = directory / "tls_certificate", directory / "tls_key"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([require_program("openssl"), *request, *names], check=True, capture_output=True)
    server = (
        (REPOSITORY_ROOT / "platform/deploy/nginx.conf")
        .read_text()
        .replace("8443", f"127.0.0.1:{port}")
        .replace("web:8000", f"127.0.0.1:{web_port}")
        .replace("/run/secrets", str(directory))
    )
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {directory}/{kind};" for kind in kinds)
    (directory / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {directory}/pid; "
        f"events {{}} http {{{scratch}{server}}}"
    )
    command = [require_program("nginx"), "-e", "stderr", "-c", directory / "nginx.conf"]
    return ServerProcess(command, directory / "proxy.log"), str(certificate)


@pytest.mark.slow
def test_compose_commands_run_a_study_behind_the_proxy(tmp_path):
    port, ports = reserve_port(), {"8000": str(reserve_port()), "8001": str(reserve_port())}
    url = f"https://127.0.0.1:{port}"
    compose_services = load_services(url)

    def map_to_loopback(arguments):
        text = re.sub("800[01]", lambda number: ports[number[0]], json.dumps(arguments))
        return json.loads(text.replace("0.0.0.0", "127.0.0.1"))

    with ExitStack() as stack:
        servers, _ = stack.enter_context(run_postgresql_and_redis())
        env = build_user_environment(
            **get_environment(compose_services["web"]) | servers,
            PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            READROOM_HOME=tmp_path / "home",
        ) | {"READROOM_LIVE_ADDRESS": f"127.0.0.1:{ports['8001']}"}
        for name in ("web", "live", "worker-short", "worker-cpu"):
            check = map_to_loopback(compose_services[name]["healthcheck"]["test"][1:])
            process = ServerProcess(
                map_to_loopback(compose_services[name]["command"]),
                tmp_path / f"{name}.log",
                env=env,
            )
            stack.enter_context(process).wait_for(
                lambda check=check: (
                    not subprocess.run(check, env=env, capture_output=True).returncode
                )
            )
        nginx, certificate = make_proxy(tmp_path, port, ports["8000"])
        stack.enter_context(nginx).wait_for(lambda: is_listening(port))

        setup_link = re.search(r"https://\S+", (tmp_path / "web.log").read_text())[0]
        coordinator = CoordinatorClient(url, setup_link=setup_link, verify=certificate)
        assert all(cookie.secure for cookie in coordinator.session.cookies)
        coordinator.import_scans(make_scans_zip(2))
        coordinator.wait_for_job(coordinator.start_denoising())
        [reader] = coordinator.open_study(readers=1)
        RemoteReaderClient(reader["link"], verify=certificate).read_all()
        assert coordinator.get(f"readers/{reader['id']}")["completed"] == 4

    token = reader["link"].split("/")[-2]
    assert all(token not in log.read_text() for log in tmp_path.glob("*.log"))
