"""Runs the web server, with the workers and the render process beside it."""

import ipaddress
import os
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack

import uvicorn

from inference.errors import InputError
from readroom.bootstrap import setup_django
from readroom.supervisor import run_supervised


def bind_socket(host: str, port: int) -> socket.socket:
    """Return a listening socket, and set up Django with its address in the environment."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound_host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound_host)
    name = (
        "127.0.0.1"
        if address.is_unspecified
        else f"[{bound_host}]"
        if ":" in bound_host
        else bound_host
    )
    os.environ["READROOM_LOCAL_URL"] = f"http://{name}:{port}"
    if not address.is_loopback:
        os.environ["READROOM_OPEN_TO_NETWORK"] = "true"
    setup_django()
    _check_bucket()
    return listener


def _check_bucket() -> None:
    if os.environ.get("READROOM_S3_BUCKET"):
        from botocore.exceptions import BotoCoreError, ClientError
        from django.core.files.storage import default_storage

        try:
            default_storage.listdir("uploads")
        except (BotoCoreError, ClientError) as error:
            raise InputError(f"The S3 bucket cannot be used: {error}") from error


def run_server(listener: socket.socket, *, workers: bool, on_start: Callable[[], None]) -> None:
    """Serve HTTP on `listener` until the process is stopped.

    With `workers`, also supervise a worker per queue and the render process.
    """
    from readroom.asgi import application
    from studies.core.models import Queue

    commands = [["live"], *(["worker", "--queue", queue] for queue in Queue.values)]
    # There is no access log, because a reader's link is a credential.
    config = uvicorn.Config(
        application,
        access_log=False,
        log_config=None,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=5,
        timeout_keep_alive=75,
    )
    with ExitStack() as children:

        def stop_server(*_: object) -> None:
            children.close()
            os._exit(0)

        children.enter_context(run_supervised(commands if workers else []))
        signal.signal(
            signal.SIGTERM, stop_server
        )  # uvicorn passes it on once its requests have ended
        on_start()
        uvicorn.Server(config).run(sockets=[listener])
