"""Runs a whole PET study through the REST API.

READROOM_TOKEN=rr_… python run_study.py http://127.0.0.1:8000 scans.zip "Reader A" "Reader B"
"""

import os
import sys
import time
from pathlib import Path

import requests

site, archive, *names = sys.argv[1:]
session = requests.Session()
session.headers["Authorization"] = f"Bearer {os.environ['READROOM_TOKEN']}"


def call_api(method, path, **options):
    response = session.request(method, f"{site}/api/{path}/", **options)
    if not response.ok:
        sys.exit(f"{path}: {response.text}")
    return response


def get(path, **query):
    return call_api("GET", path, params=query).json()


def post(path, **body):
    return call_api("POST", path, json=body).json()


def wait_for_job(job_id):
    while (job := get(f"jobs/{job_id}"))["state"] in ("queued", "running"):
        time.sleep(1)
    if job["state"] != "done":
        sys.exit(f"{job['title']}: {job['error'] or job['state']}")


# Import the scans, and make their virtual-high-count versions.
project = post("projects", name="VHC study")["id"]
dataset = post("datasets", project=project, name="Scans")["id"]
with Path(archive).open("rb") as file:
    wait_for_job(call_api("POST", f"datasets/{dataset}/import", files={"file": file}).json()["job"])
denoisers = {
    denoiser["name"]: denoiser["id"] for denoiser in get("denoisers", project=project)["results"]
}
wait_for_job(post("denoisings", dataset=dataset, denoiser=denoisers["VHC"])["job"])

# Lock the study, and print the readers' links.
study = post("studies", project=project, name="PET study", template="pet", dataset=dataset)["id"]
post(f"studies/{study}/lock")
for reader in (readers := post(f"studies/{study}/readers", readers=[{"name": n} for n in names])):
    print(f"{reader['name']}: {reader['link']}", flush=True)

# Wait until everyone has read.
for reader in readers:
    while (progress := get(f"readers/{reader['id']}"))["completed"] < progress["screens"]:
        time.sleep(2)

# Unblind, and save the results.
post(f"studies/{study}/close")
post(f"studies/{study}/unblind")
for name in ("answers.csv", "report.html"):
    Path(name).write_bytes(
        call_api("GET", f"results/{study}/export", params={"file": name}).content
    )
Path("results.json").write_bytes(call_api("GET", f"results/{study}").content)
print("Saved answers.csv, report.html and results.json")
