"""A worker on the GPU against one on the CPU. Without a GPU, a second CPU worker stands in."""

from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from inference.rendering.phantom import build_ct_phantom
from inference.volumes.files import read_volume, write_volume
from tests.support.commands import READROOM_COMMAND, build_user_environment
from tests.support.remote import CoordinatorClient, make_scans_zip
from tests.support.servers import ServerProcess
from tests.support.site import run_site

OPTIONS = {"width": 64, "height": 64, "videos": False, "max_spp": 4, "filters": ["readroom-render"]}


def import_ct(admin, path):
    write_volume(build_ct_phantom(side=48), path)
    dataset = admin.post("datasets", project=admin.project, name="CT")["id"]
    address, files = f"{admin.url}/api/datasets/{dataset}/import/", {"file": path.open("rb")}
    with files["file"]:
        admin.wait_for_job(admin.send("POST", address, files=files).json()["job"])
    [case] = admin.list_objects("cases", dataset=dataset)
    return admin.list_objects("stimuli", case=case["id"])[0]["id"]


def compute_outputs(admin, scene, name, directory):
    """The devices that the worker used, its denoised PET, and its denoised 10 SPP render."""
    known = {stimulus["id"] for stimulus in admin.list_objects("stimuli")}
    admin.wait_for_job(admin.start_denoising(name))
    admin.wait_for_job(admin.post("renderings", name=name, scenes=[scene], options=OPTIONS)["job"])
    new = [stimulus for stimulus in admin.list_objects("stimuli") if stimulus["id"] not in known]
    [pet] = (stimulus for stimulus in new if stimulus["kind"] == "volume")
    [still] = (
        stimulus
        for stimulus in new
        if stimulus["provenance"].get("spp") == 10 and stimulus["provenance"]["model"] == "Readroom"
    )
    devices = {pet["provenance"]["device"], still["provenance"]["device"]}
    devices.add(still["provenance"]["renderer"].split()[1])
    (path := directory / f"{name}.nii.gz").write_bytes(admin.download(f"stimuli/{pet['id']}/file"))
    picture = Image.open(BytesIO(admin.download(f"stimuli/{still['id']}/file")))
    return devices, read_volume(path).voxels_zyx, np.asarray(picture, float)


@pytest.mark.slow
def test_a_worker_on_the_best_device_matches_one_on_the_cpu(tmp_path):
    home, has_gpu = tmp_path / "home", torch.cuda.is_available()

    def make_worker(*options, **environment):
        env = build_user_environment(READROOM_HOME=home, TMPDIR=tmp_path, **environment)
        return ServerProcess(
            [*READROOM_COMMAND, "worker", *options], tmp_path / "workers.log", env=env
        )

    with run_site(home, "serve", "--no-worker") as url:
        admin = CoordinatorClient(url)
        with make_worker(READROOM_DEVICE="cpu"):
            admin.import_scans(make_scans_zip(1))
            volume = import_ct(admin, tmp_path / "ct.nii.gz")
            scene = admin.post("scenes", volume=volume, name="Bone", preset="bone")["id"]
            first_devices, first_pet, first_picture = compute_outputs(
                admin, scene, "First", tmp_path
            )
        with make_worker(*["--gpu", 0] * has_gpu):
            devices, pet, picture = compute_outputs(admin, scene, "Second", tmp_path)

    assert (first_devices, devices) == ({"cpu"}, {"cuda" if has_gpu else "cpu"})
    np.testing.assert_allclose(pet, first_pet, rtol=1e-3, atol=1e-3)
    assert first_picture.std() > 10
    assert np.abs(picture - first_picture).mean() < 1
