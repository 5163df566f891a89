"""Measures the held-out scans of a cross-validation, and reports the results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from inference.denoising.pet import apply_gaussian_filter
from inference.metrics.names import COLUMNS
from inference.metrics.scan import measure_scan
from inference.volumes.volume import Volume
from studies.reports.document import Section
from studies.reports.pet.metric_analyses import analyse_metrics
from studies.reports.pet.slices import Plane, SliceComparison, find_point_of_interest
from training.pet.pairs import AnnotatedScan

STANDARD, GAUSSIAN, DENOISED, HIGH_COUNT = "Standard", "Gaussian", "Denoised", "High count"


@dataclass
class ValidationReport:
    """Rows of measurements, and the slices of the first scan that has a lesion."""

    rows: list[Sequence[Any]] = field(default_factory=list)
    example: SliceComparison | None = None
    _shows_lesion: bool = False

    def add_scan(
        self,
        scan: AnnotatedScan,
        level: str,
        noisy: Volume,
        denoised: Volume,
        target: Volume | None,
    ) -> None:
        """Add the metrics of `scan` at the count `level`, for each arm and a Gaussian baseline."""
        arms = {STANDARD: noisy, GAUSSIAN: apply_gaussian_filter(noisy), DENOISED: denoised}
        if target:
            arms = {HIGH_COUNT: target} | arms
        case = f"{scan.name}, {level}" if level else scan.name
        self.rows += ([scan.subject, case, *row] for row in _measure_arms(scan, arms, target))
        labels = scan.lesion_labels_zyx
        has_lesion = labels is not None and bool(labels.any())
        if not self.example or (has_lesion and not self._shows_lesion):
            point = find_point_of_interest(target or noisy, None if labels is None else labels > 0)
            self.example = SliceComparison.from_volumes(case, arms, point, Plane.CORONAL)
            self._shows_lesion = has_lesion

    def build_sections(self, title: str) -> list[Section]:
        """Return the metric sections and the example slices, each prefixed with `title`."""
        if not self.rows:
            return []
        frame = pd.DataFrame(self.rows, columns=COLUMNS)
        sections = analyse_metrics(frame, HIGH_COUNT).build_sections()
        if self.example:
            sections.append(self.example.build_section())
        for section in sections:
            section.title = f"{title}: {section.title}"
        return sections


def _measure_arms(
    scan: AnnotatedScan, arms: Mapping[str, Volume], target: Volume | None
) -> Iterator[list[Any]]:
    labels = scan.lesion_labels_zyx
    numbers = [] if labels is None else np.unique(labels[labels > 0]).tolist()
    for arm, volume in arms.items():
        for value in measure_scan(
            volume,
            reference=None if volume is target else target,
            liver_zyx=scan.liver_zyx,
            lesions=((f"Lesion {number}", labels == number) for number in numbers),
        ):
            yield [arm, value.region, value.metric_key, value.value]
