"""Measurements such as SUVs and image metrics: each arm against the reference, by subject."""

from typing import Literal

import numpy as np
import pandas as pd

from studies.statistics import paired
from studies.statistics.base import (
    AnalysisOptions,
    Estimate,
    ResultModel,
    adjust_holm,
    format_count,
    try_compute,
)
from studies.statistics.correlation import Ccc, LinearFit, compute_ccc, fit_line
from studies.statistics.grid import get_arms, sort_reference_first


class ArmSummary(ResultModel):
    arm: str
    n: int
    mean: float
    sd: float | None
    quartiles: list[float]
    """The minimum, the three quartiles and the maximum."""


class MeasurementComparison(ResultModel):
    """`arm` minus, or over, `reference`. Each subject counts once in the t-test and in TOST."""

    arm: str
    reference: str
    n_pairs: int
    n_subjects: int
    n_unpaired: int
    paired_t: paired.PairedT | None = None
    p_holm: float | None = None
    """The t-test's p, adjusted over the arms."""
    equivalence: paired.Equivalence | None = None
    bland_altman: paired.BlandAltman | None = None
    bland_altman_simplyagree: paired.BlandAltman | None = None
    """For checking against that R package, where some subjects have several pairs."""
    bland_altman_log: paired.BlandAltman | None = None
    """On natural logarithms of the ratios."""
    cluster_robust_log_ratio: Estimate | None = None
    """Each pair counts once; only where some subjects have several."""
    linear_fit: LinearFit | None = None
    lin_ccc: Ccc | None = None
    reference_values: list[float]
    arm_values: list[float]
    notes: list[str] = []


class MeasurementAnalysis(ResultModel):
    kind: Literal["measurements"] = "measurements"
    measure: str = ""
    arms: list[str]
    """The reference comes first."""
    n_missing: int
    """Rows without a finite value."""
    summaries: list[ArmSummary]
    comparisons: list[MeasurementComparison]
    notes: list[str]


def analyse_measurements(
    frame: pd.DataFrame, options: AnalysisOptions, measure: str = "", *, ratios: bool = True
) -> MeasurementAnalysis:
    """Compare each arm's values of `measure` with those of the reference arm.

    `frame` has `case, arm, value`, and optionally `lesion` and `subject`. Set `ratios` to False
    where a ratio has no meaning, as for decibels.
    """
    arms = sort_reference_first(get_arms(frame), options.reference)
    known = frame[np.isfinite(frame["value"].to_numpy(dtype=float))]
    keys = [key for key in ("subject", "case", "lesion") if key in frame]
    table = known.pivot(index=keys, columns="arm", values="value").reindex(columns=arms)
    comparisons = [_compare_arms(table[[arms[0], arm]], options, ratios) for arm in arms[1:]]
    p_values = adjust_holm([entry.paired_t.p if entry.paired_t else None for entry in comparisons])
    for comparison, p in zip(comparisons, p_values, strict=True):
        comparison.p_holm = p
    return MeasurementAnalysis(
        measure=measure,
        arms=arms,
        n_missing=len(frame) - len(known),
        summaries=[_summarise_arm(arm, table[arm].dropna()) for arm in arms if table[arm].count()],
        comparisons=comparisons,
        notes=[] if comparisons else ["No comparison: there is only one arm."],
    )


def _summarise_arm(arm: str, values: pd.Series) -> ArmSummary:
    return ArmSummary(
        arm=arm,
        n=len(values),
        mean=values.mean(),
        sd=values.std() if len(values) > 1 else None,
        quartiles=values.quantile([0, 0.25, 0.5, 0.75, 1]).tolist(),
    )


def _compare_arms(
    table: pd.DataFrame, options: AnalysisOptions, ratios: bool
) -> MeasurementComparison:
    pairs = table.dropna()
    x, y = pairs.to_numpy(dtype=float).T
    subjects, names = pd.factorize(pairs.index.get_level_values(0))
    result = MeasurementComparison(
        arm=table.columns[1],
        reference=table.columns[0],
        n_pairs=len(x),
        n_subjects=len(names),
        n_unpaired=int(table.count().sum()) - 2 * len(x),
        reference_values=x.tolist(),
        arm_values=y.tolist(),
    )
    notes = result.notes
    if not len(x):
        notes.append("No comparison: nothing was measured in both arms.")
        return result
    means = paired.compute_subject_means(y - x, subjects)
    result.paired_t = try_compute(notes, "t-test or limits", lambda: paired.compute_paired_t(means))
    if result.paired_t:
        result.bland_altman = paired.compute_bland_altman(y - x, subjects)
        if result.bland_altman.nested:
            result.bland_altman_simplyagree = paired.compute_bland_altman(
                y - x, subjects, simplyagree=True
            )
    result.linear_fit = try_compute(notes, "fit or concordance", lambda: fit_line(x, y, subjects))
    if result.linear_fit:
        result.lin_ccc = compute_ccc(x, y, subjects)
        if not result.linear_fit.pearson_ci:
            notes.append("No interval for r: the fit is perfect, or there are too few subjects.")
    if ratios and (not_positive := int((np.minimum(x, y) <= 0).sum())):
        notes.append(
            f"No equivalence test: {format_count(not_positive, 'pair')} had a value of zero or "
            "less, which has no log ratio."
        )
    elif ratios:
        _compare_ratios(np.log(y) - np.log(x), subjects, options.margin, result)
    return result


def _compare_ratios(
    logs: np.ndarray, subjects: np.ndarray, margin: float, result: MeasurementComparison
) -> None:
    means, bounds = paired.compute_subject_means(logs, subjects), (1 / margin, margin)
    result.equivalence = try_compute(
        result.notes, "equivalence test", lambda: paired.compute_tost(means, bounds)
    )
    if result.equivalence:
        result.bland_altman_log = paired.compute_bland_altman(logs, subjects)
        if len(means) < len(logs):
            result.cluster_robust_log_ratio = paired.compute_cluster_robust_mean(logs, subjects)
