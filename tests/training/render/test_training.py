import json
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from inference.denoising.engines import EngineName, open_engine
from inference.denoising.model import load_model
from inference.denoising.render import RenderModelDenoiser
from inference.errors import InputError
from inference.networks.registry import NETWORKS
from inference.rendering.frame import CHANNELS, RenderedFrame
from inference.rendering.phantom import build_ct_phantom
from inference.rendering.tracer import Tracer
from inference.volumes.files import write_volume
from studies.training_runs.progress import ProgressDisplay
from studies.training_runs.render_from_files import run_render_study
from tests.support.commands import run_readroom
from tests.support.torchrun import run_torchrun
from training.config import validate_config
from training.render.batches import RenderPatchSampler, compute_radiance_loss
from training.render.config import ModelPlan, RenderTrainingConfig
from training.render.plans import TrainingSetPlan, ViewGroup
from training.render.recipes import RECIPES, build_range_test_settings
from training.render.trainer import TrainingSet, train_render_model
from training.render.training_set import render_views
from training.render.views import ViewGenerator

PLAN = TrainingSetPlan(views=4, size=(64, 32), tile=32, target_spp=8, max_black_share=0.9)


def discard_progress(*_):
    pass


SILENT_DISPLAY = ProgressDisplay(lambda title: nullcontext(discard_progress), discard_progress)


@pytest.fixture(scope="module")
def phantom():
    return build_ct_phantom(side=40)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("set")
    return TrainingSet(
        PLAN,
        [render_views(build_ct_phantom(n, 40), PLAN, directory, discard_progress) for n in (0, 1)],
    )


def test_views_turn_ten_degrees_about_the_diagonal(phantom):
    views = ViewGenerator(phantom, Tracer(phantom), 0)
    scenes = [views.get_training_scene(number) for number in range(36)]
    turn = scenes[0].camera.axes.T @ scenes[1].camera.axes
    np.testing.assert_allclose(turn @ np.ones(3), 1)
    assert np.degrees(np.arccos((np.trace(turn) - 1) / 2)) == pytest.approx(10)
    assert min(len({s.light for s in scenes}), len({s.transfer for s in scenes})) > 15
    assert any(scene.clips for scene in scenes)
    unseen = dict(views.get_test_scene(number) for number in range(6))
    assert unseen[ViewGroup.UNSEEN_LIGHT].light.elevation_deg < min(
        s.light.elevation_deg for s in scenes
    )
    assert unseen[ViewGroup.UNSEEN_TRANSFER].transfer not in {scene.transfer for scene in scenes}


def test_interrupted_render_views_resumes_to_identical_files(phantom, data, tmp_path):
    def stop_at_two(done, _):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        render_views(phantom, PLAN, tmp_path, stop_at_two)
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    files = render_views(phantom, PLAN, tmp_path, discard_progress)
    assert len(kept) == 2
    assert all(file.stat().st_mtime_ns == written for file, written in kept.items())
    assert [file.read_bytes() for file in files] == [file.read_bytes() for file in data.subjects[0]]


def test_mostly_black_tiles_are_dropped(phantom, tmp_path):
    def render_tiles(share):
        plan = TrainingSetPlan(
            views=2, size=(160, 64), tile=32, target_spp=2, max_black_share=share
        )
        return np.concatenate(
            [np.load(file) for file in render_views(phantom, plan, tmp_path, discard_progress)]
        )

    assert len(render_tiles(1)) == 20
    assert 0 < len(kept := render_tiles(0.5)) < 20
    assert ((kept[:, -3:] == 0).all(axis=1).mean(axis=(1, 2)) <= 0.5).all()


def test_the_split_keeps_each_subject_on_one_side():
    subjects = [[f"{subject}-{view}" for view in range(3)] for subject in range(20)]
    trained, held = (
        {name.split("-")[0] for name in part} for part in TrainingSet(PLAN, subjects).split_files()
    )
    assert (len(trained), len(held), trained & held) == (17, 3, set())


def test_paper_recipe_samples_8_bit_pictures(data):
    recipe = RECIPES["paper"].model_copy(update={"patch": 32})
    noisy, target = RenderPatchSampler(data.subjects[0], PLAN, recipe)(np.random.default_rng(0))
    assert noisy.shape == target.shape == (2, 3, 32, 32)
    np.testing.assert_allclose(noisy * 255, np.round(noisy * 255), atol=1e-4)


def test_noise_in_the_target_does_not_bias_the_loss():
    output = torch.full((4,), 0.25, requires_grad=True)
    compute_radiance_loss(output, None, torch.tensor([0.0, 0.0, 0.0, 1.0])).backward()
    assert output.grad.sum() == pytest.approx(0, abs=1e-6)


