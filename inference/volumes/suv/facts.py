"""The recorded inputs of the SUV calculation, and a coordinator's corrections to them."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from inference.errors import InputError
from inference.validation_errors import format_validation_error

DAY_S = 86_400


class SuvUnavailableError(InputError):
    """The series is readable, but cannot be converted from its stored units to SUVbw."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"No SUV can be computed: {cause}.")


class SuvCorrection(BaseModel):
    """Values that replace the recorded ones.

    A case's arms may differ in `units` and `decay_correction`, so these two apply only where the
    recorded value is missing or contradictory.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    weight_kg: float | None = Field(None, gt=0, le=500)
    height_m: float | None = Field(None, ge=0.3, le=2.6)
    sex: Literal["M", "F", "O"] | None = None
    dose_mbq: float | None = Field(None, gt=0, le=20_000)
    half_life_s: float | None = Field(None, ge=10, le=1e8)
    uptake_min: float | None = Field(None, ge=-60, le=60 * 24 * 30)
    units: Literal["BQML", "GML"] | None = None
    decay_correction: Literal["START", "ADMIN", "NONE"] | None = None


def parse_correction(values: Mapping[str, object]) -> SuvCorrection:
    """Return the non-empty `values` as a correction, or raise `InputError` for an invalid one."""
    try:
        return SuvCorrection.model_validate(
            {k: v for k, v in values.items() if v not in (None, "")}
        )
    except ValidationError as error:
        raise InputError(f"{format_validation_error(error)}.") from None


class PetFacts(BaseModel):
    """The SUV inputs as recorded, without validation. It holds no free text and no date.

    Times are seconds from the midnight before the first acquisition. Lists have one value per
    slice, and are empty if any slice lacks the value. The field names are stored in `Stimulus.pet`.
    """

    units: str = ""
    suv_type: str = ""
    decay_correction: str = ""
    attenuation_corrected: bool | None = None
    decay_corrected: bool | None = None
    dynamic: bool = False
    from_ge: bool = False
    defect: str = ""
    """A header error that no correction can resolve, or ""."""

    sex: str = ""
    weight: float | None = None
    height: float | None = None
    dose: float | None = None
    half_life_s: float | None = None
    philips_suv_factors: list[float] = []
    philips_activity_factors: list[float] = []

    injected_s: float | None = None
    injected_clock_s: float | None = None
    series_s: float | None = None
    corrected_to_s: float | None = None
    vendor_start_s: float | None = None
    acquired_s: list[float] = []
    measured_s: list[float] = []
    frame_reference_s: list[float] = []
    duration_s: list[float] = []

    normal: tuple[float, float, float] = (0.0, 0.0, 1.0)
    depths_mm: list[float] = []

    @property
    def weight_kg(self) -> float | None:
        """The weight in kg, or None if it is implausible. Some scanners record grams."""
        if self.weight is None or self.weight <= 0:
            return None
        weight_kg = self.weight / 1000 if self.weight >= 1000 else self.weight
        return weight_kg if weight_kg <= 500 else None

    @property
    def height_m(self) -> float | None:
        """The height in m, or None if it is implausible. Some scanners record centimetres."""
        height = self.height or 0
        height_m = height / 100 if height > 3 else height
        return height_m if 0.3 <= height_m <= 2.6 else None

    @property
    def dose_bq(self) -> float | None:
        """The dose in Bq. Enhanced PET and some other scanners record megabecquerels."""
        if self.dose is None or self.dose <= 0:
            return None
        return self.dose * 1e6 if self.dose < 1e4 else self.dose


def make_tag_error(name: str, recorded: object = None) -> SuvUnavailableError:
    """Return the error for the tag `name`, which is missing or has the value `recorded`."""
    if recorded is None or recorded == "":
        return SuvUnavailableError(f"{name} is missing")
    value = f"{recorded:g}" if isinstance(recorded, float) else recorded
    return SuvUnavailableError(f"{name} is {value}, which is implausible")
