import av
import numpy as np
import pytest
from django.urls import reverse

from inference.denoising.gaussian import blur_frame
from inference.rendering.frame_archive import read_frame_archive
from inference.rendering.interaction import Interaction
from inference.rendering.scene import Scene
from inference.rendering.tracer import Tracer
from studies.core.models import Job
from studies.datasets.store import load_still, load_volume
from studies.scenes.demo import render_demo
from studies.scenes.models import Rendering, StoredScene, Take
from studies.scenes.options import RenderingOptions
from studies.scenes.renderings import start_rendering
from studies.scenes.scenes import save_scene
from tests.support.jobs import run_jobs
from tests.support.scenes import SMALL_OPTIONS, get_stimuli_by_arm, render_dataset

REFERENCE_ARM = "Reference, capped at 40 samples"
ARMS = {"1 SPP", "10 SPP", "Video", REFERENCE_ARM}
GAUSSIAN_ARMS = {"Gaussian 1 SPP", "Gaussian 10 SPP", "Gaussian Video"}


def test_the_page_turns_scenes_into_a_dataset(cast, client_of, scene):
    client, url = client_of(cast.coordinator), reverse("scenes:render", args=[cast.project.pk])
    assert b"Ribs" in client.get(url).content
    form = {"name": "Survey", "scenes": scene.pk, "stills": 1, "videos": 1, "filters": "gaussian"}
    assert client.post(url, form | SMALL_OPTIONS | {"seed": 0}).status_code == 302
    run_jobs()
    rendering = Rendering.objects.get()
    assert set(get_stimuli_by_arm(rendering)) == ARMS | GAUSSIAN_ARMS
    assert rendering.dataset.simulated
    assert rendering.dataset.cases.get().subject == scene.volume.case.subject
    assert b"Gaussian 10 SPP" in client.get(reverse("scenes:list", args=[cast.project.pk])).content
    assert client.get(reverse("scenes:preview", args=[scene.pk]))["Content-Type"] == "image/jpeg"


def test_a_still_can_be_made_again_from_its_provenance(cast, scene):
    stills = get_stimuli_by_arm(render_dataset(cast, scene, videos=False, seed=7))
    tracer = Tracer(load_volume(scene.volume))
    for name in ("1 SPP", "10 SPP", REFERENCE_ARM):
        provenance = stills[name].provenance
        again = tracer.render(
            Scene.parse(provenance["scene"]),
            (40, 32),
            spp=provenance["spp"],
            seed=provenance["seed"],
        )
        np.testing.assert_array_equal(load_still(stills[name]), again.to_picture())
    assert len({still.provenance["seed"] for still in stills.values()}) == 3


def test_a_later_arm_is_made_losslessly_from_the_kept_frames(cast, client_of, scene, monkeypatch):
    rendering = render_dataset(cast, scene, stills=False, filters=())
    monkeypatch.delattr(Tracer, "render")
    client_of(cast.coordinator).post(
        reverse("scenes:filter", args=[rendering.pk]), {"filter": "gaussian"}
    )
    run_jobs()
    archived_frames = list(read_frame_archive(Take.objects.get().file))
    assert [(archived.frame.spp, archived.repeat_count) for archived in archived_frames] == [
        (1, 1)
    ] * 24 + [(10, 12)]
    with av.open(get_stimuli_by_arm(rendering)["Gaussian Video"].file.open(), "r") as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    np.testing.assert_array_equal(
        pictures,
        [blur_frame(f) for f, repeat_count in archived_frames for _ in range(repeat_count)],
    )


def test_a_job_that_runs_twice_changes_nothing(cast, scene):
    rendering = render_dataset(cast, scene)
    before = {name: stimulus.pk for name, stimulus in get_stimuli_by_arm(rendering).items()}
    rendering.job.parts.update(state=Job.State.QUEUED)
    run_jobs()
    assert {name: stimulus.pk for name, stimulus in get_stimuli_by_arm(rendering).items()} == before


def test_scenes_of_one_name_become_separate_cases(cast, scene):
    rendering = render_dataset(cast, scene, scene, videos=False)
    assert [case.label for case in rendering.dataset.cases.all()] == ["Ribs", "Ribs (2)"]


