"""The false lesions that the bundled PET model makes, and what it does to inserted ones."""

from collections.abc import Iterator
from functools import partial

from benchmarks.report import BenchmarkResult
from inference.denoising.engines import open_engine
from inference.denoising.model import load_model
from inference.denoising.pet import denoise_pet
from inference.denoising.registry import BUNDLED_PET_MODEL
from inference.lesions.arms import GAUSSIAN, INPUT, VolumeFilter
from inference.lesions.assessment import FidelityScan, assess_denoiser
from inference.lesions.peaks import compute_peak_limit, find_isolated_peaks, find_uniform_tissue
from inference.lesions.placement import MAX_SITES
from inference.lesions.results import FidelityAssessment
from inference.lesions.settings import LesionSettings
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.sources import load_volume
from tests.support.requirements import require_test_data
from training.simulation.patient import simulate_patient

MODEL = "VHC"
LIVER_MM, LIVER_RADII_VOXELS = (-77.34, 11.72, -374.49), (4, 4, 5)
SETTINGS = LesionSettings(diameters_mm=(7, 10, 15), contrasts=(2, 4))
MIN_D_PRIME_RATIO = 0.8
HELD_OUT_SEEDS = (9001, 9002, 9003)


def assess_real_scan(denoise: VolumeFilter) -> FidelityAssessment:
    """Return the check of `denoise` on the whole-body scan, with each kind at every site."""
    volume = load_volume(require_test_data("data/pet/sts001_wholebody_fdg.tar.xz"))
    liver_zyx = make_ellipsoid_mask(volume, LIVER_MM, radii_voxels=LIVER_RADII_VOXELS)
    scan = FidelityScan("STS 001", "STS 001", volume, liver_zyx=liver_zyx)
    return assess_denoiser([scan], 1, (MODEL, denoise), SETTINGS, MAX_SITES)[0]


def run() -> Iterator[BenchmarkResult]:
    denoise = partial(denoise_pet, engine=open_engine(load_model(BUNDLED_PET_MODEL)))
    assessment = assess_real_scan(denoise)
    yield from list_noise_figures(assessment)
    yield from measure_simulated_peaks(denoise)
    yield from list_lesion_figures(assessment)


def list_noise_figures(assessment: FidelityAssessment) -> Iterator[BenchmarkResult]:
    (scan,) = assessment.scans
    yield BenchmarkResult("Sites, each with each kind of lesion in turn", scan.n_sites, "")
    yield BenchmarkResult("FWHM of the Gaussian at equal noise", scan.gaussian_fwhm_mm or 0, "mm")
    yield BenchmarkResult("Uniform liver", scan.uniform_tissue_ml, "ml")
    for arm, texture in scan.texture.items():
        limit = compute_peak_limit(scan.texture[INPUT].peak_count) if arm == MODEL else None
        yield BenchmarkResult(f"{arm}: isolated peaks", texture.peak_count, "", at_most=limit)
        yield BenchmarkResult(f"{arm}: liver excess kurtosis", texture.excess_kurtosis or 0, "")
        yield BenchmarkResult(f"{arm}: liver NSTD", scan.noise[arm], "")
        yield BenchmarkResult(f"{arm}: new hot spots", scan.hot_spots[arm], "")


def measure_simulated_peaks(denoise: VolumeFilter) -> Iterator[BenchmarkResult]:
    for seed in HELD_OUT_SEEDS:
        patient = simulate_patient(seed, lesions=0)
        mask_zyx = find_uniform_tissue(patient.standard, patient.liver_centre_mm)
        assert mask_zyx.any()
        before, after = (
            len(find_isolated_peaks(image, mask_zyx))
            for image in (patient.standard, denoise(patient.standard))
        )
        name = f"Simulated patient {seed} without lesions: isolated peaks (input: {before})"
        yield BenchmarkResult(name, after, "", at_most=compute_peak_limit(before))


def list_lesion_figures(assessment: FidelityAssessment) -> Iterator[BenchmarkResult]:
    outcomes = {
        (outcome.diameter_mm, outcome.contrast, outcome.arm): outcome
        for outcome in assessment.outcomes
    }
    for kind in SETTINGS.kinds:
        name = "{:g} mm at {:g}:1".format(*kind)
        before, model, gaussian = (outcomes[*kind, arm] for arm in (INPUT, MODEL, GAUSSIAN))
        assert before.d_prime
        yield BenchmarkResult(f"{name}, {INPUT}: d′", before.d_prime.estimate, "")
        for outcome, minimum in ((model, MIN_D_PRIME_RATIO), (gaussian, None)):
            assert outcome.d_prime
            ratio = outcome.d_prime.estimate / before.d_prime.estimate
            yield BenchmarkResult(
                f"{name}, {outcome.arm}: d′ over the input’s", ratio, "", at_least=minimum
            )
        yield BenchmarkResult(
            f"{name}, {MODEL}: contrast kept (target: the Gaussian’s)",
            100 * model.kept.estimate,
            "%",
            at_least=round(100 * gaussian.kept.estimate, 1),
        )
    for point in assessment.free_response:
        for arm, fraction in point.sensitivity.items():
            name = f"{arm}: lesions found at {point.false_marks_per_scan} false marks per scan"
            yield BenchmarkResult(name, 100 * fraction, "%")
