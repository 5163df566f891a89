"""A real Orthanc with its DICOMweb plug-in, reachable on this machine's loopback only.

Orthanc listens on every address, so it runs in a network namespace of its own. This file, run as a
script inside that namespace, relays to it from a loopback socket that was opened outside.
"""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

PLUGIN_DIRECTORY = Path("/usr/share/orthanc/plugins")
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@contextmanager
def run_orthanc(directory, **settings):
    """Yield Orthanc's address. DICOMweb is under `/dicom-web`; `settings` override its defaults.

    `ServeFolders={"/app": path}` serves a page from the same origin, which avoids CORS.
    """
    import pytest

    from tests.support.requirements import require_program
    from tests.support.site import wait_until

    orthanc, unshare = require_program("Orthanc"), require_program("unshare")
    if not (PLUGIN_DIRECTORY / "libOrthancDicomWeb.so").exists():
        pytest.skip("needs Orthanc's DICOMweb plug-in")
    directory.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        port = listener.getsockname()[1]
        defaults = {
            "HttpPort": port,
            "DicomServerEnabled": False,
            "AuthenticationEnabled": False,
            "StorageDirectory": str(directory),
            "IndexDirectory": str(directory),
            "Plugins": [
                str(PLUGIN_DIRECTORY / f"lib{name}.so")
                for name in ("OrthancDicomWeb", "ServeFolders")
            ],
            "DicomWeb": {"Enable": True, "Root": "/dicom-web/", "Host": f"127.0.0.1:{port}"},
        }
        configuration, log = directory / "orthanc.json", directory / "orthanc.log"
        configuration.write_text(json.dumps(defaults | settings, default=str))
        relay_command = [
            sys.executable,
            "-I",
            __file__,
            str(listener.fileno()),
            orthanc,
            configuration,
        ]
        with log.open("w") as output:
            relay = subprocess.Popen(
                [unshare, "--map-root-user", "--net", *relay_command],
                pass_fds=[listener.fileno()],
                stdout=output,
                stderr=output,
            )
    url = f"http://127.0.0.1:{port}"
    try:
        wait_until(lambda: relay.poll() is not None or _is_responding(url), 60, "Orthanc")
        assert relay.poll() is None, log.read_text()
        yield url
    finally:
        relay.terminate()
        relay.wait(30)


def store_instances(url, datasets, batch_size=50):
    """Store `datasets` with STOW-RS, and return the DICOMweb client."""
    from dicomweb_client import DICOMwebClient

    client = DICOMwebClient(f"{url}/dicom-web", timeout=120, chunk_size=1 << 30)
    for dataset in datasets:
        dataset.preamble = bytes(128)
    for start in range(0, len(datasets), batch_size):
        client.store_instances(datasets[start : start + batch_size])
    return client


def _is_responding(url):
    try:
        with urlopen(f"{url}/system", timeout=5):
            return True
    except OSError as error:
        return isinstance(error, HTTPError)


def _copy_stream(source, target):
    with suppress(OSError):
        while chunk := source.recv(1 << 20):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _relay_connection(client_socket):
    with (
        client_socket,
        suppress(OSError),
        socket.create_connection(client_socket.getsockname()) as orthanc_socket,
    ):
        for endpoint in (client_socket, orthanc_socket):
            endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(
            target=_copy_stream, args=[client_socket, orthanc_socket], daemon=True
        ).start()
        _copy_stream(orthanc_socket, client_socket)


def _accept_connections(listener):
    while True:
        threading.Thread(target=_relay_connection, args=[listener.accept()[0]], daemon=True).start()


def _run_in_namespace(descriptor, *command):
    with socket.socket() as probe:
        fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    orthanc = subprocess.Popen(command)
    signal.signal(signal.SIGTERM, lambda *_: orthanc.kill())
    threading.Thread(
        target=_accept_connections, args=[socket.socket(fileno=int(descriptor))], daemon=True
    ).start()
    os._exit(orthanc.wait() and 1)


if __name__ == "__main__":
    _run_in_namespace(*sys.argv[1:])
