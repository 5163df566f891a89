import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from celery import current_app

from studies.core.jobs.recovery import resend_queued_jobs
from studies.core.jobs.start import start_job
from studies.core.models import Queue, Worker
from studies.core.models.jobs import LEASE_DURATION
from tests.support.commands import READROOM_COMMAND, build_user_environment, run_readroom
from tests.support.remote import CoordinatorClient, make_scans_zip
from tests.support.requirements import REPOSITORY_ROOT
from tests.support.servers import ServerProcess, run_redis
from tests.support.site import run_site, wait_until


def purge_queues(*channels):
    with current_app.connection_for_write() as broker:
        queues = [current_app.amqp.queues[name](broker) for name in channels]
        for queue in queues:
            queue.declare()
        return [queue.purge() for queue in queues]


def test_compute_jobs_go_to_a_live_gpu_worker(cast, transactional_db):
    def start_and_count_messages():
        purge_queues("compute", "compute-gpu")
        start_job(
            "experiments.denoise_case", project=cast.project, user=None, title="Job", arguments={}
        )
        return purge_queues("compute", "compute-gpu")

    cpu = Worker.objects.create(name="cpu", queues=Queue.values)
    assert start_and_count_messages() == [1, 0]
    gpu = Worker.objects.create(name="gpu", queues=[Queue.COMPUTE], gpu=0)
    assert start_and_count_messages() == [0, 1]
    resend_queued_jobs(cpu)
    assert purge_queues("compute", "compute-gpu") == [0, 0]

    Worker.objects.filter(pk=gpu.pk).update(seen_at=gpu.seen_at - LEASE_DURATION)
    resend_queued_jobs(cpu)
    assert purge_queues("compute", "compute-gpu") == [2, 0]


@pytest.mark.slow
def test_the_page_shows_each_engine_and_a_gpu_worker_that_has_no_gpu(tmp_path):
    home, command = tmp_path / "home", ["worker", "--gpu", 999]
    environment = {"READROOM_HOME": home, "TMPDIR": tmp_path}
    with run_site(home, "serve", "--no-worker") as url:
        admin, env = CoordinatorClient(url), build_user_environment(**environment)

        def wait_for_text(words):
            return wait_until(lambda: words in admin.send("GET", f"{url}/site/workers/").text)

        with ServerProcess([*READROOM_COMMAND, *command], tmp_path / "gpu.log", env=env):
            wait_for_text("Takes no jobs")
            assert (
                "GPU" in run_readroom("worker", "--check", check=False, READROOM_HOME=home).stderr
            )
            assert "already uses" in run_readroom(*command, check=False, **environment).stderr
            with ServerProcess([*READROOM_COMMAND, "worker"], tmp_path / "cpu.log", env=env):
                wait_for_text("onnxruntime fp32")
                run_readroom("worker", "--check", READROOM_HOME=home)


KILL_REDIS_BEFORE_AN_ACKNOWLEDGEMENT = """
import os, signal, sys
from celery.signals import task_postrun
from tests.support.servers import is_listening
from tests.support.site import wait_until
from readroom.cli import main

pid, port = int(sys.argv.pop()), int(sys.argv.pop())

@task_postrun.connect
def kill(**_):
    task_postrun.disconnect(kill)
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_listening(port))

main()
"""


@pytest.mark.slow
def test_worker_resumes_after_redis_was_down_at_the_end_of_a_job(tmp_path):
    with run_redis() as broker:
        site = {"READROOM_LEASE_SECONDS": 3, "CELERY_BROKER_URL": broker.url}
        command = [sys.executable, "-c", KILL_REDIS_BEFORE_AN_ACKNOWLEDGEMENT, "worker"]
        command += ["--queue", "short", broker.port, broker.child.pid]
        env = build_user_environment(READROOM_HOME=tmp_path, **site)
        with (
            run_site(tmp_path, "serve", "--no-worker", **site) as url,
            ServerProcess(command, tmp_path / "worker.log", env=env, cwd=REPOSITORY_ROOT),
            ThreadPoolExecutor() as pool,
        ):
            admin = CoordinatorClient(url)
            first, second = (CoordinatorClient(url, admin.token) for _ in range(2))
            imports = [
                pool.submit(each.import_scans, make_scans_zip(1)) for each in (first, second)
            ]
            broker.child.wait(300)
            wait_until(lambda: "Redis is down" in admin.send("GET", f"{url}/site/workers/").text)
            broker.start()
            for each in imports:
                each.result()
            assert len(admin.list_objects("cases")) == 2