def test_a_transfer_function_that_shows_nothing_fails_the_job_plainly(cast, volume):
    points = [{"value": 9000, "opacity": 0}, {"value": 9999, "opacity": 1}]
    empty = save_scene(volume, "Empty", None, scene={"transfer": {"points": points}})
    rendering = start_rendering(
        cast.project, "Renders", [empty], RenderingOptions(**SMALL_OPTIONS), None
    )
    run_jobs(allow_failure=True)
    assert "shows nothing" in rendering.job.parts.get().error


def test_the_api_saves_scenes_and_renders_them(cast, client_of, volume):
    def post(path, **body):
        return client_of(cast.coordinator).post(f"/api/{path}/", body, "application/json")

    created = post("scenes", volume=volume.pk, name="Vessels", preset="vessels").json()
    path = Interaction.from_rotation(Scene.parse(created["scene"]), seconds=1, fps=3).model_dump(
        mode="json"
    )
    moving = post("scenes", volume=volume.pk, name="Turn", interaction=path).json()
    assert moving["scene"] == created["scene"]
    started = post(
        "renderings", name="R", scenes=[moving["id"]], options=SMALL_OPTIONS | {"filters": []}
    )
    assert post(f"renderings/{started.json()['id']}/filter", filter="gaussian").status_code == 400
    run_jobs()
    assert post(f"renderings/{started.json()['id']}/filter", filter="gaussian").status_code == 202
    run_jobs()
    assert get_stimuli_by_arm(Rendering.objects.get())["Gaussian Video"].geometry["frames"] == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stills": False, "videos": False}, "choose stills, videos or both"),
        ({"filters": ["/etc/model.onnx"]}, "has no filter"),
        ({"width": 4096, "height": 4096}, "smaller size"),
        ({"width": 0}, "width"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing(cast, client_of, scene, options, message):
    body = {"name": "R", "scenes": [scene.pk], "options": options}
    response = client_of(cast.coordinator).post("/api/renderings/", body, "application/json")
    assert response.status_code == 400
    assert message in response.json()["detail"]
    assert cast.project.datasets.count() == 1


def test_deleting_a_scene_keeps_what_was_rendered(cast, client_of, scene):
    rendering = render_dataset(cast, scene, videos=False)
    client_of(cast.coordinator).post(reverse("scenes:delete", args=[scene.pk]))
    assert not StoredScene.objects.exists()
    assert len(get_stimuli_by_arm(rendering)) == 5


@pytest.mark.slow
def test_the_demo_has_a_subject_for_each_scene(cast):
    rendering = render_demo(cast.project, cast.coordinator, RenderingOptions(**SMALL_OPTIONS))
    run_jobs()
    assert len({case.subject_id for case in rendering.dataset.cases.all()}) == 3
    assert set(get_stimuli_by_arm(rendering)) >= ARMS | GAUSSIAN_ARMS


def test_more_scenes_take_no_more_queries(cast, client_of, scene, django_assert_max_num_queries):
    client = client_of(cast.coordinator)
    copies = [StoredScene(volume=scene.volume, name="Ribs", scene=scene.scene) for _ in range(60)]
    ids = [copy.pk for copy in StoredScene.objects.bulk_create(copies)]
    with django_assert_max_num_queries(40):
        created = client.post(
            "/api/renderings/", {"name": "Many", "scenes": ids}, "application/json"
        )
    labels = Rendering.objects.get(pk=created.json()["id"]).dataset.cases.values_list("label")
    assert len(set(labels)) == 60
    page = client.get(reverse("scenes:list", args=[cast.project.pk]), {"scenes": 3}).text
    assert "49 to 61 of 61" in page


def test_a_preview_that_failed_says_why(cast, client_of, scene):
    client, url = client_of(cast.coordinator), reverse("scenes:list", args=[cast.project.pk])
    assert "being rendered" in client.get(url).text
    scene.volume.file.storage.delete(scene.volume.file.name)
    run_jobs(allow_failure=True)
    assert "It has no preview. A file is missing" in client.get(url).text
