import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from inference.errors import InputError
from inference.volumes.files import read_volume, write_volume
from readroom.cli import app
from tests.support.models import build_scaling_graph
from tests.support.phantoms import make_small_scan


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_volume(make_small_scan(), tmp_path / "noisy.nii.gz")
    write_volume(make_small_scan(noise=0), tmp_path / "clean.nii.gz")


def test_denoising_brings_a_scan_closer_to_the_truth():
    provenance = json.loads(run_command("denoise", "noisy.nii.gz", "out.nii.gz", "--json"))
    assert (provenance["model"], provenance["engine"]) == ("VHC", "onnxruntime")
    before, after = (
        json.loads(run_command("metrics", name, "clean.nii.gz", "--json"))
        for name in ("noisy.nii.gz", "out.nii.gz")
    )
    assert after["psnr_db"] > before["psnr_db"] + 3
    assert after["measured"] == "inside the body"


def test_an_own_model_needs_a_card_and_then_runs(tmp_path):
    (tmp_path / "raw.onnx").write_bytes(build_scaling_graph(0.5).SerializeToString())
    with pytest.raises(InputError, match="readroom card"):
        run_command("denoise", "noisy.nii.gz", "out.nii", "--model", "raw.onnx")
    run_command("card", "raw.onnx", "mine.onnx", "--spacing", 4, 4, 3)
    run_command("denoise", "noisy.nii.gz", "out.nii", "--model", "mine.onnx")
    assert (
        read_volume(tmp_path / "out.nii").voxels_zyx.max() == make_small_scan().voxels_zyx.max() / 2
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise becquerels.nii out.nii", "cannot be SUV"),
        ("denoise noisy.nii.gz noisy.nii.gz", "overwrite"),
        ("denoise noisy.nii.gz out.nii --model vhs", "neither a file nor a bundled model"),
        ("denoise noisy.nii.gz out.nii --model gaussian --fwhm 0", "above 0"),
        ("metrics noisy.nii.gz cropped.nii", "same grid"),
        ("metrics noisy.nii.gz picture.png", "One is a picture"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, arguments, cause):
    scan = make_small_scan()
    write_volume(scan.with_voxels(scan.voxels_zyx * 4000), tmp_path / "becquerels.nii")
    write_volume(scan.crop_to_box(np.s_[1:, :, :]), tmp_path / "cropped.nii")
    with pytest.raises(InputError, match=cause):
        run_command(*arguments.split())
    assert not (tmp_path / "out.nii").exists()


def test_equal_pictures_give_valid_json():
    Image.effect_noise((24, 16), 40).save("a.png")
    result = json.loads(run_command("metrics", "a.png", "a.png", "--json"))
    assert [result[key] for key in ("nrmse", "psnr_db", "ssim", "flip")] == [0, None, 1, 0]
