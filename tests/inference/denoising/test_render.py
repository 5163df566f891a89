import numpy as np
import pytest

from inference.denoising.registry import list_models, open_render_denoiser
from inference.errors import InputError
from inference.metrics.sequences import compute_temporal_psnr
from inference.modalities import Modality
from inference.rendering.frame import RenderedFrame
from inference.rendering.phantom import build_ct_phantom
from inference.rendering.presets import build_default_scene
from inference.rendering.tracer import Tracer
from tests.support.pictures import compute_psnr

BUNDLED = list_models(Modality.RENDER)
SIZE = (101, 87)


@pytest.fixture(scope="module")
def render():
    volume = build_ct_phantom(seed=9, side=96)
    tracer, scene = Tracer(volume), build_default_scene(volume, "vessels")
    return lambda spp, seed=0, size=SIZE: tracer.render(scene, size, spp=spp, seed=seed)


@pytest.fixture(scope="module")
def reference(render):
    return render(400, seed=1).to_picture()


@pytest.mark.parametrize("spp", [1, 4, 10])
def test_the_bundled_models_beat_their_baselines(render, reference, spp):
    pytest.importorskip("mitsuba_oidn")
    names, frame = ["none", "gaussian", "oidn", "oidn-guided", *BUNDLED], render(spp)
    db = {
        name: compute_psnr(open_render_denoiser(name).denoise(frame).image, reference)
        for name in names
    }
    assert db["readroom-render"] > max(db["oidn"], db["oidn-guided"]) + 1
    assert min(db["readroom-picture"], db["oidn"]) > max(db["gaussian"], db["none"])


def test_a_denoiser_fades_out_as_the_picture_converges(render):
    frame = RenderedFrame(render(10).buffers, 100_000)
    for name in BUNDLED:
        np.testing.assert_allclose(
            open_render_denoiser(name).denoise(frame).image.astype(int), frame.to_picture(), atol=2
        )


@pytest.mark.parametrize("name", BUNDLED)
def test_the_bundled_models_are_small_and_the_engines_agree(render, name):
    model = open_render_denoiser(name).engine.model
    assert len(model.data) < 10e6
    assert model.card.name == BUNDLED[name].label
    pictures = [
        open_render_denoiser(name, engine).denoise(render(1)).image
        for engine in ("onnxruntime", "pytorch")
    ]
    assert compute_psnr(*pictures) > 50
    assert open_render_denoiser(name).denoise(render(1, size=(1, 3))).image.shape == (3, 1, 3)


def test_flicker_lowers_temporal_psnr_and_a_steady_error_does_not():
    reference = np.random.default_rng(0).random((6, 8, 8, 3))
    drift = reference + 0.001 * np.arange(6)[:, None, None, None]
    flicker = reference + 0.05 * (-1) ** np.arange(6)[:, None, None, None]
    assert compute_temporal_psnr(drift + 0.05, reference).overall_db == pytest.approx(60)
    assert compute_temporal_psnr(flicker, reference).steps_db == pytest.approx([20] * 5)
    assert compute_temporal_psnr(reference, reference).overall_db is None


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"not a frame"])
def test_a_damaged_frame_is_refused(tmp_path, content):
    (tmp_path / "frame.npz").write_bytes(content)
    with pytest.raises(InputError, match="not a whole frame"):
        RenderedFrame.load(tmp_path / "frame.npz")
