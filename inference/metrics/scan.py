"""Computes the registered metrics of one volume, as tidy rows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inference.metrics.names import BODY, LIVER
from inference.metrics.registry import MetricScope, compute_metrics
from inference.metrics.similarity import ImagePair
from inference.metrics.uptake import RegionSample
from inference.modalities import Modality
from inference.volumes.volume import Volume


class RegionMetricValue(NamedTuple):
    region: str
    metric_key: str
    value: float


def measure_scan(
    volume: Volume,
    *,
    reference: Volume | None = None,
    liver_zyx: NDArray[np.bool_] | None = None,
    lesions: Iterable[tuple[str, NDArray[np.bool_]]] = (),
    modality: Modality = Modality.PET,
) -> Iterator[RegionMetricValue]:
    """Yield the default metrics of `modality` against `reference` and in each given region.

    An undefined value, such as the PSNR of equal volumes, is omitted.
    """

    def measure_sample(
        region: str, sample: object, scope: MetricScope
    ) -> Iterator[RegionMetricValue]:
        for metric, value in compute_metrics(sample, scope, modality).items():
            if value is not None:
                yield RegionMetricValue(region, metric.key, value)

    if reference:
        yield from measure_sample(
            BODY, ImagePair.from_volumes(volume, reference), MetricScope.VOLUME
        )
    if liver_zyx is not None:
        yield from measure_sample(LIVER, RegionSample(volume, liver_zyx), MetricScope.LIVER)
    for name, mask_zyx in lesions:
        yield from measure_sample(name, RegionSample(volume, mask_zyx), MetricScope.LESION)
