"""Measures a PET denoiser on real scans and on held-out simulated patients."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage, optimize
from skimage.restoration import denoise_nl_means

from inference.denoising.pet import apply_gaussian_filter
from inference.metrics.similarity import compare_volumes
from inference.metrics.uptake import compute_lesion_uptake, compute_nstd
from inference.volumes.body import compute_body_mask
from inference.volumes.files import read_volume
from inference.volumes.regions import compute_bounding_box, make_ellipsoid_mask
from inference.volumes.volume import Units, Volume
from training.pet.simulated import SimulationConfig
from training.simulation.patient import SimulatedPatient, simulate_patient
from training.simulation.scanner import Scanner

Denoise = Callable[[Volume], Volume]
LIVER_VOXEL_IJK = (47, 66, 155)
FIRST_SEED = 9000
"""No patient from here on was trained on, or used to choose a setting."""


def compute_liver_ratios(scan: Volume, result: Volume) -> tuple[float, float]:
    """NSTD and mean of the real whole-body scan's liver, as ratios to the input's."""
    liver = make_ellipsoid_mask(
        scan, scan.geometry.to_patient_mm(LIVER_VOXEL_IJK), radii_voxels=(4, 4, 5)
    )
    means = [float(volume.voxels_zyx[liver].mean()) for volume in (result, scan)]
    return compute_nstd(result, liver) / compute_nstd(scan, liver), means[0] / means[1]


def compute_tumour_ratios(directory: Path, denoise: Denoise) -> NDArray[np.float64]:
    """For each patient, SUVmean, SUVmax and SUVpeak as ratios to the input's."""
    ratios = []
    for image in sorted(directory.glob("*/PET_image.nii.gz")):
        scan = read_volume(image, Units.SUV)
        mask = read_volume(image.with_name("PET_mask.nii.gz")).voxels_zyx > 0
        after, before = (
            astuple(compute_lesion_uptake(volume, mask)) for volume in (denoise(scan), scan)
        )
        ratios.append(np.divide(after, before))
    return np.array(ratios)


def compute_simulated_suvmax_ratios(denoise: Denoise, patients: int) -> NDArray[np.float64]:
    """SUVmax over the input's and over the truth, for lesions above SUV 3 in varied scanners."""
    simulation = SimulationConfig(varied=True, count_shares=(0.3,), seed=FIRST_SEED)
    ratios = []
    for pairs in map(simulation.simulate_pairs, range(patients)):
        (scan,), labels = pairs.inputs.values(), pairs.lesion_labels_zyx
        assert labels is not None
        maxima = (
            ndimage.maximum(volume.voxels_zyx.astype(float), labels, np.unique(labels)[1:])
            for volume in (denoise(scan), scan, pairs.target)
        )
        ratios += [
            (denoised_max / input_max, denoised_max / true_max)
            for denoised_max, input_max, true_max in zip(*maxima, strict=True)
            if input_max > 3
        ]
    return np.array(ratios)


def compute_simulated_errors(
    denoise: Denoise, patients: int, filters: Iterable[str]
) -> pd.DataFrame:
    """A row for each patient, and a column for each (method, measure)."""
    seeds = range(FIRST_SEED, FIRST_SEED + patients)
    scanned = (simulate_patient(n, scanner=Scanner(), lesions=8, noise_free=True) for n in seeds)
    rows = []
    for patient in scanned:
        results = {"Input": patient.standard, "All the counts": patient.high_count}
        results |= {name: _apply_best_filter(name, patient) for name in filters}
        results["Model"] = denoise(patient.standard)
        rows.append(
            {(name, m): v for name, r in results.items() for m, v in _iter_errors(r, patient)}
        )
    return pd.DataFrame(rows)


def _iter_errors(result: Volume, patient: SimulatedPatient) -> Iterator[tuple[str, float | None]]:
    assert patient.noise_free
    for suffix, reference in (("", patient.noise_free), (" to high count", patient.high_count)):
        if reference is not result:
            similarity = compare_volumes(result, reference)
            yield f"NRMSE{suffix}", 100 * (similarity.nrmse or 0)
            yield f"PSNR{suffix}", similarity.psnr_db
            yield f"SSIM{suffix}", similarity.ssim
    result_zyx, truth = result.voxels_zyx, patient.noise_free.voxels_zyx
    masks = patient.lesion_masks
    yield "Lesion voxel error", np.sqrt(np.mean((result_zyx - truth)[np.any(masks, axis=0)] ** 2))
    errors = [abs(result_zyx[mask].max() / truth[mask].max() - 1) for mask in masks]
    yield "Lesion SUVmax error", 100 * np.mean(errors)


def _apply_best_filter(name: str, patient: SimulatedPatient) -> Volume:
    """A filter's result at the strength that brings this patient closest to the truth."""
    assert patient.noise_free
    method, low, high = FILTERS[name]
    body = compute_body_mask(patient.noise_free)
    truth, filtered = patient.noise_free.voxels_zyx[body], cache(partial(method, patient.standard))

    def compute_mse(strength: float) -> float:
        return float(np.mean((filtered(strength).voxels_zyx[body] - truth) ** 2))

    best = optimize.minimize_scalar(compute_mse, bounds=(low, high), options={"xatol": high / 12})
    return filtered(best.x)


def _apply_non_local_means(scan: Volume, strength: float) -> Volume:
    """On √SUV, where the noise is about even."""
    voxels, box = scan.voxels_zyx.copy(), compute_bounding_box(compute_body_mask(scan))
    voxels[box] = denoise_nl_means(np.sqrt(voxels[box]), 3, 2, strength, preserve_range=True) ** 2
    return scan.with_voxels(voxels)


FILTERS: dict[str, tuple[Callable[[Volume, float], Volume], float, float]] = {
    "Best Gaussian": (apply_gaussian_filter, 2, 8),
    "Best non-local means": (_apply_non_local_means, 0.03, 0.2),
}
