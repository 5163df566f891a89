import csv
import io
import re

import pytest
from django.urls import reverse

from studies.scenes.denoisers.choices import get_denoiser_choices
from studies.scenes.denoisers.comparisons import start_comparison
from studies.scenes.denoisers.trainings import start_training
from studies.scenes.models import Comparison, Trainee, Training
from studies.scenes.options import RenderingOptions
from studies.scenes.renderings import start_rendering
from tests.support.jobs import run_jobs
from tests.support.scenes import QUICK_TRIALS, store_ct_volume


def test_a_comparison_gives_tables_plots_and_scores(cast, client_of, volume):
    filters = ["none", "readroom-render"]
    comparison = start_comparison(
        cast.project, None, name="C", volumes=[volume], filters=filters, **QUICK_TRIALS
    )
    client = client_of(cast.statistician)
    assert b"Queued" in client.get(comparison.get_absolute_url()).content
    run_jobs()
    page = client.get(comparison.get_absolute_url()).content.decode()
    for text in ("Known settings", "Unseen light", "Unseen transfer function", "tPSNR at 1 SPP"):
        assert text in page
    for plot in re.findall(r'<img src="([^"]+)"', page)[:4]:
        assert client.get(plot)["Content-Type"] == "image/svg+xml"
    scores = client.get(reverse("scenes:scores", args=[comparison.pk])).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(scores)))
    assert {row["model"] for row in rows} == {"Gaussian", "None", "Readroom"}
    assert len(rows) == 3 * 2 * 6
    results = client.get(f"/api/render-comparisons/{comparison.pk}/results/").json()
    tpsnr = {clip["model"]: clip["tpsnr_db"] for clip in results["clips"] if clip["spp"] == 1}
    assert tpsnr["Readroom"] > tpsnr["None"] + 3


def test_the_form_starts_a_comparison(cast, client_of, volume):
    form = {
        "name": "C",
        "volumes": volume.pk,
        "filters": "none",
        "views": 2,
        "side": 64,
        "reference_spp": 32,
    }
    url = reverse("scenes:comparisons", args=[cast.project.pk])
    assert client_of(cast.statistician).post(url, form).status_code == 403
    assert (
        client_of(cast.coordinator).post(url, form).url
        == Comparison.objects.get().get_absolute_url()
    )


def test_training_needs_two_subjects_and_a_free_name(cast, client_of, volume):
    def post_training(name, *volumes):
        body = {
            "name": name,
            "volumes": [stimulus.pk for stimulus in volumes],
            "recipes": ["readroom", "ae-lite"],
        }
        return (
            client_of(cast.coordinator)
            .post("/api/render-trainings/", body, "application/json")
            .json()
        )

    other = store_ct_volume(cast.project, label="Other")
    assert "two subjects" in post_training("Ours", volume, volume)["detail"]
    assert "already a denoiser named" in post_training("gaussian", volume, other)["detail"]
    names = [denoiser["name"] for denoiser in post_training("Ours", volume, other)["trainees"]]
    assert names == ["Ours", "Ours AE Lite (1)", "Ours AE Lite (10)"]


@pytest.mark.slow
def test_a_trained_denoiser_becomes_a_filter(cast, client_of, scene):
    client, volumes = (
        client_of(cast.coordinator),
        [scene.volume, store_ct_volume(cast.project, label="Other")],
    )
    form = {"name": "Ours", "recipes": "readroom", "views": 3, "side": 32, "epochs": 1}
    client.post(
        reverse("scenes:trainings", args=[cast.project.pk]),
        form | {"volumes": [v.pk for v in volumes]},
    )
    run_jobs()
    model = Trainee.objects.get().denoiser
    key = str(model.pk)
    assert get_denoiser_choices(cast.project)[key] == "Ours"
    assert b"Loss by epoch" in client.get(Training.objects.get().get_absolute_url()).content

    options = RenderingOptions(width=32, height=32, max_spp=2, videos=False, filters=[key])
    dataset = start_rendering(cast.project, "R", [scene], options, None).dataset
    run_jobs()
    assert (
        dataset.arms.get(name="Ours 1 SPP").stimuli.get().provenance["model_sha256"] == model.sha256
    )

    body = {"name": "C", "volumes": [scene.volume_id], "filters": [key]}
    response = client.post("/api/render-comparisons/", body, "application/json")
    assert "was in the training of Ours" in response.json()["detail"]


@pytest.mark.parametrize(
    ("role", "read_status", "write_status"),
    [("statistician", 200, 403), ("reader", 403, 403), ("outsider", 404, 404)],
)
def test_read_and_write_permissions_follow_role(
    cast, client_of, scene, role, read_status, write_status
):
    volumes, project = [scene.volume, store_ct_volume(cast.project, label="Other")], cast.project
    rendering = start_rendering(project, "R", [scene], RenderingOptions(), None)
    training = start_training(project, None, name="T", volumes=volumes, recipes=["readroom"])
    comparison = start_comparison(project, None, name="C", volumes=volumes, filters=[])
    client = client_of(getattr(cast, role))
    pages = {"list": project, "trainings": project, "comparisons": project, "live": scene.volume}
    for name, target in (pages | {"training": training, "comparison": comparison}).items():
        assert client.get(reverse(f"scenes:{name}", args=[target.pk])).status_code == read_status, (
            name
        )
    for name, target in {"render": project, "filter": rendering, "delete": scene}.items():
        assert (
            client.post(reverse(f"scenes:{name}", args=[target.pk])).status_code == write_status
        ), name
    body = {
        "name": "X",
        "volume": scene.volume_id,
        "volumes": [scene.volume_id],
        "scenes": [scene.pk],
    }
    body |= {"recipes": ["readroom"], "filters": []}
    for path in ("scenes", "renderings", "render-trainings", "render-comparisons"):
        assert client.post(f"/api/{path}/", body, "application/json").status_code == write_status, (
            path
        )
        assert bool(client.get(f"/api/{path}/").json()["results"]) == (read_status == 200)
