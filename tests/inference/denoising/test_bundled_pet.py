import tomllib
from pathlib import Path

import numpy as np
import pytest

import training
from inference.denoising.engines import EngineName, open_engine
from inference.denoising.model import load_model
from inference.denoising.pet import denoise_pet
from inference.lesions.peaks import compute_peak_limit, find_isolated_peaks, find_uniform_tissue
from inference.volumes.sources import load_volume
from tests.support.pet_accuracy import (
    LIVER_VOXEL_IJK,
    compute_liver_ratios,
    compute_simulated_errors,
    compute_simulated_suvmax_ratios,
    compute_tumour_ratios,
)
from tests.support.phantoms import make_small_scan
from training.pet.config import PetTrainingConfig
from training.simulation.patient import simulate_patient


@pytest.fixture(scope="module")
def engine():
    return open_engine(load_model("pet-vhc"))


def test_it_is_small_and_says_that_it_learnt_from_simulation(engine):
    assert len(engine.model.data) < 10_000_000
    assert engine.model.card.simulated
    assert not engine.model.card.bladder_rule


def test_tiles_equal_the_whole_at_odd_sizes(engine):
    image = np.tile(make_small_scan().voxels_zyx, (7, 1, 1))[None, :221, :27, :31]
    tiles = []
    tiled = engine.denoise(image, lambda done, total: tiles.append(total), max_pixels=100_000)
    assert tiles[0] > 1
    np.testing.assert_allclose(tiled, engine.denoise(image), atol=1e-4)


def test_lesions_in_new_scanners_rarely_lose_a_quarter_of_their_true_suvmax(engine):
    """A lesion's SUVmax in the input is often a noise spike, which the model is meant to lower."""
    ratios = compute_simulated_suvmax_ratios(lambda scan: denoise_pet(scan, engine), patients=5)
    assert len(ratios) > 30
    assert np.mean(ratios.max(axis=1) < 0.75) < 0.03
    assert ratios.max(axis=1).min() > 0.7
    assert 0.90 <= np.exp(np.log(ratios[:, 0]).mean()) <= 1.02


def count_peaks(scan, engine, liver_centre_mm):
    """Return the isolated peaks in the liver, before and after denoising."""
    liver = find_uniform_tissue(scan, liver_centre_mm)
    assert liver.sum() * scan.geometry.voxel_ml > 300
    return [len(find_isolated_peaks(image, liver)) for image in (scan, denoise_pet(scan, engine))]


def test_it_makes_no_false_lesions_in_a_real_liver_where_its_predecessor_did(engine, unpacked):
    scan = load_volume(unpacked("data/pet/sts001_wholebody_fdg.tar.xz"))
    centre_mm = scan.geometry.to_patient_mm(LIVER_VOXEL_IJK)
    before, after = count_peaks(scan, engine, centre_mm)
    assert after <= compute_peak_limit(before)
    predecessor = load_model(Path(training.__file__).parent / "configs/pet-vhc-pretrained.onnx")
    assert count_peaks(scan, open_engine(predecessor), centre_mm) == [5, 43]


@pytest.mark.parametrize("seed", [9001, 9002])
def test_it_makes_no_false_lesions_in_held_out_simulated_livers(engine, seed):
    patient = simulate_patient(seed, lesions=0)
    before, after = count_peaks(patient.standard, engine, patient.liver_centre_mm)
    assert after <= compute_peak_limit(before)


def test_the_card_records_the_committed_config(engine):
    path = Path(training.__file__).parent / "configs/pet-vhc.toml"
    config = PetTrainingConfig.model_validate(tomllib.loads(path.read_text()), context=path.parent)
    expected = config.model_dump(mode="json", include={"recipe", "simulation"})
    expected["started_from"] = load_model(config.start_from).card.training
    assert engine.model.card.training == expected


def test_on_a_real_scan_it_halves_the_noise_and_keeps_the_means(engine, unpacked):
    scan = load_volume(unpacked("data/pet/sts001_wholebody_fdg.tar.xz"))
    result = denoise_pet(scan, engine)
    noise, mean = compute_liver_ratios(scan, result)
    assert noise <= 0.55
    assert mean == pytest.approx(1, abs=0.01)
    assert result.voxels_zyx.max() > 0.9 * 66.52


def test_real_tumours_keep_their_suvs_in_both_engines(engine, unpacked):
    directory = unpacked("data/pet/sts_lesion_crops.tar.xz")
    ratios = compute_tumour_ratios(directory, lambda scan: denoise_pet(scan, engine))
    mean, highest, peak = np.exp(np.log(ratios).mean(axis=0))
    assert len(ratios) == 34
    assert (mean, peak) == (pytest.approx(1, abs=0.01), pytest.approx(1, abs=0.03))
    assert 0.90 <= highest <= 1.02
    assert ratios[:, 1].min() >= 0.75
    reduced = open_engine(engine.model, EngineName.PYTORCH)
    other = compute_tumour_ratios(directory, lambda scan: denoise_pet(scan, reduced))
    np.testing.assert_allclose(other[:, 1], ratios[:, 1], rtol=0.005)


@pytest.mark.slow
def test_from_a_third_of_the_counts_it_comes_close_to_the_full_scan(engine):
    errors = compute_simulated_errors(
        lambda scan: denoise_pet(scan, engine), 4, ["Best Gaussian"]
    ).mean()
    assert errors["Model", "NRMSE"] <= 1.15 * errors["All the counts", "NRMSE"]
    assert errors["Model", "PSNR"] >= errors["Best Gaussian", "PSNR"] + 1
    for measure in ("Lesion voxel error", "Lesion SUVmax error"):
        assert errors["Model", measure] < errors["Input", measure]
