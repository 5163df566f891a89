"""Reduces the measurements of a case with several liver regions to one row per measure.

A case now takes one liver region, but those stored before that limit keep all of theirs.
"""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from inference.metrics.names import LIVER
from inference.metrics.registry import MetricScope, list_metrics

Row = tuple[Any, ...]


def average_liver_rows(rows: Iterable[Row]) -> list[Row]:
    """Return `rows` in order, with the mean in place of each group of repeated liver measures.

    Each row ends in (region name, measure, value). What precedes these identifies the stimulus.
    """
    liver_keys = {metric.key for metric in list_metrics(MetricScope.LIVER)}
    groups: dict[object, list[Row]] = {}
    for index, row in enumerate(rows):
        *stimulus, _, measure, _ = row
        key = (*stimulus, measure) if measure in liver_keys else index
        groups.setdefault(key, []).append(row)
    return [
        first
        if not others
        else (*first[:-3], LIVER, first[-2], fmean(row[-1] for row in (first, *others)))
        for first, *others in groups.values()
    ]
