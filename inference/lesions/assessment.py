"""Whether a denoiser erases or invents lesions, over several scans."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from inference.errors import InputError
from inference.lesions.arms import (
    GAUSSIAN,
    INPUT,
    REFERENCE,
    LesionObservation,
    ScanArms,
    VolumeFilter,
)
from inference.lesions.hot_spots import find_new_hot_spots
from inference.lesions.insertion import LesionSite, SyntheticLesion
from inference.lesions.noise import NoiseRegions
from inference.lesions.peaks import Mask, find_isolated_peaks
from inference.lesions.placement import (
    COMMON_SITE_DIAMETER_MM,
    draw_shuffled_sites,
    place_lesions,
    split_into_batches,
)
from inference.lesions.results import FidelityAssessment, NoiseTexture, ScanResult
from inference.lesions.search import compute_thresholds
from inference.lesions.settings import LesionSettings
from inference.lesions.sites import find_soft_tissue
from inference.lesions.summary import compute_free_response, summarise_observations
from inference.lesions.texture import compute_excess_kurtosis, compute_noise_power_spectrum
from inference.lesions.worst_cases import (
    WorstCaseGallery,
    describe_faded_lesions,
    describe_hot_spots,
    describe_new_peaks,
)
from inference.volumes.orientation import is_same_grid
from inference.volumes.volume import Volume


@dataclass(frozen=True)
class FidelityScan:
    name: str
    subject: str
    volume: Volume
    lesions_zyx: Mask | None = None
    liver_zyx: Mask | None = None
    reference: Volume | None = None
    """A scan with more counts, against which hot spots are judged in place of the input."""


def assess_denoiser(
    scans: Iterable[FidelityScan],
    scan_count: int,
    denoiser: tuple[str, VolumeFilter],
    settings: LesionSettings,
    lesions_per_kind: int = 60,
    report_progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[FidelityAssessment, WorstCaseGallery]:
    """Return what `denoiser`, a name and a function, does to `scans`, read one at a time.

    `lesions_per_kind` is divided between the scans. A scan with too few sites gets fewer.
    """
    name, denoise = denoiser
    if name.casefold() in map(str.casefold, (INPUT, GAUSSIAN, REFERENCE)):
        name = f"{name} (model)"
    observations: list[LesionObservation] = []
    results, gallery, false_mark_scores = [], WorstCaseGallery(), defaultdict(list)
    for scan_index, scan in enumerate(scans):
        report_progress(100 * scan_index, 100 * scan_count)
        tissue = find_soft_tissue(scan.volume, COMMON_SITE_DIAMETER_MM, scan.lesions_zyx)
        sites = draw_shuffled_sites(tissue, seed := [settings.seed, scan_index])
        results.append(result := ScanResult(name=scan.name, n_sites=len(sites)))
        if not sites:
            continue
        noise = NoiseRegions.locate(scan.volume, sites, scan.liver_zyx, scan.lesions_zyx)
        arms = ScanArms(scan.volume, (name, denoise), noise, tissue)
        result.gaussian_fwhm_mm = arms.gaussian_fwhm_mm
        _measure_noise(arms.lesion_free, noise, name, result, gallery)
        _count_hot_spots(scan, arms.lesion_free, name, result, gallery)
        for arm, observer in arms.observers.items():
            false_mark_scores[arm].append(observer.false_mark_scores)
        lesion_count = math.ceil(lesions_per_kind / scan_count)
        batches = split_into_batches(_place_all_kinds(scan, sites, seed, settings, lesion_count))
        for batch_number, lesions in enumerate(batches, start=1):
            percent = 100 * batch_number // (len(batches) + 1)
            report_progress(100 * scan_index + percent, 100 * scan_count)
            images = arms.make_images(lesions, settings.resolution_mm)
            measured = list(arms.measure_lesions(scan.subject, lesions, images))
            observations += measured
            gallery.add_candidates(describe_faded_lesions(scan.name, measured, name), images)
    if not observations:
        raise InputError(
            "No scan has uniform soft tissue (SUV 0.3 to 4) that is wide enough for these lesions."
        )
    thresholds = {arm: compute_thresholds(scores) for arm, scores in false_mark_scores.items()}
    assessment = FidelityAssessment(
        denoiser=name,
        recipe=settings,
        scans=results,
        outcomes=summarise_observations(observations, thresholds, settings.seed),
        free_response=compute_free_response(observations, thresholds),
        gallery=[item.worst_case for item in gallery.items],
    )
    return assessment, gallery


def _place_all_kinds(
    scan: FidelityScan,
    common_sites: list[LesionSite],
    seed: list[int],
    settings: LesionSettings,
    lesion_count: int,
) -> list[SyntheticLesion]:
    """Return the lesions of every kind. A diameter too large for `common_sites` gets its own."""
    sites_by_diameter = {
        diameter_mm: draw_shuffled_sites(
            find_soft_tissue(scan.volume, diameter_mm, scan.lesions_zyx), seed
        )
        for diameter_mm in settings.diameters_mm
        if diameter_mm > COMMON_SITE_DIAMETER_MM
    }
    return [
        lesion
        for diameter_mm, contrast in settings.kinds
        for lesion in place_lesions(
            sites_by_diameter.get(diameter_mm, common_sites), diameter_mm, contrast, lesion_count
        )
    ]


def _measure_noise(
    images: Mapping[str, Volume],
    noise: NoiseRegions,
    denoiser_name: str,
    result: ScanResult,
    gallery: WorstCaseGallery,
) -> None:
    """Store each arm's NSTD and texture in `result`, and add the new peaks to `gallery`."""
    result.noise = {arm: noise.measure_nstd(image) for arm, image in images.items()}
    result.noise_source, mask_zyx = noise.source, noise.uniform_zyx
    result.uniform_tissue_ml = int(mask_zyx.sum()) * images[INPUT].geometry.voxel_ml
    if not result.uniform_tissue_ml:
        return
    peaks = {arm: find_isolated_peaks(image, mask_zyx) for arm, image in images.items()}
    result.texture = {
        arm: NoiseTexture(
            peak_count=len(peaks[arm]),
            peaks_per_litre=1000 * len(peaks[arm]) / result.uniform_tissue_ml,
            excess_kurtosis=compute_excess_kurtosis(image, mask_zyx),
            power_spectrum_mm3=compute_noise_power_spectrum(image, mask_zyx),
        )
        for arm, image in images.items()
    }
    new_peaks = describe_new_peaks(result.name, peaks[denoiser_name], peaks[INPUT])
    gallery.add_candidates(new_peaks, images)


def _count_hot_spots(
    scan: FidelityScan,
    images: dict[str, Volume],
    denoiser_name: str,
    result: ScanResult,
    gallery: WorstCaseGallery,
) -> None:
    """Store each arm's count of new hot spots in `result`, and add the denoiser's to `gallery`."""
    if scan.reference and not is_same_grid(scan.reference, scan.volume):
        raise InputError(f"The reference of {scan.name} is not on the grid of its input.")
    result.against_reference = scan.reference is not None
    other, other_name = (scan.reference, "reference") if scan.reference else (scan.volume, "input")
    spots = {
        arm: [] if image is other else find_new_hot_spots(image, other)
        for arm, image in images.items()
    }
    result.hot_spots = {arm: len(arm_spots) for arm, arm_spots in spots.items()}
    gallery.add_candidates(
        describe_hot_spots(scan.name, spots[denoiser_name], other_name),
        images | ({REFERENCE: other} if scan.reference else {}),
    )
