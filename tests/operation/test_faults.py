"""The web server, the worker and the broker are killed while readers read and a worker denoises."""

import csv
import gzip
import hashlib
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from random import Random
from threading import Event

import pytest

from tests.support.commands import READROOM_COMMAND, build_user_environment
from tests.support.remote import CoordinatorClient, RemoteReaderClient, make_scans_zip
from tests.support.servers import ServerProcess, is_listening, run_postgresql_and_redis
from tests.support.site import is_healthy, reserve_port, wait_until

KILL_COUNT = 50
CASE_COUNT = 8


class ReaderSimulator:
    """They note what the site acknowledged, and every image that arrived whole."""

    def __init__(self):
        self.acknowledged, self.images, self.stop = {}, set(), Event()

    def has_read_enough(self):
        return len(self.acknowledged) > KILL_COUNT and len(self.images) >= 2 * CASE_COUNT

    def read(self, readers, seed):
        random = Random(seed)
        for invitation in readers:
            reader = RemoteReaderClient(invitation["link"])
            for screen in reader.iter_screens():
                self.images.add(hashlib.sha256(reader.download_image(screen)).digest())
                reader.submit_score(screen, score := random.randint(1, 5))
                self.acknowledged[invitation["label"], screen["number"]] = score
                if self.stop.wait(0.1):
                    return


@pytest.mark.slow
@pytest.mark.parametrize("setup", ["embedded", "hospital"])
def test_fifty_kills_lose_and_duplicate_no_response(tmp_path, setup):
    random, port, home = Random(1), reserve_port(), tmp_path / "home"
    url, readers = f"http://127.0.0.1:{port}", ReaderSimulator()
    with ExitStack() as stack:
        servers, broker = (
            stack.enter_context(run_postgresql_and_redis(fsync=False))
            if setup == "hospital"
            else ({}, None)
        )
        env = build_user_environment(READROOM_HOME=home, READROOM_LEASE_SECONDS=3, **servers)

        def start_process(*command):
            return stack.enter_context(
                ServerProcess([*READROOM_COMMAND, *command], tmp_path / "log", env=env)
            )

        web = start_process("serve", "--no-worker", "--port", port)
        web.wait_for(lambda: is_healthy(url))
        worker = start_process("worker")
        coordinator = CoordinatorClient(url)
        coordinator.import_scans(make_scans_zip(CASE_COUNT, (60, 48, 48)))
        coordinator.wait_for_job(coordinator.start_denoising())
        invited = coordinator.open_study(readers=150)
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(readers.stop.set)
        reading = [pool.submit(readers.read, invited[index::3], index) for index in range(3)]

        def poll_jobs():
            """A job that was killed too often is run again, as its coordinator would."""
            listed = coordinator.list_objects("jobs", project=coordinator.project)
            for job in listed:
                if job["state"] == "failed" and not job["batch"]:
                    assert "worker stopped during this job" in job["error"]
                    coordinator.post(f"jobs/{job['id']}/retry")
            return listed

        def get_latest_start():
            return max(job["started_at"] or "" for job in poll_jobs())

        def has_worker_resumed():
            """Whether the worker has taken a job since it was last killed."""
            listed = poll_jobs()
            if sum(job["state"] == "queued" for job in listed) < 3:
                coordinator.start_denoising(f"Arm {len(listed)}")
            return get_latest_start() > worker_killed_after

        worker_killed_after = ""
        for kill in range(KILL_COUNT):
            victim = random.choice([web, worker, broker] if broker else [web, worker])
            wait_until(has_worker_resumed, description="the worker to go on")
            time.sleep(random.uniform(0, 0.3))
            victim.kill()
            if victim is worker:
                worker_killed_after = get_latest_start()
            if not broker and kill % 10 == 0:  # simulates a restart of the filesystem broker
                for message in (home / "queue").iterdir():
                    message.unlink(missing_ok=True)
            victim.start()
            if victim is broker:
                broker.wait_for(lambda: is_listening(broker.port))

        wait_until(lambda: all(job["state"] == "done" for job in poll_jobs()), 900, "jobs to end")
        wait_until(lambda: readers.has_read_enough() or any(each.done() for each in reading))
        readers.stop.set()
        for each in reading:
            each.result()

        export = coordinator.download(f"results/{coordinator.study}/export").decode("utf-8-sig")
        arms = {arm["id"]: arm["name"] for arm in coordinator.list_objects("arms")}
        denoised = defaultdict(list)
        for stimulus in coordinator.list_objects("stimuli"):
            if arms[stimulus["arm"]] != "Standard":
                content = gzip.decompress(coordinator.download(f"stimuli/{stimulus['id']}/file"))
                denoised[stimulus["case"]].append(hashlib.sha256(content).digest())

    stored = [row for row in csv.DictReader(export.splitlines()) if row["score"]]
    scores = {(row["reader"], int(row["position"])): int(row["score"]) for row in stored}
    assert scores == readers.acknowledged
    assert len(stored) == len(scores) > KILL_COUNT
    assert {row["revision"] for row in stored} == {"1"}
    # Every arm is complete, and equals the arm that was denoised before the kills.
    assert [(len(each), len(set(each))) for each in denoised.values()] == [
        (len(arms) - 1, 1)
    ] * CASE_COUNT
    assert len(readers.images) == 2 * CASE_COUNT
