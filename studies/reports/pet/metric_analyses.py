"""Compares the arms on each registered metric, from a tidy table of volume measurements."""

import pandas as pd
from pydantic import BaseModel

from inference.metrics.registry import Direction, MetricScope, list_metrics
from studies.reports.document import Section
from studies.reports.measurements import build_measurements_section, build_metrics_section
from studies.reports.pet.cohort import DatasetCohort
from studies.statistics.base import AnalysisOptions
from studies.statistics.measurements import MeasurementAnalysis, analyse_measurements


class MetricAnalyses(BaseModel):
    reference_arm: str
    """The arm that the metrics in `similarity` were computed against."""
    similarity: list[MeasurementAnalysis]
    uptake: list[MeasurementAnalysis]
    subjects: DatasetCohort | None = None

    def build_sections(self) -> list[Section]:
        """Return the similarity section, one section per regional metric, and the cohort."""
        sections = [build_measurements_section(analysis) for analysis in self.uptake]
        if self.similarity:
            title = f"Similarity to {self.reference_arm}, inside the body"
            sections.insert(0, build_metrics_section(title, self.similarity))
        if sections and self.subjects and self.subjects.measures:
            sections.append(self.subjects.build_section())
        return sections


def analyse_metrics(
    frame: pd.DataFrame, reference_arm: str, against: str | None = None, margin: float = 1.05
) -> MetricAnalyses:
    """Return the analysis of each metric in `frame`, whose columns are `metrics.names.COLUMNS`.

    The other arms are compared with the arm `against`. `margin` is the equivalence ratio.
    """

    def analyse_scopes(*scopes: MetricScope) -> list[MeasurementAnalysis]:
        analyses = []
        for metric in dict.fromkeys(metric for scope in scopes for metric in list_metrics(scope)):
            rows = frame[frame["measure"] == metric.key]
            if len(rows):
                rows = rows.assign(value=metric.display_factor * rows["value"])
                baseline_arm = against if against in set(rows["arm"]) else None
                options = AnalysisOptions(reference=baseline_arm, margin=margin)
                ratios = metric.direction == Direction.UNCHANGED
                analyses.append(analyse_measurements(rows, options, metric.label, ratios=ratios))
        return analyses

    return MetricAnalyses(
        reference_arm=reference_arm,
        similarity=analyse_scopes(MetricScope.VOLUME),
        uptake=analyse_scopes(MetricScope.LIVER, MetricScope.LESION),
    )
