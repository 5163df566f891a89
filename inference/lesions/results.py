"""The stored result of a fidelity check. A field that older checks lack has a default."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from inference.lesions.arms import INPUT
from inference.lesions.noise import NoiseSource
from inference.lesions.peaks import compute_peak_limit
from inference.lesions.settings import LesionSettings
from inference.volumes.volume import Vector

WorstCaseKind = Literal["invented", "peak", "faded"]


class BootstrapEstimate(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    estimate: float
    ci: tuple[float, float] | None
    """The 95% interval, from resampling subjects if there are ten or more, and otherwise sites."""


class LesionOutcome(BaseModel):
    """One kind of lesion in one arm. All but the figures of d′ are fractions."""

    diameter_mm: float
    contrast: float
    arm: str
    n: int
    recovery: BootstrapEstimate
    """The uptake that the lesion adds to its voxels, over that of the unblurred sphere."""
    kept: BootstrapEstimate
    """The uptake that the lesion adds in this arm, over the uptake that it adds in the input."""
    suv_mean_bias: BootstrapEstimate
    suv_max_bias: BootstrapEstimate
    """Relative to the sphere's true SUV."""
    d_prime: BootstrapEstimate | None = None
    """Null with fewer than 20 lesions."""
    d_prime_change: BootstrapEstimate | None = None
    """This arm's d′ minus the input's."""
    auc: BootstrapEstimate | None = None
    sensitivity: BootstrapEstimate | None = None
    """The fraction that the search observer finds at 4 false marks per scan."""


class FreeResponsePoint(BaseModel):
    false_marks_per_scan: int
    sensitivity: dict[str, float]
    """By arm, the fraction of all inserted lesions that the search observer finds."""


class NoiseTexture(BaseModel):
    """The noise of one arm in a scan's uniform tissue."""

    peak_count: int
    peaks_per_litre: float
    excess_kurtosis: float | None
    power_spectrum_mm3: list[float]
    """At 0.01, 0.02, … cycles per mm."""


class ScanResult(BaseModel):
    name: str
    n_sites: int
    gaussian_fwhm_mm: float | None = None
    """Null if the scan has no site for a lesion. The fields below then keep their defaults."""
    noise: dict[str, float] = {}
    """NSTD in each arm."""
    noise_source: NoiseSource | None = None
    hot_spots: dict[str, int] = {}
    against_reference: bool = False
    uniform_tissue_ml: float = 0
    texture: dict[str, NoiseTexture] = {}
    """By arm. Empty where the scan has no uniform tissue."""

    def exceeds_peak_limit(self, arm: str) -> bool:
        """Return whether `arm` has more than 1.25 times the input's isolated peaks, plus 2."""
        return bool(self.texture) and (
            self.texture[arm].peak_count > compute_peak_limit(self.texture[INPUT].peak_count)
        )


class WorstCase(BaseModel):
    kind: WorstCaseKind
    scan: str
    centre_mm: Vector
    severity: float
    """The ranking key within `kind`."""
    text: str
    window_suv: tuple[float, float] | None = None
    """The display window that shows it."""


class FidelityAssessment(BaseModel):
    denoiser: str
    recipe: LesionSettings
    scans: list[ScanResult]
    outcomes: list[LesionOutcome]
    free_response: list[FreeResponsePoint] = []
    gallery: list[WorstCase]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def peak_limit_exceeded(self) -> bool | None:
        """Whether the denoiser exceeds the limit in any scan; None if no peaks were counted."""
        verdicts = [scan.exceeds_peak_limit(self.denoiser) for scan in self.scans if scan.texture]
        return any(verdicts) if verdicts else None
