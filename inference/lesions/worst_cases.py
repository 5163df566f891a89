"""Ranks the worst cases of a fidelity check, and crops the images around them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inference.lesions.arms import INPUT, LesionObservation
from inference.lesions.hot_spots import HotSpot
from inference.lesions.insertion import VoxelNeighbourhood
from inference.lesions.peaks import IsolatedPeak
from inference.lesions.results import WorstCase, WorstCaseKind
from inference.volumes.volume import Vector, Volume

CASES_PER_KIND = 4
CROP_HALF_WIDTH_MM = 90.0
SAME_PEAK_DISTANCE_MM = 7.0
WINDOW_HALF_WIDTH_MM = 3.0
WINDOW_HEADROOM = 1.1
RANKING_RULES: dict[WorstCaseKind, str] = {
    "invented": "New hot spots are ranked by their SUV above that of the image they are judged by.",
    "peak": "Isolated peaks that the input lacks are ranked by their height in noise SDs.",
    "faded": "Faded lesions are ranked by the fraction of contrast lost, times their contrast in "
    "the input (counted up to twice the background).",
}
"""In the order in which the kinds are shown."""


class CroppedWorstCase(NamedTuple):
    worst_case: WorstCase
    crops: dict[str, Volume]
    """By arm."""


class WorstCaseGallery:
    """Keeps the `CASES_PER_KIND` most severe cases of each kind, at distinct locations."""

    def __init__(self) -> None:
        self.items: list[CroppedWorstCase] = []

    def add_candidates(self, candidates: Iterable[WorstCase], images: Mapping[str, Volume]) -> None:
        """Rank `candidates`, which are of one kind and are visible in `images`."""
        for candidate in sorted(candidates, key=lambda entry: -entry.severity)[:CASES_PER_KIND]:
            centre_mm = candidate.centre_mm
            box = VoxelNeighbourhood.from_centre(images[INPUT], centre_mm, CROP_HALF_WIDTH_MM).box
            crops = {
                arm: image.crop_to_box(box).with_voxels(image.voxels_zyx[box].copy())
                for arm, image in images.items()
            }
            candidate.window_suv = compute_window(crops.values(), centre_mm)
            self.items.append(CroppedWorstCase(candidate, crops))
        by_kind: dict[str, dict[tuple[str, Vector], CroppedWorstCase]]
        by_kind = {kind: {} for kind in RANKING_RULES}
        for item in sorted(self.items, key=lambda entry: -entry.worst_case.severity):
            if len(ranked := by_kind[item.worst_case.kind]) < CASES_PER_KIND:
                ranked.setdefault((item.worst_case.scan, item.worst_case.centre_mm), item)
        self.items = [item for ranked in by_kind.values() for item in ranked.values()]


def compute_window(images: Iterable[Volume], centre_mm: Vector) -> tuple[float, float]:
    """Return a window from SUV 0 to just above the highest value of any image at `centre_mm`."""
    highest_suv = max(
        image.voxels_zyx[
            VoxelNeighbourhood.from_centre(image, centre_mm, WINDOW_HALF_WIDTH_MM).box
        ].max()
        for image in images
    )
    return 0, max(round(WINDOW_HEADROOM * float(highest_suv), 2), 0.1)


def describe_hot_spots(
    scan_name: str, spots: Iterable[HotSpot], other_name: str
) -> Iterator[WorstCase]:
    """Yield a worst case for each of `spots`, which the image named `other_name` lacks."""
    for spot in spots:
        yield WorstCase(
            kind="invented",
            scan=scan_name,
            centre_mm=spot.centre_mm,
            severity=spot.suv - spot.other_suv,
            text=f"A hot spot of SUV {spot.suv:.1f}, where the {other_name} has at most "
            f"{spot.other_suv:.1f}.",
        )


def describe_new_peaks(
    scan_name: str, peaks: Iterable[IsolatedPeak], input_peaks: Sequence[IsolatedPeak]
) -> Iterator[WorstCase]:
    """Yield a worst case for each of `peaks` that is not near one of `input_peaks`."""
    input_centres_mm = np.reshape([peak.centre_mm for peak in input_peaks], (-1, 3))
    for peak in peaks:
        if (
            np.linalg.norm(input_centres_mm - peak.centre_mm, axis=1) > SAME_PEAK_DISTANCE_MM
        ).all():
            yield WorstCase(
                kind="peak",
                scan=scan_name,
                centre_mm=peak.centre_mm,
                severity=peak.height_sd,
                text=f"An isolated peak of {peak.height_sd:.1f} noise SDs in uniform tissue, "
                "where the input has none above 5.",
            )


def describe_faded_lesions(
    scan_name: str, observations: Iterable[LesionObservation], arm: str
) -> Iterator[WorstCase]:
    """Yield a worst case for each lesion that lost at least 1% of its contrast in `arm`."""
    for observation in observations:
        lesion, input_suv = observation.lesion, observation.arms[INPUT].added_suv
        retained_fraction = observation.arms[arm].added_suv / input_suv
        if retained_fraction <= 0.99:
            yield WorstCase(
                kind="faded",
                scan=scan_name,
                centre_mm=lesion.site.centre_mm,
                severity=(1 - retained_fraction) * min(input_suv / lesion.site.background_suv, 1),
                text=f"A {lesion.diameter_mm:g} mm lesion at {lesion.contrast:g}:1 on SUV "
                f"{lesion.site.background_suv:.1f} kept {retained_fraction:.0%} of its contrast.",
            )
