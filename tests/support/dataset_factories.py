"""Builders of files, uploads and servers for the import tests."""

import io
import zipfile

import av
import numpy as np
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from inference.volumes.files import write_volume
from inference.volumes.volume import Geometry, Volume
from studies.datasets.models import DicomServer, Import
from studies.datasets.store import load_volume
from tests.support.dicom import make_suv_pattern
from tests.support.jobs import run_jobs

GRID = Geometry((4.0, 4.0, 3.0), (-20.0, -30.0, 100.0))
"""The grid of `make_pet_series`."""


def save_volume(path, voxels=None, geometry=GRID):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_volume(Volume(make_suv_pattern() if voxels is None else voxels, geometry), path)
    return path


def make_box_mask(width):
    """Return a mask of 4 × `width` voxels."""
    mask = np.zeros(make_suv_pattern().shape, np.uint8)
    mask[2:4, 3:5, 1 : 1 + width] = 1
    return mask


def make_ct_values():
    return np.rint(make_suv_pattern() * 400 - 1080).astype(np.int16)


def save_still(path, grey, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (32, 24), (grey,) * 3).save(path, **options)


def save_video(path, codec, pixel_format="yuv420p", **metadata):
    """Write twelve frames, each 20 grey levels brighter than the previous one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as video:
        video.metadata.update(metadata)
        stream = video.add_stream(codec, 25, width=64, height=48, pix_fmt=pixel_format)
        for index in range(12):
            pixels = np.full((48, 64, 3), 20 * index, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        video.mux(stream.encode())


def zip_directory(directory, name="scans.zip"):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in directory.rglob("*"):
            archive.write(path, path.relative_to(directory))
    return SimpleUploadedFile(name, content.getvalue())


def upload_file(client, dataset, file, *, allow_failure=False, **options):
    response = client.post(f"/api/datasets/{dataset.pk}/import/", {"file": file, **options})
    assert response.status_code == 202, response.content
    run_jobs(allow_failure=allow_failure)
    return Import.objects.get(pk=response.json()["id"])


def get_statuses(outcomes):
    return sorted(outcome.status for outcome in outcomes)


def get_scale_factors(dataset):
    """Return, for each case, each arm's values as a multiple of `make_suv_pattern`."""
    factors = [
        {
            stimulus.arm.name: round(
                float(np.mean(load_volume(stimulus).voxels_zyx / make_suv_pattern())), 3
            )
            for stimulus in case.stimuli.all()
        }
        for case in dataset.cases.all()
    ]
    return sorted(factors, key=lambda arms: sorted(arms.values()))


def add_server(cast, url, **fields):
    server = DicomServer.objects.create(name="Archive", url=url, **fields)
    server.projects.add(cast.project)
    return server
