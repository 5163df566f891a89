"""The metrics by key. Listing them imports no SciPy, scikit-image or FLIP.

An entry of `METRICS` is all that the pages, the API, the exports, the reports and the commands
know about a metric.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from pkgutil import resolve_name

from inference.modalities import Modality


class MetricScope(Enum):
    """What a metric is computed on, which determines the argument of its function."""

    VOLUME = auto()
    """A `similarity.ImagePair` of a volume and its reference, masked to the body."""
    STILL = auto()
    """A `similarity.ImagePair` of an sRGB image and its reference."""
    CLIP = auto()
    """A `sequences.ClipPair` of sRGB frames and their references."""
    LIVER = auto()
    """An `uptake.RegionSample` of a liver region."""
    LESION = auto()
    """An `uptake.RegionSample` of a lesion region."""


class Direction(StrEnum):
    """Which values of a metric are better."""

    HIGHER = "higher"
    LOWER = "lower"
    UNCHANGED = "unchanged"
    """Denoising should preserve the value, so the arms are also tested for equivalence."""


@dataclass(frozen=True, kw_only=True)
class MetricDefinition:
    key: str
    """Stored with each measurement, and exported in the `measure` column. Never change one."""
    label: str
    """The heading in a report, including the unit of the displayed value."""
    function: str
    """The import path of a function of the scope's sample. It returns None for undefined."""
    scopes: tuple[MetricScope, ...]
    direction: Direction
    precision: int
    """The decimal places of the displayed value, in a table that aligns its numbers."""
    modalities: tuple[Modality, ...] = tuple(Modality)
    """The modalities whose datasets and studies are measured with it."""
    unit: str = ""
    """The unit of the stored value. It is part of `key_with_unit` and `field_name`."""
    display_factor: float = 1
    """A report shows the stored value times this, such as 100 for a percentage."""

    @property
    def key_with_unit(self) -> str:
        """The key of a still's stored value, such as "PSNR (dB)"."""
        return f"{self.key} ({self.unit})" if self.unit else self.key

    @property
    def field_name(self) -> str:
        """The name in a command's JSON and in a render comparison, such as "psnr_db"."""
        return "_".join(f"{self.key} {self.unit}".lower().split())

    @property
    def rates_image_quality(self) -> bool:
        """Whether it is one figure of merit for a whole image, to be correlated with ratings."""
        return self.direction != Direction.UNCHANGED and MetricScope.LESION not in self.scopes


NRMSE = MetricDefinition(
    key="NRMSE",
    label="NRMSE (%)",
    function="inference.metrics.similarity:compute_nrmse",
    scopes=(MetricScope.VOLUME, MetricScope.STILL),
    direction=Direction.LOWER,
    precision=2,
    modalities=(Modality.PET, Modality.CT, Modality.MR),
    display_factor=100,
)
PSNR = MetricDefinition(
    key="PSNR",
    label="PSNR (dB)",
    function="inference.metrics.similarity:compute_psnr",
    scopes=(MetricScope.VOLUME, MetricScope.STILL),
    direction=Direction.HIGHER,
    precision=2,
    unit="dB",
)
SSIM = MetricDefinition(
    key="SSIM",
    label="SSIM",
    function="inference.metrics.similarity:compute_ssim",
    scopes=(MetricScope.VOLUME, MetricScope.STILL),
    direction=Direction.HIGHER,
    precision=4,
)
FLIP = MetricDefinition(
    key="FLIP",
    label="LDR-FLIP",
    function="inference.metrics.similarity:compute_flip",
    scopes=(MetricScope.STILL,),
    direction=Direction.LOWER,
    precision=4,
    modalities=(Modality.RENDER,),
)
TPSNR = MetricDefinition(
    key="tPSNR",
    label="tPSNR (dB)",
    function="inference.metrics.sequences:compute_overall_temporal_psnr",
    scopes=(MetricScope.CLIP,),
    direction=Direction.HIGHER,
    precision=2,
    modalities=(Modality.RENDER,),
    unit="dB",
)
NSTD = MetricDefinition(
    key="NSTD",
    label="Liver NSTD",
    function="inference.metrics.uptake:compute_region_nstd",
    scopes=(MetricScope.LIVER,),
    direction=Direction.LOWER,
    precision=3,
    modalities=(Modality.PET,),
)


def _define_suv_metric(
    key: str, label: str, function_name: str, scope: MetricScope
) -> MetricDefinition:
    return MetricDefinition(
        key=key,
        label=label,
        function=f"inference.metrics.uptake:{function_name}",
        scopes=(scope,),
        direction=Direction.UNCHANGED,
        precision=2,
        modalities=(Modality.PET,),
    )


METRICS = [
    NRMSE,
    PSNR,
    SSIM,
    FLIP,
    TPSNR,
    NSTD,
    _define_suv_metric("Liver SUVmean", "Liver SUVmean", "compute_liver_mean", MetricScope.LIVER),
    _define_suv_metric("SUVmean", "Lesion SUVmean", "compute_suv_mean", MetricScope.LESION),
    _define_suv_metric("SUVmax", "Lesion SUVmax", "compute_suv_max", MetricScope.LESION),
    _define_suv_metric("SUVpeak", "Lesion SUVpeak", "compute_suv_peak", MetricScope.LESION),
]
"""In display order."""


def list_metrics(scope: MetricScope, modality: Modality | None = None) -> list[MetricDefinition]:
    """Return the metrics of `scope`: the defaults of `modality`, or all of them if it is None."""
    return [
        metric
        for metric in METRICS
        if scope in metric.scopes and (modality is None or modality in metric.modalities)
    ]


def compute_metrics(
    sample: object, scope: MetricScope, modality: Modality | None = None
) -> dict[MetricDefinition, float | None]:
    """Return the value on `sample` of each metric that `list_metrics` returns."""
    metrics = list_metrics(scope, modality)
    return {metric: resolve_name(metric.function)(sample) for metric in metrics}


def get_metric_keys_by_column() -> dict[str, str]:
    """Return the key of each full-reference metric by its column name in a table of scores.

    The metrics for which higher is better come first.
    """
    metrics = dict.fromkeys(list_metrics(MetricScope.VOLUME) + list_metrics(MetricScope.STILL))
    ordered = sorted(metrics, key=lambda metric: metric.direction != Direction.HIGHER)
    return {"_".join(metric.key.lower().split()): metric.key for metric in ordered}


def describe_directions(metrics: Sequence[MetricDefinition]) -> str:
    """Return a sentence that says which values of `metrics` are better, or "" if none are."""
    clauses: list[str] = []
    for direction in (Direction.HIGHER, Direction.LOWER):
        if keys := [metric.key for metric in metrics if metric.direction == direction]:
            verb = "" if clauses else f" {'is' if len(keys) == 1 else 'are'} better"
            clauses.append(f"{direction} {' and '.join(keys)}{verb}")
    sentence = ", and ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}." if sentence else ""