def test_the_range_test_spans_the_papers_rates():
    settings = build_range_test_settings(RECIPES["paper"].settings)
    last = settings.epochs * settings.steps_per_epoch - 1
    assert [settings.get_learning_rate(step) for step in (0, last)] == pytest.approx([1e-6, 0.1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "models to train"),
        ({"phantoms": 1, "models": [{"name": "A"}]}, "two volumes"),
        ({"phantoms": 2, "models": [{"name": "../A"}]}, "models 1, name"),
        ({"phantoms": 2, "models": [{"name": "A", "recipe": {"spp": 5}}]}, "no frames of 5 SPP"),
        (
            {
                "phantoms": 1,
                "volumes": ["."],
                "models": [{"name": "A"}],
                "evaluation": {"volumes": ["."]},
            },
            "cannot be in the evaluation",
        ),
    ],
)
def test_a_bad_configuration_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        validate_config(RenderTrainingConfig, {"kind": "render"} | values)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [({"network": {"name": "pet-paper"}}, "is for PET"), ({"patch": 40}, "multiple of 16")],
)
def test_a_network_that_cannot_train_is_refused_before_any_rendering(recipe, message, tmp_path):
    values = {"kind": "render", "phantoms": 2, "models": [{"name": "Our’s", "recipe": recipe}]}
    with pytest.raises(InputError, match=message):
        run_render_study(validate_config(RenderTrainingConfig, values), tmp_path, SILENT_DISPLAY)
    assert not any(tmp_path.iterdir())


def test_a_model_to_compare_with_is_found_beside_the_configuration(tmp_path):
    (tmp_path / "mine.onnx").touch()
    values = {"kind": "render", "evaluation": {"volumes": ["."], "beside": ["OIDN", "mine.onnx"]}}
    beside = validate_config(RenderTrainingConfig, values, tmp_path).evaluation.beside
    assert beside == ["OIDN", str(tmp_path / "mine.onnx")]
    with pytest.raises(InputError, match=r"evaluation\.beside.*mine\.onnx does not exist"):
        validate_config(RenderTrainingConfig, values, tmp_path.parent)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NETWORKS if not name.startswith("pet-")])
def test_each_network_trains_exports_and_runs(name, data, tmp_path):
    settings = {"epochs": 3, "steps_per_epoch": 25, "warm_up_steps": 0}
    if name in ("samsung", "tyan", "oidn-unet"):  # large, and so given few and careful steps
        settings |= {"steps_per_epoch": 6, "learning_rate": 3e-4}
    preset = "readroom" if name.startswith("render") else "paper"
    recipe = {"preset": preset, "network": {"name": name}, "patch": 32, "settings": settings}
    model, history, _ = train_render_model(
        ModelPlan(name="A", recipe=recipe), data, tmp_path, discard_progress
    )
    assert history[-1].validation_loss < history[0].validation_loss
    frame = RenderedFrame(
        np.load(data.subjects[1][0])[0, :CHANNELS, :21, :27].astype(np.float32), 1
    )
    exact, reduced = (
        RenderModelDenoiser(open_engine(model, engine)).denoise(frame).image
        for engine in EngineName
    )
    assert exact.shape == (21, 27, 3)
    assert np.abs(exact.astype(int) - reduced).mean() < 1


@pytest.mark.slow
def test_train_command_runs_render_study_from_volumes_to_tables(phantom, tmp_path):
    write_volume(build_ct_phantom(5, 40), tmp_path / "unseen.nii.gz")
    (tmp_path / "study.toml").write_text("""
        kind = "render"
        phantoms = 2
        set = {views=3, size=[32, 32], tile=32, target_spp="converged", max_black_share=1}
        [[models]]
        name = "Lite"
        range_test = true
        [models.recipe]
        preset = "paper"
        network.name = "ae-lite"
        patch = 32
        settings = {epochs=2, steps_per_epoch=5}
        [evaluation]
        volumes = ["unseen.nii.gz"]
        trials = {side=32, clip_frames=3, clip_side=32, reference_spp=50, timed_size=[32, 32]}
    """)
    out = tmp_path / "study"
    printed = run_torchrun("-m", "readroom", "train", "study.toml", cwd=tmp_path).stderr
    assert printed.count("Wrote Lite.onnx") == printed.count("report.html") == 1
    trained = (out / "Lite.onnx").read_bytes()
    run_readroom("train", tmp_path / "study.toml", "--out", out)
    assert (out / "Lite.onnx").read_bytes() == trained
    results = json.loads((out / "results.json").read_text())
    assert list(results["models"]) == ["None", "Gaussian", "Lite"]
    assert len(results["scores"]) == 3 * 2 * 6
    assert load_model(out / "Lite.onnx").card.simulated
    assert "range test" in (out / "report.html").read_text()
