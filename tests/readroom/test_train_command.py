import csv

import numpy as np
import pytest
import torch

from inference.denoising.model import BUNDLED_MODEL_DIRECTORY, load_model
from inference.denoising.torch_engine import load_network
from inference.volumes.files import write_volume
from inference.volumes.regions import make_ellipsoid_mask
from tests.support.commands import run_readroom
from tests.support.phantoms import LESION_MM, LIVER_MM, make_small_scan
from tests.support.torchrun import run_torchrun

pytestmark = pytest.mark.slow
RECIPE = """
name = "Mine"
folds = {folds}
[recipe]
preset = "{preset}"
network.options.widths = [8, 8]
patch_zyx = [16, 16, 16]
batch_size = 2
settings = {{ epochs = 2, steps_per_epoch = 4 }}
"""
REGIONS = f'lesions = "mask.nii"\nliver_centre_mm = {list(LIVER_MM)}\n'
PAIRS = f'[[pairs]]\nsubject = "A"\ninputs."30%" = "0.nii"\ntarget = "high.nii"\n{REGIONS}'
FRAMES = '[[frames]]\nsubject = "B"\nfiles = ["0.nii", "1.nii", "2.nii"]\ndurations_s = [1, 1, 2]\n'
CLINICAL = f'[[clinical]]\nsubject = 7\nscan = "1.nii"\n{REGIONS}'


@pytest.fixture
def config(tmp_path):
    for seed in range(3):
        write_volume(make_small_scan(seed), tmp_path / f"{seed}.nii")
    write_volume(high := make_small_scan(noise=0.03), tmp_path / "high.nii")
    mask = make_ellipsoid_mask(high, LESION_MM, (9, 9, 9))
    write_volume(high.with_voxels(mask.astype(np.uint8)), tmp_path / "mask.nii")
    return tmp_path / "mine.toml"


def test_train_writes_model_tables_and_report(config):
    config.write_text(RECIPE.format(folds=2, preset="paper") + PAIRS + FRAMES + CLINICAL)
    out = config.parent / "out"
    run_readroom("train", config, "--out", out)
    card = load_model(out / "model.onnx").card
    assert (card.training_data, card.bladder_rule) == ("2 pairs from 2 subjects", True)
    assert str(config.parent).encode() not in (out / "model.onnx").read_bytes()
    rows = list(csv.DictReader((out / "cross-validation.csv").open(encoding="utf-8-sig")))
    assert {row["case"] for row in rows} == {"A, 30%", "B, 25%"}
    report = (out / "report.html").read_text()
    for title in ("Count levels", "Similarity to High count", "Clinical: Lesion SUVmax"):
        assert title in report


def test_count_levels_are_matched_without_training(config):
    config.write_text('name = "Mine"\n' + PAIRS + CLINICAL)
    out = config.parent / "out"
    assert "Count levels" in run_readroom("train", config, "--count-levels", "--out", out).stdout
    assert not out.exists()


def test_two_processes_fine_tune_the_bundled_model_and_write_it_once(config):
    recipe = RECIPE.format(folds=0, preset="readroom").replace("[8, 8]", "[32, 64]")
    config.write_text(f"start_from = '{BUNDLED_MODEL_DIRECTORY / 'pet-vhc.onnx'}'\n{recipe}{PAIRS}")
    result = run_torchrun("-m", "readroom", "train", config, "--out", "two", cwd=config.parent)
    assert result.stderr.count("epoch 2") == 1
    tuned, bundled = load_model(config.parent / "two/model.onnx"), load_model("pet-vhc")
    assert tuned.card.simulated
    torch.testing.assert_close(
        *(load_network(m).state_dict() for m in (tuned, bundled)), atol=0.01, rtol=0
    )
