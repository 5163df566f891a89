"""A scene: everything but the volume that decides a picture. It is stored as JSON.

Lengths are fractions of the volume's size, so that a scene suits any volume. Directions are in
the patient's LPS axes: x to the left, y to the back, z to the head.
"""

import json
import math
import re
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from inference.errors import InputError
from inference.validation_errors import format_validation_error

MAX_CLIPS = 8
MAX_SMOOTHING = 4
EYE_DISTANCE = 4.0
"""From the camera to its target, in radii of the sphere around the volume."""

Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
Degrees = Annotated[float, Field(ge=-1e5, le=1e5)]
Radii = Annotated[float, Field(ge=-1.5, le=1.5)]
Component = Annotated[float, Field(ge=-1e6, le=1e6)]


class FrozenModel(BaseModel):
    """Immutable, validated data that round-trips through JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Validate JSON text or decoded JSON. Raise an `InputError` that names the field."""
        try:
            if isinstance(data, str | bytes):
                return cls.model_validate_json(data)
            return cls.model_validate(data)
        except ValidationError as error:
            kind = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cls.__name__).lower()
            raise InputError(
                f"The {kind} is not valid: {format_validation_error(error)}."
            ) from None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Parse the JSON file `path`, which may be in UTF-8, UTF-16 or UTF-32."""
        try:
            data = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path.name} is not a JSON file: {error}.") from None
        return cls.parse(data)

    def copy_with(self, **changes: Any) -> Self:
        """Return a validated copy with the fields in `changes` replaced."""
        return self.parse(dict(self) | changes)


class Material(StrEnum):
    ISOTROPIC = "isotropic"
    DIFFUSE = "diffuse"
    GLOSSY = "glossy"
    METAL = "metal"


class TransferPoint(FrozenModel):
    value: float = Field(ge=-1e12, le=1e12)
    opacity: float = Field(ge=0, le=1)
    colour: Colour = "#ffffff"
    material: Material = Material.DIFFUSE


class TransferFunction(FrozenModel):
    """Voxel value to appearance: linear between the points, and constant beyond the ends."""

    points: tuple[TransferPoint, ...] = Field(min_length=2, max_length=64)
    density_per_mm: float = Field(3.0, gt=0, le=50)
    """Extinction where the opacity is 1."""
    edge_per_mm: float = Field(10.0, ge=0, le=1e12)
    """The gradient, in voxel values a millimetre, where half of the scattering is surface-like."""
    smoothing: int = Field(0, ge=0, le=MAX_SMOOTHING)
    """Passes of a 1-2-1 blur along each axis. An edge as sharp as one voxel shows contour rings."""

    @field_validator("points")
    @classmethod
    def _check_points(cls, points: tuple[TransferPoint, ...]) -> tuple[TransferPoint, ...]:
        if any(left.value >= right.value for left, right in pairwise(points)):
            raise ValueError("each point's value must be above the one before it")
        if not any(point.opacity for point in points):
            raise ValueError("every opacity is 0, so the transfer function shows nothing")
        return points


class Camera(FrozenModel):
    """At zero angles it faces the patient's front, head up; azimuth rises to their left."""

    azimuth_deg: Degrees = 0.0
    elevation_deg: Degrees = 0.0
    roll_deg: Degrees = 0.0
    zoom: float = Field(1.0, ge=0.1, le=50)
    """At 1, the sphere around the volume spans the shorter side of the picture."""
    target: tuple[Radii, Radii, Radii] = (0.0, 0.0, 0.0)
    """The point looked at, from the volume's centre, in radii of that sphere."""

    @property
    def axes(self) -> NDArray[np.float64]:
        """Rows: the picture's right, its up, and the direction back towards the camera."""
        azimuth, elevation, roll = np.radians([self.azimuth_deg, self.elevation_deg, self.roll_deg])
        right = np.array([math.cos(azimuth), math.sin(azimuth), 0])
        level = np.array([math.sin(azimuth), -math.cos(azimuth), 0])
        back = level * math.cos(elevation) + np.array([0, 0, math.sin(elevation)])
        up = np.cross(back, right)
        cos, sin = math.cos(roll), math.sin(roll)
        return np.array([right * cos + up * sin, up * cos - right * sin, back])

    def rotate_about(self, axis: ArrayLike, degrees: float) -> Self:
        """Return the camera rotated around its target, about `axis` in patient coordinates."""
        unit = np.asarray(axis, dtype=float) / np.linalg.norm(np.asarray(axis, dtype=float))
        cos, sin, axes = math.cos(math.radians(degrees)), math.sin(math.radians(degrees)), self.axes
        right, _, back = (
            axes * cos + np.cross(unit, axes) * sin + np.outer(axes @ unit, unit) * (1 - cos)
        )
        upright = self.copy_with(
            azimuth_deg=math.degrees(math.atan2(back[0], -back[1])),
            elevation_deg=math.degrees(math.atan2(back[2], math.hypot(back[0], back[1]))),
            roll_deg=0,
        )
        along, above, _ = upright.axes @ right
        return upright.copy_with(roll_deg=math.degrees(math.atan2(above, along)))


class Light(FrozenModel):
    """A spherical light that moves with the camera and is invisible to it, and ambient light."""

    azimuth_deg: Degrees = -48.0
    elevation_deg: Degrees = 38.0
    distance: float = Field(3.5, ge=2, le=100)
    """From the volume's centre, in radii. The limits keep the light outside the volume."""
    size: float = Field(0.55, ge=0, le=1)
    """Its radius, in radii. A larger light casts softer shadows."""
    intensity: float = Field(1.45, ge=0, le=20)
    """The radiance of a white, matt surface that faces it from the volume's centre."""
    colour: Colour = "#fff7ee"
    ambient: float = Field(0.22, ge=0, le=20)
    ambient_colour: Colour = "#e6eeff"


class ClipPlane(FrozenModel):
    """Cuts away the side that `normal` points to. An offset of 1 keeps all, and −1 nothing."""

    normal: tuple[Component, Component, Component]
    offset: float = Field(0.0, ge=-1, le=1)

    @field_validator("normal")
    @classmethod
    def _check_normal(cls, normal: tuple[float, ...]) -> tuple[float, ...]:
        if math.hypot(*normal) < 1e-6:
            raise ValueError("a clip plane's normal cannot be zero")
        return normal


class Scene(FrozenModel):
    transfer: TransferFunction
    camera: Camera = Camera()
    light: Light = Light()
    clips: tuple[ClipPlane, ...] = Field((), max_length=MAX_CLIPS)
    background: Colour = "#000000"
    bounces: int = Field(8, ge=1, le=1024)
    """The most scattering events on one path."""
