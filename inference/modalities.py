"""The imaging modalities, and the intensity scales that their values are stored in.

A modality is what acquired an image; a scale is what its values mean. They are separate because
a PET scan that could not be converted to SUV has arbitrary values, like MR. Each entry of
`inference.metrics.registry` names the modalities for which it is a default metric.
"""

from dataclasses import dataclass
from enum import StrEnum

from inference.volumes.volume import Units

Window = tuple[float, float]


@dataclass(frozen=True)
class IntensityScale:
    """Constants for values in `units`. Where one is None, the caller derives it from the voxels."""

    units: Units
    label: str
    """The title of an axis or a colour bar."""
    window: Window | None = None
    """The lowest and highest value that a reader or a report shows by default."""
    preview_window: Window | None = None
    """The values that a thumbnail shows as black and as white."""
    skin_threshold: float | None = None
    """The foreground mask holds the voxels above this value."""
    max_skin_threshold: float = float("inf")
    """The upper limit of a skin threshold that is derived from the voxels."""
    crop_threshold: float | None = None
    """A reader's volume is cropped to the voxels above this value."""
    quantisation_step: float | None = None
    """The finest step of the 16-bit codes that are sent to a reader."""


SUV_SCALE = IntensityScale(
    Units.SUV,
    "SUV",
    window=(0.0, 5.0),
    preview_window=(5.0, 0.0),
    max_skin_threshold=0.1,
    crop_threshold=0.1,
    quantisation_step=0.001,
)
HU_SCALE = IntensityScale(
    Units.HU,
    "HU",
    window=(-160.0, 240.0),
    preview_window=(-400.0, 800.0),
    skin_threshold=-600.0,
    crop_threshold=-900.0,
)
ARBITRARY_SCALE = IntensityScale(Units.ARBITRARY, "Value")
INTENSITY_SCALES = {scale.units: scale for scale in (SUV_SCALE, HU_SCALE, ARBITRARY_SCALE)}


class Modality(StrEnum):
    """The values are stored in model cards."""

    PET = "PET"
    CT = "CT"
    MR = "MR"
    RENDER = "render"


@dataclass(frozen=True)
class ModalitySpec:
    modality: Modality
    dicom_code: str
    """The value of Modality (0008,0060) and of `Case.modality`; empty if DICOM has none."""
    units: Units
    """The units of its calibrated values, or `ARBITRARY` if it has no calibration."""
    is_emission: bool = False
    """Whether it is previewed in inverse grey, as a maximum-intensity projection."""


PET = ModalitySpec(Modality.PET, "PT", Units.SUV, is_emission=True)
CT = ModalitySpec(Modality.CT, "CT", Units.HU)
MR = ModalitySpec(Modality.MR, "MR", Units.ARBITRARY)
RENDER = ModalitySpec(Modality.RENDER, "", Units.ARBITRARY)
MODALITY_SPECS = {spec.modality: spec for spec in (PET, CT, MR, RENDER)}


def list_scan_modalities() -> list[ModalitySpec]:
    """Return the modalities whose volumes come from a scanner, in display order."""
    return [spec for spec in MODALITY_SPECS.values() if spec.dicom_code]


def infer_dicom_code(units: Units) -> str:
    """Return the DICOM code of the modality that `units` imply, or "" for arbitrary units."""
    codes = (spec.dicom_code for spec in list_scan_modalities() if spec.units == units)
    return "" if units == Units.ARBITRARY else next(codes, "")


def is_emission_scan(units: Units, dicom_code: str = "") -> bool:
    """Return whether either `units` or `dicom_code` belongs to an emission modality."""
    codes = {dicom_code, infer_dicom_code(units)}
    return any(spec.is_emission and spec.dicom_code in codes for spec in list_scan_modalities())
