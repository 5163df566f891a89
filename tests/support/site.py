"""A real site: `readroom serve` with its workers, in its own home directory."""

import socket
import subprocess
import time
from contextlib import closing, contextmanager
from random import SystemRandom
from threading import Event
from urllib.request import urlopen

from tests.support.commands import READROOM_COMMAND, build_user_environment

_port_reservations = []


def reserve_port():
    """Return a TCP port that stays free until it is used, and while its server restarts.

    The port is below the ephemeral range. The UDP port of the same number stays bound, as a lock
    against concurrent test runs.
    """
    for port in SystemRandom().sample(range(20_000, 32_000), 1000):
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            reservation.close()
        else:
            _port_reservations.append(reservation)
            return port
    raise AssertionError("no port is free")


def wait_until(condition, timeout_s=300, description="the condition"):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, (
            f"timed out after {timeout_s} s waiting for {description}"
        )
        time.sleep(0.1)
    return result


def is_healthy(url):
    try:
        with urlopen(f"{url}/health/", timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def run_site(home, *command, launcher=READROOM_COMMAND, **environment):
    """Start a site and yield its URL. Its output goes to `output.log` in `home`."""
    port = reserve_port()
    url = f"http://127.0.0.1:{port}"
    home.mkdir(parents=True, exist_ok=True)
    log = home / "output.log"
    with log.open("ab") as output:
        server = subprocess.Popen(
            [*launcher, *map(str, command or ["serve"]), "--port", str(port)],
            env=build_user_environment(READROOM_HOME=home, **environment),
            stdout=output,
            stderr=output,
            cwd=home,
        )
    try:
        wait_until(lambda: server.poll() is not None or is_healthy(url), 300, "the site")
        assert server.poll() is None, log.read_text()
        yield url
    finally:
        server.terminate()
        server.wait(300)


@contextmanager
def drain_requests(wsgi_server):
    """On exit, wait for active requests. Later requests get HTTP 503 until the next entry."""
    application = getattr(wsgi_server.get_app(), "wrapped", wsgi_server.get_app())
    active_requests, stopping = [], Event()

    def track_request(environ, start_response):
        active_requests.append(None)
        try:
            if stopping.is_set():
                start_response("503 Service Unavailable", [])
            else:
                with closing(application(environ, start_response)) as response:
                    yield from response
        finally:
            active_requests.pop()

    track_request.wrapped = application
    wsgi_server.set_app(track_request)
    yield
    stopping.set()
    wait_until(lambda: not active_requests, description="the last requests")
