"""Uses every part of the product once. `test_offline.py` runs it inside a network namespace."""

import os
import sys
from pathlib import Path

from inference.rendering.phantom import build_ct_phantom
from inference.volumes.files import write_volume
from tests.support.commands import run_readroom
from tests.support.phantoms import make_small_scan
from tests.support.remote import CoordinatorClient, RemoteReaderClient, make_scans_zip
from tests.support.site import run_site

TRAINING_CONFIG = """
name = "Offline"
folds = 0
pairs = [{ subject = "A", inputs."30%" = "low.nii", target = "high.nii" }]
[recipe]
network.options.widths = [8, 8]
patch_zyx = [16, 16, 16]
batch_size = 2
settings = { epochs = 1, steps_per_epoch = 2 }
"""
RENDER_OPTIONS = {"width": 32, "height": 32, "videos": False, "filters": ["readroom-render"]}


def run_command(*arguments):
    """Importing `inference` set the telemetry switch in this process; a user's shell lacks it."""
    os.environ.pop("ORT_DISABLE_TELEMETRY", None)
    run_readroom(*arguments)


def run_study(admin):
    admin.import_scans(make_scans_zip(2))
    admin.wait_for_job(admin.start_denoising())
    for reader in admin.open_study(readers=2):
        RemoteReaderClient(reader["link"]).read_all()
    for step in ("close", "unblind"):
        admin.post(f"studies/{admin.study}/{step}")
    admin.get(f"results/{admin.study}")
    admin.wait_until_idle()
    for name in ("answers.csv", "report.html", "answers.xlsx"):
        assert admin.download(f"results/{admin.study}/export", file=name)
    assert admin.download(f"arms/{admin.list_objects('arms')[0]['id']}/files")


def render_scene(admin, ct_path):
    dataset = admin.post("datasets", project=admin.project, name="CT")["id"]
    url, files = f"{admin.url}/api/datasets/{dataset}/import/", {"file": ct_path.open("rb")}
    admin.wait_for_job(admin.send("POST", url, files=files).json()["job"])
    [case] = admin.list_objects("cases", dataset=dataset)
    [volume] = admin.list_objects("stimuli", case=case["id"])
    scene = admin.post("scenes", volume=volume["id"], name="Bone", preset="bone")["id"]
    admin.wait_for_job(
        admin.post("renderings", name="R", scenes=[scene], options=RENDER_OPTIONS)["job"]
    )


def run_journey(directory):
    write_volume(make_small_scan(), directory / "low.nii")
    write_volume(make_small_scan(noise=0.03), directory / "high.nii")
    write_volume(build_ct_phantom(side=32), ct_path := directory / "ct.nii.gz")
    (directory / "training.toml").write_text(TRAINING_CONFIG)
    run_command("denoise", directory / "low.nii", directory / "denoised.nii")
    with run_site(Path(os.environ["READROOM_HOME"])) as url:
        print(url)
        run_study(admin := CoordinatorClient(url))
        run_command("render", ct_path, directory / "ct.png", "--size=32", "--denoise=default")
        render_scene(admin, ct_path)
        run_command("train", directory / "training.toml", "--out", directory / "model")
        run_command("backup", directory / "backup.zip")


if __name__ == "__main__":
    run_journey(Path(sys.argv[1]))
