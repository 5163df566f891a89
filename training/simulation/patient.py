"""A whole simulated patient in one call, for demonstrations and tests."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inference.volumes.volume import Vector, Volume
from training.simulation.anatomy import BodyHabitus
from training.simulation.phantom import make_phantom
from training.simulation.scanner import Acquisition, Scanner, thin_counts

QUICK_SCANNER = Scanner(spacing_mm=(4.5, 4.5, 4.5))


@dataclass(frozen=True, eq=False)
class SimulatedPatient:
    """All volumes and masks share one grid."""

    habitus: BodyHabitus
    dose_bq: float
    standard: Volume
    high_count: Volume
    noise_free: Volume | None
    ct: Volume
    lesion_masks: list[NDArray[np.bool_]]
    liver_centre_mm: Vector


def simulate_patient(
    seed: int,
    *,
    scanner: Scanner = QUICK_SCANNER,
    count_share: float = 0.3,
    lesions: int = 3,
    noise_free: bool = False,
) -> SimulatedPatient:
    """Return the patient of `seed`, whose standard scan has `count_share` of the same counts."""
    rng = np.random.default_rng(seed)
    phantom = make_phantom(rng, scanner.spacing_mm, lesions=lesions)
    dose_bq = round(rng.normal(370, 30)) * 1e6
    # An SUV of 1 is the dose spread over the body, so heavy patients give fewer counts for each ml.
    concentration = (dose_bq / 370e6) / (phantom.habitus.weight_kg / 75)
    counts_per_suv_ml = scanner.counts_per_suv_ml * concentration
    scan = Acquisition(phantom, scanner.model_copy(update={"counts_per_suv_ml": counts_per_suv_ml}))
    counts = scan.draw_counts(rng)
    labels = phantom.lesion_labels_zyx
    return SimulatedPatient(
        habitus=phantom.habitus,
        dose_bq=dose_bq,
        standard=scan.reconstruct_volume(thin_counts(counts, count_share, rng), count_share),
        high_count=scan.reconstruct_volume(counts),
        noise_free=scan.reconstruct_noise_free() if noise_free else None,
        ct=phantom.ct,
        lesion_masks=[labels == label for label in range(1, int(labels.max()) + 1)],
        liver_centre_mm=phantom.liver_centre_mm,
    )
