import numpy as np
import pytest
from PIL import Image

from inference.rendering.frame import RenderedFrame
from inference.rendering.phantom import build_ct_phantom
from inference.volumes.files import write_volume
from tests.support.commands import run_readroom
from tests.support.pictures import compute_psnr


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    write_volume(build_ct_phantom(side=48), path := tmp_path_factory.mktemp("scan") / "ct.nii.gz")
    return path


def test_denoising_a_saved_frame_equals_rendering_with_the_denoiser(scan, tmp_path):
    options = ["--size", "70x50", "--spp", 1, "--seed", 3, "--preset", "Vessels"]
    run_readroom("render", scan, tmp_path / "frame.npz", *options)
    run_readroom("render", scan, tmp_path / "direct.png", *options, "--denoise", "default")
    run_readroom("denoise", tmp_path / "frame.npz", tmp_path / "later.png")
    direct = np.array(Image.open(tmp_path / "direct.png"))
    np.testing.assert_array_equal(Image.open(tmp_path / "later.png"), direct)

    noisy = RenderedFrame.load(tmp_path / "frame.npz").to_picture()
    Image.fromarray(noisy).save(tmp_path / "noisy.png")
    run_readroom("denoise", tmp_path / "noisy.png", tmp_path / "plain.png")
    assert (
        compute_psnr(np.array(Image.open(tmp_path / "plain.png")), direct)
        > compute_psnr(noisy, direct) + 3
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--size", "big"], "such as 1280x720"),
        (["--size", "9000x10"], "from 1 to 4096"),
        (["--preset", "lung"], "Choose from bone"),
        (["--denoise", "no-such-model"], "neither a file nor a bundled model"),
    ],
)
def test_the_command_explains_a_bad_option(scan, tmp_path, options, message):
    result = run_readroom("render", scan, tmp_path / "out.png", *options, check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
