"""The three arms of a fidelity check on one scan, and the measurement of lesions in them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from inference.denoising.pet import apply_gaussian_filter
from inference.lesions.insertion import SyntheticLesion, compute_lesion_mask, insert_lesions
from inference.lesions.noise import NoiseRegions
from inference.lesions.observer import Array, build_channels
from inference.lesions.search import SearchObserver
from inference.lesions.sites import SoftTissue
from inference.volumes.volume import Volume

INPUT, GAUSSIAN, REFERENCE = "Input", "Gaussian at equal noise", "Reference"
VolumeFilter = Callable[[Volume], Volume]


@dataclass(frozen=True)
class LesionMeasurement:
    """One lesion in one arm."""

    added_suv: float
    """The mean in the lesion, minus that of the same voxels in the lesion-free image."""
    suv_mean: float
    suv_max: float
    search_score: float
    present: Array
    absent: Array
    """The Hotelling observer's channel outputs, with and without the lesion."""


@dataclass(frozen=True)
class LesionObservation:
    subject: str
    lesion: SyntheticLesion
    arms: Mapping[str, LesionMeasurement]


class ScanArms:
    """The input, the denoiser, and the Gaussian filter that leaves as much noise."""

    def __init__(
        self,
        volume: Volume,
        denoiser: tuple[str, VolumeFilter],
        noise: NoiseRegions,
        tissue: SoftTissue,
    ) -> None:
        name, denoise = denoiser
        denoised = denoise(volume)
        self.gaussian_fwhm_mm = noise.match_gaussian_fwhm_mm(volume, noise.measure_nstd(denoised))
        smooth = partial(apply_gaussian_filter, fwhm_mm=self.gaussian_fwhm_mm)
        self.filters: dict[str, VolumeFilter] = {name: denoise, GAUSSIAN: smooth}
        self.lesion_free = {INPUT: volume, name: denoised, GAUSSIAN: smooth(volume)}
        self.observers = {
            arm: SearchObserver.calibrate(image, tissue) for arm, image in self.lesion_free.items()
        }

    def make_images(
        self, lesions: Sequence[SyntheticLesion], resolution_mm: float
    ) -> dict[str, Volume]:
        """Return each arm's image of the input with `lesions` inserted."""
        inserted = insert_lesions(self.lesion_free[INPUT], lesions, resolution_mm)
        return {INPUT: inserted} | {arm: apply(inserted) for arm, apply in self.filters.items()}

    def measure_lesions(
        self, subject: str, lesions: Sequence[SyntheticLesion], images: Mapping[str, Volume]
    ) -> Iterator[LesionObservation]:
        """Yield the measurements of each of `lesions` in the `images` that contain them."""
        scores = {arm: self.observers[arm].rate_lesions(images[arm], lesions) for arm in images}
        for index, lesion in enumerate(lesions):
            box, mask = compute_lesion_mask(images[INPUT], lesion)
            neighbourhood, weights = build_channels(images[INPUT], lesion.site)
            measurements = {}
            for arm, image in images.items():
                present, absent = image.voxels_zyx, self.lesion_free[arm].voxels_zyx
                values = present[box][mask].astype(float)
                measurements[arm] = LesionMeasurement(
                    added_suv=float((values - absent[box][mask]).mean()),
                    suv_mean=float(values.mean()),
                    suv_max=float(values.max()),
                    search_score=scores[arm][index],
                    present=weights @ present[neighbourhood.box].ravel(),
                    absent=weights @ absent[neighbourhood.box].ravel(),
                )
            yield LesionObservation(subject, lesion, measurements)
