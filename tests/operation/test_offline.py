"""The whole product opens no outbound connection and leaves no file outside its home."""

import os
import re
import subprocess
import sys
from ipaddress import ip_address

import pytest

from tests.support.requirements import REPOSITORY_ROOT, require_program

DNS_PORT = 53
SOCKET_ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\)[^}]*?"([\da-f.:]+)"')
# matplotlib's list of installed fonts, which holds nothing about the site or its data.
ALLOWED_HOME_FILE = re.compile(r"\.cache/(matplotlib|fontconfig)/")
# A resolver daemon's Unix socket would carry a name lookup out of the network namespace.
ISOLATE = """
"$1" link set lo up && shift
if [ -d /run/nscd ]; then mount -t tmpfs tmpfs /run/nscd || exit; fi
if [ -d /run/systemd/resolve ]; then mount -t tmpfs tmpfs /run/systemd/resolve || exit; fi
exec "$@"
"""


def parse_destinations(trace):
    return {(ip_address(host), int(port)) for port, host in SOCKET_ADDRESS.findall(trace)}


def select_outbound(destinations):
    """Return the destinations off this machine. A name lookup counts, even on loopback."""
    return {(host, port) for host, port in destinations if not host.is_loopback or port == DNS_PORT}


def test_trace_parser_selects_remote_addresses_and_name_lookups():
    trace = """
    connect(3, {sa_family=AF_INET, sin_port=htons(8000), sin_addr=inet_addr("127.0.0.1")}, 16)
    connect(3, {sa_family=AF_INET, sin_port=htons(53), sin_addr=inet_addr("127.0.0.1")}, 16)
    connect(3, {sa_family=AF_INET, sin_port=htons(443), sin_addr=inet_addr("192.0.2.1")}, 16)
    connect(3, {sin6_port=htons(80), inet_pton(AF_INET6, "2001:db8::1", &sin6_addr)}, 28)
    """
    assert {port for _, port in select_outbound(parse_destinations(trace))} == {53, 80, 443}


@pytest.mark.slow
def test_product_makes_no_outbound_attempt_and_writes_only_in_its_home(tmp_path):
    user_home, system_temp, data = (tmp_path / name for name in ("user", "tmp", "data"))
    for directory in (user_home, system_temp, data):
        directory.mkdir()
    trace_path = tmp_path / "trace"
    command = [require_program("unshare"), "--map-root-user", "--net", "--mount"]
    command += [
        "sh",
        "-c",
        ISOLATE,
        "sh",
        require_program("ip"),
        require_program("strace"),
        "-o",
        trace_path,
    ]
    command += ["-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
    command += [sys.executable, "-m", "tests.operation.offline_journey", data]
    # Nothing else is inherited: libraries turn their telemetry off when they see CI's variables.
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join([str(REPOSITORY_ROOT / "platform"), str(REPOSITORY_ROOT)]),
        "HOME": str(user_home),
        "TMPDIR": str(system_temp),
        "READROOM_HOME": str(tmp_path / "site"),
    }
    journey = subprocess.run(
        command, env=environment, cwd=data, capture_output=True, text=True, timeout=1800
    )
    assert journey.returncode == 0, journey.stderr

    destinations = parse_destinations(trace_path.read_text())
    assert (ip_address("127.0.0.1"), int(journey.stdout.rpartition(":")[2])) in destinations
    home_files = [str(p.relative_to(user_home)) for p in user_home.rglob("*") if p.is_file()]
    observed = {
        "outbound": sorted(f"{host}:{port}" for host, port in select_outbound(destinations)),
        "home": [name for name in home_files if not ALLOWED_HOME_FILE.match(name)],
        "temp": [path.name for path in system_temp.iterdir()],
        "scratch": [path.name for path in (tmp_path / "site").glob("scratch/*")],
    }
    assert observed == {"outbound": [], "home": [], "temp": [], "scratch": []}
