"""Training pairs from simulation: one protocol, or the spread of scanners that clinics have."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, Field

from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.volume import Volume
from training.pet.pairs import CountShare, TrainingPairs, format_count_level
from training.simulation.phantom import make_phantom
from training.simulation.scanner import Acquisition, Scanner, thin_counts

SLAB_SLICES = 48


class SimulationConfig(BaseModel, frozen=True, extra="forbid"):
    patients: int = Field(27, gt=0, le=5000)
    count_shares: tuple[CountShare, ...] = Field((0.2, 0.3, 0.4), min_length=1)
    varied: bool = False
    """If true, each patient is a slab with many lesions, a random scanner and a noise-free target.

    Otherwise each is a whole body in `scanner`, with the full-count scan as the target.
    """
    scanner: Scanner = Scanner()
    seed: int = Field(0, ge=0)

    def iter_pairs(self) -> Iterator[TrainingPairs]:
        """Return the pairs of every patient, each simulated on demand."""
        return map(self.simulate_pairs, range(self.patients))

    def simulate_pairs(self, index: int) -> TrainingPairs:
        """Return the pairs of patient `index`, which depend only on `index` and this config."""
        # The last seed word separates these patients from those of `simulate_patient`.
        rng = np.random.default_rng([self.seed, index, 1])
        if self.varied:
            scanner = draw_random_scanner(rng)
            phantom = make_phantom(
                rng,
                scanner.spacing_mm,
                lesions=int(rng.uniform(1, 12) * scanner.spacing_mm[2]),
                lesions_anywhere=True,
                slices=SLAB_SLICES,
            )
        else:
            scanner = self.scanner
            phantom = make_phantom(rng, scanner.spacing_mm, lesions=3)
        scan = Acquisition(phantom, scanner)
        if self.varied:
            target = scan.reconstruct_noise_free()
            draws = [scan.draw_counts(rng, share) for share in self.count_shares]
        else:
            counts = scan.draw_counts(rng)
            target = scan.reconstruct_volume(counts)
            draws = [thin_counts(counts, share, rng) for share in self.count_shares]
        inputs = {
            format_count_level(share): _convert_to_half_precision(
                scan.reconstruct_volume(draw, share)
            )
            for share, draw in zip(self.count_shares, draws, strict=True)
        }
        name = f"Simulated {index + 1:03}"
        liver = None if self.varied else make_ellipsoid_mask(target, phantom.liver_centre_mm)
        return TrainingPairs(
            name, name, phantom.lesion_labels_zyx, liver, inputs, _convert_to_half_precision(target)
        )


def draw_random_scanner(rng: np.random.Generator) -> Scanner:
    """Return a scanner with 1.5 to 5.8 mm voxels and a liver NSTD of 0.05 to 0.4 at 30% counts."""
    pixel_mm = rng.triangular(1.5, 4.7, 5.8)
    slice_mm = float(np.clip(pixel_mm * rng.uniform(0.55, 1.35), 1.6, 5.2))
    across_mm = rng.uniform(3, 8) if rng.random() < 0.85 else 0.0
    along_mm = float(rng.choice([across_mm, rng.uniform(3, 7), 0.0], p=[0.45, 0.25, 0.3]))
    iterations, subsets = [(2, 8), (3, 10), (2, 16), (2, 21), (2, 28), (3, 21)][rng.integers(6)]
    nstd = np.exp(rng.uniform(np.log(0.07), np.log(0.38)))
    resolution_mm = rng.uniform(3.5, 7.0)
    # Scanners with small voxels are recent, and so more often have both.
    has_time_of_flight, models_resolution = rng.random(2) < np.interp(pixel_mm, (2, 5), (0.6, 0.2))
    modelled_mm = models_resolution * resolution_mm * rng.uniform(0.6, 1)
    # Projection noise falls with the cube of the smoothing width in plane, and linearly along z.
    smoothing_mm = np.hypot([1.2 * across_mm, 1.2 * along_mm], modelled_mm)
    in_plane, axial = np.hypot([pixel_mm, slice_mm], smoothing_mm) / 7.5
    return Scanner(
        spacing_mm=(pixel_mm, pixel_mm, slice_mm),
        resolution_fwhm_mm=resolution_mm,
        modelled_resolution_fwhm_mm=modelled_mm,
        time_of_flight_ps=rng.uniform(250, 600) if has_time_of_flight else None,
        iterations=iterations,
        subsets=subsets,
        filter_fwhm_mm=across_mm,
        axial_filter_fwhm_mm=along_mm,
        counts_per_suv_ml=float(
            480 / nstd**2 / in_plane**3 / axial * (iterations * subsets / 42) ** 0.8
        ),
        background_share=rng.uniform(0.1, 0.6),
        bed_overlap_loss=rng.uniform(0, 0.6),
        end_falloff_mm=max(rng.uniform(-30, 25), 0),
    )


def _convert_to_half_precision(volume: Volume) -> Volume:
    """Return `volume` in float16, which halves memory and rounds by 0.05%, far below the noise."""
    return volume.with_voxels(volume.voxels_zyx.astype(np.float16))
