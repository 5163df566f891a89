"""The sizes, contrasts and blur of the lesions to insert."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class LesionSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    diameters_mm: tuple[Annotated[float, Field(ge=3, le=40)], ...] = Field(
        default=(7, 10, 15, 22), min_length=1, max_length=6
    )
    contrasts: tuple[Annotated[float, Field(gt=1, le=50)], ...] = Field(
        default=(2, 4, 8), min_length=1, max_length=6
    )
    """Uptake in the sphere over that around it, before the scanner blurs it."""
    resolution_mm: float = Field(default=6, ge=1, le=15)
    """The scanner's full width at half maximum."""
    seed: int = Field(default=1, ge=0, lt=2**53)

    @property
    def kinds(self) -> list[tuple[float, float]]:
        """Every (diameter in mm, contrast) combination, in ascending order."""
        return [(d, c) for d in sorted({*self.diameters_mm}) for c in sorted({*self.contrasts})]
