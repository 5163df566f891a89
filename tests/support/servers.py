"""Real PostgreSQL, Redis and S3 servers on loopback, each with a temporary data directory.

`python -m tests.support.servers COMMAND…` runs a command against PostgreSQL and Redis.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.requirements import require_program
from tests.support.site import reserve_port, wait_until


class ServerProcess:
    """A server that a test can kill and start again."""

    def __init__(self, command, log, **options):
        self.command, self.log, self.options = list(map(str, command)), log, options

    def start(self):
        with self.log.open("ab") as output:
            self.child = subprocess.Popen(
                self.command, stdout=output, stderr=output, **self.options
            )
        return self

    def wait_for(self, is_ready):
        wait_until(lambda: self.child.poll() is not None or is_ready(), 300, self.command[0])
        assert self.child.poll() is None, self.log.read_text()

    def kill(self):
        self.child.kill()
        self.child.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_postgresql(*, fsync=True):
    """Start PostgreSQL and yield its DATABASE_URL."""
    debian_paths = map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    bin_directory, port = (
        Path(require_program("initdb", *debian_paths)).resolve().parent,
        reserve_port(),
    )
    with TemporaryDirectory() as directory:
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if user:
            shutil.chown(directory, user)

        def run_tool(tool, *arguments):
            command = [bin_directory / tool, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        run_tool("initdb", "--username=readroom", "--auth=trust", "--encoding=UTF8", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k {directory} -c fsync={fsync} -c max_connections=200"
        run_tool(
            "pg_ctl", "start", "--wait", "--timeout=300", "-l", f"{directory}/log", "-o", options
        )
        try:
            yield f"postgres://readroom@127.0.0.1:{port}/postgres"
        finally:
            run_tool("pg_ctl", "stop", "--mode=immediate", "--timeout=300")


@contextmanager
def run_redis():
    """Start Redis without persistence, and yield its process, which has `url` and `port`."""
    port = reserve_port()
    with TemporaryDirectory() as directory:
        command = [
            require_program("redis-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            port,
            "--save",
            "",
        ]
        command += ["--databases", 1000]
        with ServerProcess(command, Path(directory, "log"), cwd=directory) as server:
            server.port, server.url = port, f"redis://127.0.0.1:{port}/0"
            server.wait_for(lambda: is_listening(port))
            yield server


@contextmanager
def run_s3():
    """Yield the environment of a site that keeps its files in SeaweedFS."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    ports = {
        f"-{part}.port{protocol}": reserve_port()
        for part in ("master", "volume", "filer", "s3")
        for protocol in ("", ".grpc")
    }
    environment = {
        "READROOM_S3_BUCKET": "readroom",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
        config=Config(retries={"max_attempts": 0}, defaults_mode="standard"),
    )

    def accepts_uploads():
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="readroom")
            return client.put_object(Bucket="readroom", Key="ready", Body=b"1")
        except (BotoCoreError, ClientError):
            return False

    with TemporaryDirectory() as directory:
        command = [
            *(
                require_program("weed"),
                "server",
                "-s3",
                f"-dir={directory}",
                "-master.telemetry=false",
            ),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
            *("-s3.port.iceberg=0", "-master.volumeSizeLimitMB=200", "-volume.max=30"),
            *(f"-{part}.localSocket={directory}/{part}.sock" for part in ("filer", "s3")),
            *(f"{option}={port}" for option, port in ports.items()),
        ]
        with ServerProcess(command, Path(directory, "log"), env=os.environ | environment) as server:
            server.wait_for(accepts_uploads)
            yield environment


@contextmanager
def run_postgresql_and_redis(**options):
    """Yield the environment of a site on PostgreSQL and Redis, and the broker's process."""
    with run_postgresql(**options) as database, run_redis() as broker:
        yield {"DATABASE_URL": database, "CELERY_BROKER_URL": broker.url}, broker


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers stop too
    with run_postgresql_and_redis(fsync=False) as (environment, _):
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | environment))
