import io
import re
from html import unescape

import numpy as np
import onnx
import pytest
from django.core.files.base import ContentFile
from django.urls import reverse
from onnx import helper, numpy_helper
from PIL import Image

from studies.datasets.models import Dataset
from studies.datasets.regions import add_ellipsoid, get_region_mask
from studies.datasets.store import (
    get_or_create_arm,
    get_or_create_case,
    load_volume,
    store_ct,
    store_volume,
)
from studies.experiments.denoisers import add_gaussian, upload_model
from studies.fidelity.models import FidelityCheck
from tests.support.jobs import run_jobs
from training.simulation.patient import simulate_patient

SETTINGS = {"diameters_mm": [10], "contrasts": [4]}


@pytest.fixture(scope="module")
def patient():
    return simulate_patient(1)


def create_patient_dataset(project, patient, cases):
    dataset = Dataset.objects.create(project=project, name="Scans", simulated=True)
    for number in range(cases):
        case = get_or_create_case(dataset, f"Case {number}")
        store_volume(case, get_or_create_arm(dataset, "Standard"), patient.standard)
        add_ellipsoid(case, "Liver", "liver", patient.liver_centre_mm)
    store_ct(case, patient.ct)
    return dataset


def upload_graph(cast, name, *nodes, **constants):
    shape = [1, 1, "z", "y", "x"]
    ends = [[helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, shape)] for end in "xy"]
    values = [numpy_helper.from_array(np.float32(value), key) for key, value in constants.items()]
    graph = helper.make_graph(nodes, name, *ends, values)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return upload_model(
        cast.project, cast.coordinator, ContentFile(model.SerializeToString()), name=name
    )


def test_page_distinguishes_identity_blur_and_hot_spot_models(cast, client_of, patient):
    dataset, client = create_patient_dataset(cast.project, patient, 1), client_of(cast.coordinator)
    denoisers = [
        upload_graph(cast, "Identity", helper.make_node("Identity", ["x"], ["y"])),
        add_gaussian(cast.project, cast.coordinator, 15),
        upload_graph(  # turns the brightest voxel of each neighbourhood into a lesion
            cast,
            "Planter",
            helper.make_node("MaxPool", ["x"], ["top"], kernel_shape=[9] * 3, pads=[4] * 6),
            helper.make_node("Equal", ["x", "top"], ["peak"]),
            helper.make_node("Mul", ["x", "gain"], ["hot"]),
            helper.make_node("Where", ["peak", "hot", "x"], ["y"]),
            gain=6,
        ),
    ]
    run_jobs()
    form = {
        "diameters_mm": "10",
        "contrasts": "4",
        "resolution_mm": 6,
        "seed": 1,
        "cases": 1,
        "lesions_of_each_kind": 20,
    }
    observed = []
    for denoiser in denoisers:
        fields = {
            f"check-{key}": value for key, value in (form | {"denoiser": denoiser.pk}).items()
        }
        started = client.post(
            reverse("fidelity:overview", args=[dataset.pk]), fields | {"check": ""}
        )
        run_jobs()
        page = client.get(started.url).text
        kept = int(re.search(r"kept (\d+)% of the input’s contrast", page)[1])
        observed.append((kept, re.search(r"showed (\S+) hot spot", page)[1], page))
    (same, none, first), (blurred, also_none, _), (_, planted, page) = observed
    assert (same, none, also_none) == (100, "no", "no")
    assert blurred < 30
    assert int(planted.replace(",", "")) > 10
    assert "Worst cases" not in first
    assert "A hot spot of SUV" in page
    picture = client.get(re.search(r'src="([^"]*/worst/[^"]*)"', page)[1])
    assert np.ptp(np.asarray(Image.open(io.BytesIO(picture.content)).convert("L"))) > 200
    for pattern in (
        r'src="([^"]*/plots/[^"]*)"',
        r'href="([^"]*\?at=[^"]*)"',
    ):
        assert client.get(unescape(re.search(pattern, page)[1])).status_code == 200
    check = FidelityCheck.objects.get(denoiser_name="Planter")
    assert (
        check.provenance["model_sha256"]
        in client.get(reverse("fidelity:report", args=[check.pk])).text
    )
    assert client.delete(f"/api/fidelity-checks/{check.pk}/").status_code == 204
    assert not Dataset.objects.filter(name__startswith="Worst cases of Planter").exists()


def test_the_new_dataset_carries_the_truth_and_is_the_same_for_the_same_seed(
    cast, client_of, patient
):
    source, client = create_patient_dataset(cast.project, patient, 4), client_of(cast.coordinator)
    bodies = [SETTINGS | {"dataset": source.pk, "name": name, "seed": 5} for name in "AB"]
    replies = [
        client.post("/api/lesion-insertions/", body, "application/json").json() for body in bodies
    ]
    run_jobs()
    first, second = (Dataset.objects.get(pk=reply["dataset"]) for reply in replies)
    hashes = [
        [case.stimuli.get().sha256 for case in dataset.cases.all()] for dataset in (first, second)
    ]
    assert hashes[0] == hashes[1]
    assert first.simulated
    assert first.cases.filter(regions__kind="lesion").distinct().count() == 2
    for case, original in zip(first.cases.all(), source.cases.all(), strict=True):
        volume, lesions = load_volume(case.stimuli.get()), case.regions.filter(kind="lesion")
        added = volume.voxels_zyx - patient.standard.voxels_zyx
        assert (case.subject, bool(case.ct), added.any()) == (
            original.subject,
            bool(original.ct),
            bool(lesions),
        )
        assert case.regions.filter(kind="liver").count() == 1
        for region, truth in zip(lesions, case.stimuli.get().provenance["lesions"], strict=True):
            share = added[get_region_mask(region, volume)].mean() / (
                3 * truth["site"]["background_suv"]
            )
            assert 0.3 < share < 0.7


def test_only_coordinators_start_work_and_bad_settings_name_their_cause(cast, client_of, patient):
    dataset = create_patient_dataset(cast.project, patient, 1)
    page = reverse("fidelity:overview", args=[dataset.pk])
    body = {"dataset": dataset.pk, "denoiser": add_gaussian(cast.project, cast.coordinator, 5).pk}
    for user, status in ((cast.statistician, 403), (cast.outsider, 404)):
        for url in (page, "/api/fidelity-checks/", "/api/lesion-insertions/"):
            assert client_of(user).post(url, body).status_code == status
    client = client_of(cast.coordinator)
    refusal = client.post("/api/fidelity-checks/", body | {"contrasts": [1]}, "application/json")
    assert "contrasts" in refusal.json()["detail"]
    assert (
        "less than or equal to 40"
        in client.post(page, {"insert": "", "insert-diameters_mm": "99"}).text
    )
    assert not FidelityCheck.objects.exists()
