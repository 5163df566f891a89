"""The bundled PET model's accuracy on real scans and on held-out simulated patients."""

import shutil
from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage, stats

from benchmarks.report import BenchmarkResult
from inference.denoising.engines import EngineName, open_engine
from inference.denoising.model import load_model
from inference.denoising.pet import apply_gaussian_filter, denoise_pet
from inference.denoising.registry import BUNDLED_PET_MODEL
from inference.metrics.uptake import compute_lesion_uptake, compute_nstd
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.sources import load_scan, load_volume
from inference.volumes.volume import Units
from tests.support.pet_accuracy import (
    FILTERS,
    Denoise,
    compute_liver_ratios,
    compute_simulated_errors,
    compute_simulated_suvmax_ratios,
    compute_tumour_ratios,
)
from tests.support.requirements import TEST_DATA_DIRECTORY

WHOLE_BODY = TEST_DATA_DIRECTORY / "data/pet/sts001_wholebody_fdg.tar.xz"
TUMOURS = TEST_DATA_DIRECTORY / "data/pet/sts_lesion_crops.tar.xz"
PHANTOM = TEST_DATA_DIRECTORY / "data/pet/nema_iq_two_recons.tar.xz"
PHANTOM_BACKGROUND_IJK = (96, 135, 42)


def _measure_phantom(denoise: Denoise) -> Iterator[BenchmarkResult]:
    """The noisier reconstruction of a NEMA phantom, scaled so that its background is SUV 1."""
    with TemporaryDirectory() as directory:
        shutil.unpack_archive(PHANTOM, directory, filter="data")
        noisy, smooth = (load_scan(p).volume for p in sorted(Path(directory).glob("*/pet_recon_*")))
    background = make_ellipsoid_mask(noisy, noisy.geometry.to_patient_mm(PHANTOM_BACKGROUND_IJK))
    level = noisy.voxels_zyx[background].mean()
    scan = replace(noisy, voxels_zyx=noisy.voxels_zyx / level, units=Units.SUV)
    result = denoise(scan)
    yield BenchmarkResult(
        "Phantom: NSTD",
        100 * compute_nstd(result, background) / compute_nstd(scan, background),
        "% of input",
    )
    spots, _ = ndimage.label(apply_gaussian_filter(smooth, 5).voxels_zyx > 2 * level)
    spheres = np.unique(spots[PHANTOM_BACKGROUND_IJK[2]])[1:]  # They are centred on that slice.
    yield BenchmarkResult("Phantom: spheres above twice the background", len(spheres), "")
    after, before = (
        np.array([astuple(compute_lesion_uptake(volume, spots == sphere)) for sphere in spheres])
        for volume in (result, scan)
    )
    for name, ratios in zip(("SUVmean", "SUVmax", "SUVpeak"), (after / before).T, strict=True):
        yield BenchmarkResult(f"Phantom: spheres' {name}", 100 * stats.gmean(ratios), "% of input")
        yield BenchmarkResult("… the lowest", 100 * ratios.min(), "% of input")


def run() -> Iterator[BenchmarkResult]:
    model = load_model(BUNDLED_PET_MODEL)
    denoise, reduced = (partial(denoise_pet, engine=open_engine(model, e)) for e in EngineName)
    scan = load_volume(WHOLE_BODY)
    noise, mean = compute_liver_ratios(scan, denoise(scan))
    yield BenchmarkResult("Real liver NSTD", 100 * noise, "% of input", at_most=55)
    yield BenchmarkResult("Real liver mean, change", 100 * (mean - 1), "%", at_least=-1, at_most=1)
    with TemporaryDirectory() as directory:
        shutil.unpack_archive(TUMOURS, directory, filter="data")
        (crops,) = Path(directory).iterdir()
        ratios, in_torch, blurred = (
            compute_tumour_ratios(crops, f) for f in (denoise, reduced, apply_gaussian_filter)
        )
    bounds = {"SUVmean": (-1, 1), "SUVmax": (-10, 2), "SUVpeak": (-3, 3)}
    for column, (name, (low, high)) in enumerate(bounds.items()):
        model_change, gaussian_change = (
            100 * (stats.gmean(tumour_values[:, column]) - 1) for tumour_values in (ratios, blurred)
        )
        yield BenchmarkResult(
            f"Real tumours' {name}, change", model_change, "%", at_least=low, at_most=high
        )
        yield BenchmarkResult("The same after a 6 mm Gaussian", gaussian_change, "%")
    yield BenchmarkResult("Lowest SUVmax", 100 * ratios[:, 1].min(), "% of input", at_least=75)
    yield BenchmarkResult("The same after a 6 mm Gaussian", 100 * blurred[:, 1].min(), "% of input")
    moved = 100 * np.abs(in_torch[:, 1] / ratios[:, 1] - 1).max()
    yield BenchmarkResult("SUVmax moved by the PyTorch engine, at most", moved, "%", at_most=0.5)

    yield from _measure_phantom(denoise)
    over_input, over_truth = compute_simulated_suvmax_ratios(denoise, patients=60).T
    yield BenchmarkResult("Simulated, varied scanners: lesions above SUV 3", len(over_input), "")
    yield BenchmarkResult(
        "… their lowest SUVmax", 100 * over_input.min(), "% of input", at_least=75
    )
    yield BenchmarkResult("… those under 75%", np.sum(over_input < 0.75), "")
    yield BenchmarkResult(
        "… those under 75% and under the truth", np.sum(over_truth[over_input < 0.75] < 1), ""
    )

    errors = compute_simulated_errors(denoise, patients=4, filters=FILTERS).mean()
    units = {"NRMSE": "%", "PSNR": "dB", "Lesion voxel error": "SUV", "Lesion SUVmax error": "%"}
    targets = {
        "NRMSE": {"at_most": errors["All the counts", "NRMSE"]},
        "PSNR": {"at_least": 1 + max(errors[name, "PSNR"] for name in FILTERS)},
        **{name: {"at_most": errors["Input", name]} for name in units if "Lesion" in name},
    }
    for (method, measure), value in errors.items():
        target = targets.get(measure, {}) if method == "Model" else {}
        unit = units.get(measure.removesuffix(" to high count"), "")
        yield BenchmarkResult(f"Simulated: {method}, {measure}", value, unit, **target)
