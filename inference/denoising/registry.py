"""The denoisers by modality and name. Listing them imports no PyTorch, Numba or ONNX Runtime.

The names are public, and are stored in `Denoiser.source` (at most 20 characters, for PET) and in
the `filters` of renderings and comparisons.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from inference.errors import InputError
from inference.modalities import Modality

if TYPE_CHECKING:
    from inference.denoising.base import ImageDenoiser, PetDenoiser, RenderDenoiser
    from inference.denoising.engines import Engine

DEFAULT_ENGINE = "onnxruntime"
DEFAULT_GAUSSIAN_FWHM_MM = 6.0
NONE, GAUSSIAN = "none", "gaussian"
BUNDLED_PET_MODEL, BUNDLED_RENDER_MODEL = "pet-vhc", "readroom-render"
BUNDLED_FAST_MODEL, BUNDLED_PICTURE_MODEL = "readroom-fast", "readroom-picture"


@dataclass(frozen=True)
class DenoiserSpec:
    label: str
    factory: str | None = None
    """The module:Class that takes `options`, or None for the bundled ONNX model of that name."""
    options: Mapping[str, Any] = field(default_factory=dict)
    extra: tuple[str, str] | None = None
    """The name of the package extra that it needs, and a module which that extra installs."""
    description: str = ""
    """A sentence for the page of PET denoisers. `{name}` stands for that option's value."""
    details: Mapping[str, str] = field(default_factory=dict)
    """The terms and texts of a PET denoiser's own page, formatted like `description`."""

    @property
    def is_installed(self) -> bool:
        return self.extra is None or find_spec(self.extra[1]) is not None


_OIDN, _OIDN_EXTRA = "inference.denoising.oidn", ("oidn", "mitsuba_oidn")

DENOISERS: dict[Modality, dict[str, DenoiserSpec]] = {
    Modality.PET: {
        BUNDLED_PET_MODEL: DenoiserSpec("VHC"),
        GAUSSIAN: DenoiserSpec(
            "Gaussian",
            "inference.denoising.gaussian:PetGaussianDenoiser",
            options={"fwhm_mm": DEFAULT_GAUSSIAN_FWHM_MM},
            description="{fwhm_mm} mm wide: the baseline that clinics use today.",
            details={"Full width at half maximum": "{fwhm_mm} mm along each axis"},
        ),
        "non_local_means": DenoiserSpec(
            "Non-local means",
            "inference.denoising.non_local_means:NonLocalMeansDenoiser",
            description="It averages voxels whose surroundings look alike, so it blurs edges less "
            "than a Gaussian.",
            details={
                "Patches": "3 × 3 × 3 samples about 4 mm apart, compared within 5 × 5 × 5",
                "Strength": "Set for each scan from its own noise, and stored with the image",
            },
        ),
    },
    Modality.RENDER: {
        NONE: DenoiserSpec("None", "inference.denoising.identity:IdentityDenoiser"),
        GAUSSIAN: DenoiserSpec("Gaussian", "inference.denoising.gaussian:RenderGaussianDenoiser"),
        "oidn": DenoiserSpec("OIDN", f"{_OIDN}:OidnDenoiser", extra=_OIDN_EXTRA),
        "oidn-guided": DenoiserSpec(
            "OIDN guided", f"{_OIDN}:GuidedOidnDenoiser", extra=_OIDN_EXTRA
        ),
        BUNDLED_RENDER_MODEL: DenoiserSpec("Readroom"),
        BUNDLED_FAST_MODEL: DenoiserSpec("Readroom fast"),
        BUNDLED_PICTURE_MODEL: DenoiserSpec("Readroom picture"),
    },
}
DEFAULT_DENOISERS = {Modality.PET: BUNDLED_PET_MODEL, Modality.RENDER: BUNDLED_RENDER_MODEL}
MODEL_FACTORIES = {
    Modality.PET: "inference.denoising.pet:PetModelDenoiser",
    Modality.RENDER: "inference.denoising.render:RenderModelDenoiser",
}
"""The classes that run an ONNX model, bundled or not. Each is called with an `Engine`."""


def list_denoisers(modality: Modality) -> dict[str, DenoiserSpec]:
    """Return the installed denoisers of `modality`, by name."""
    return {name: spec for name, spec in DENOISERS[modality].items() if spec.is_installed}


def list_filters(modality: Modality) -> dict[str, DenoiserSpec]:
    """Return the installed denoisers of `modality` that have no ONNX file, by name."""
    return {name: spec for name, spec in list_denoisers(modality).items() if spec.factory}


def list_models(modality: Modality) -> dict[str, DenoiserSpec]:
    """Return the bundled ONNX models of `modality`, by name."""
    return {name: spec for name, spec in DENOISERS[modality].items() if not spec.factory}


def open_pet_denoiser(
    name_or_path: str | Path, engine_name: str = DEFAULT_ENGINE, **options: Any
) -> "PetDenoiser":
    """Return the PET denoiser of a registered name, of "default" or of an ONNX file's path.

    `engine_name` applies to models. `options` apply to filters, and override the registered ones.
    """
    return _open_denoiser(Modality.PET, name_or_path, engine_name, options)


def open_render_denoiser(
    name_or_path: str | Path, engine_name: str = DEFAULT_ENGINE
) -> "RenderDenoiser":
    """Return the render denoiser of a registered name, of "default" or of an ONNX file's path."""
    return _open_denoiser(Modality.RENDER, name_or_path, engine_name, {})


def create_model_denoiser(modality: Modality, engine: "Engine") -> "ImageDenoiser[Any, Any]":
    """Return a denoiser of `modality` that runs the model in `engine`."""
    return resolve_name(MODEL_FACTORIES[modality])(engine)


def _open_denoiser(
    modality: Modality, name_or_path: str | Path, engine_name: str, options: Mapping[str, Any]
) -> Any:
    name = str(name_or_path).lower()
    name = DEFAULT_DENOISERS[modality] if name == "default" else name
    spec = DENOISERS[modality].get(name)
    if spec and spec.extra and not spec.is_installed:
        raise InputError(
            f"The denoiser {name!r} is not installed. "
            f"Install it with: pip install 'readroom[{spec.extra[0]}]'"
        )
    if spec and spec.factory:
        return resolve_name(spec.factory)(**{**spec.options, **options})

    from inference.denoising.engines import EngineName, open_engine
    from inference.denoising.model import load_model

    engine = open_engine(load_model(name if spec else name_or_path), EngineName(engine_name))
    return create_model_denoiser(modality, engine)
