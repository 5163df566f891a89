"""Each function draws one plot on its `figure`, so Matplotlib is imported only to render."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from studies.reports.canvas import GUIDE_STYLE, get_colour, truncate_label
from studies.reports.formatting import format_interval, format_number
from studies.statistics.base import Estimate
from studies.statistics.claims import Claim
from studies.statistics.detection import FigureOfMerit
from studies.statistics.measurements import MeasurementAnalysis, MeasurementComparison
from studies.statistics.planning import SampleSizePlan
from studies.statistics.scores import ScoreAnalysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_BARS = 200
MAX_VECTOR_POINTS = 500


def draw_likert_plot(analysis: ScoreAnalysis, labels: Mapping[float, str], figure: Figure) -> None:
    """Draw stacked bars of the scores: one group for all readers, then one for each reader."""
    from matplotlib import colormaps
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    groups: dict[str | None, dict[str, np.ndarray]] = {None: {}}
    for summary in analysis.summaries:
        counts = np.array(summary.counts)
        groups[None][summary.arm] = groups[None].get(summary.arm, 0) + counts
        if analysis.n_readers > 1 and len(analysis.summaries) <= MAX_BARS:
            groups.setdefault(summary.reader, {})[summary.arm] = counts
    rows = [(reader, arm, n) for reader, arms in groups.items() for arm, n in arms.items()]
    y = np.arange(len(rows)) + 0.6 * np.array([list(groups).index(row[0]) for row in rows])
    shares = np.array([100 * counts / counts.sum() for *_, counts in rows])
    figure.set_figheight(1.1 + 0.22 * (y[-1] + 1))
    axes, categories = figure.subplots(), analysis.categories or []
    shades = colormaps["RdBu"](np.linspace(0.12, 0.88, len(categories)))
    shades[:, :3] *= 0.93  # so that the middle of the scale shows on white
    ends = shares.cumsum(axis=1)
    bars = []
    for start, end, shade in zip((ends - shares).T, ends.T, shades, strict=True):
        corners = [[start, y - 0.42], [end, y - 0.42], [end, y + 0.42], [start, y + 0.42]]
        style = {"facecolor": shade, "edgecolor": "white", "linewidth": 0.5}
        path = Path.make_compound_path_from_polys(np.transpose(corners, (2, 0, 1)))
        bars.append(axes.add_artist(PathPatch(path, **style)))
    axes.set_yticks([])  # plain text, since hundreds of ticks take Matplotlib seconds
    for position, (reader, arm, _) in zip(y, rows, strict=True):
        axes.text(
            -1,
            position,
            f"{truncate_label(reader or 'All readers', 20)} · {truncate_label(arm)}",
            ha="right",
            va="center",
        )
    axes.set(xlim=(0, 100), ylim=(y[-1] + 0.7, -0.7), xlabel="Share of scores (%)")
    keys = [
        f"{value:g} {truncate_label(labels.get(value, ''), 44)}".strip() for value in categories
    ]
    columns = len(keys) if sum(len(key) + 7 for key in keys) < 110 else 2
    figure.set_figheight(figure.get_figheight() + 0.2 * ((len(keys) - 1) // columns))
    figure.legend(bars, keys, loc="outside upper center", ncols=columns, handlelength=1)


def draw_forest_plot(rows: Mapping[str, Estimate], null: float, label: str, figure: Figure) -> None:
    """Draw each estimate with its interval and, for a claim, a dot for each reader's figure."""
    figure.set_figheight(0.9 + 0.42 * len(rows))
    axes = figure.subplots()
    axes.axvline(null, **GUIDE_STYLE)
    for y, row in enumerate(rows.values()):
        if isinstance(row, Claim):
            reader_values = list(row.by_reader.values())
            below = y + 0.2 + np.linspace(0, 0.14, len(reader_values))
            axes.plot(reader_values, below, "o", color="#7b8794", markersize=3, alpha=0.7)
        if row.ci:
            axes.plot(row.ci, [y, y], color=get_colour(0), linewidth=2)
        axes.plot(row.estimate, y, "D", color=get_colour(0))
    axes.set_yticks(range(len(rows)), [truncate_label(name, 50) for name in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.5), xlabel=label)


def draw_identity_and_bland_altman(
    comparison: MeasurementComparison, measure: str, figure: Figure
) -> None:
    """Draw the identity plot with its linear fit, and the Bland-Altman plot beside it."""
    x, y = np.array(comparison.reference_values), np.array(comparison.arm_values)
    arm, reference = truncate_label(comparison.arm, 24), truncate_label(comparison.reference, 24)
    dense = len(x) > MAX_VECTOR_POINTS
    size = max(14 * min(MAX_VECTOR_POINTS / len(x), 1), 3)
    dots = {"s": size, "color": get_colour(0), "alpha": 0.65, "linewidths": 0, "rasterized": dense}
    scatter, differences = figure.subplots(1, 2, width_ratios=(1, 1.35))
    ends = np.array([min(x.min(), y.min()), max(x.max(), y.max())])
    scatter.plot(ends, ends, **GUIDE_STYLE, label="Identity")
    scatter.scatter(x, y, **dots)
    if fit := comparison.linear_fit:
        line = f"y = {fit.slope:.3f} x {'−' if fit.intercept < 0 else '+'} {abs(fit.intercept):.3g}"
        along = np.array([x.min(), x.max()])
        label = f"{line}\nR² = {fit.r2:.3f}"
        scatter.plot(
            along, fit.intercept + fit.slope * along, color=get_colour(1), lw=1, label=label
        )
    scatter.set(xlabel=reference, ylabel=arm, title=truncate_label(measure))
    scatter.legend(loc="upper left" if dense else "best")
    differences.axhline(0, **GUIDE_STYLE)
    differences.scatter((x + y) / 2, y - x, **dots)
    if limits := comparison.bland_altman:
        for level, interval in ((limits.lower, limits.lower_ci), (limits.upper, limits.upper_ci)):
            differences.axhline(level, color=get_colour(1), linewidth=1, linestyle=":")
            differences.axhspan(*interval, color=get_colour(1), alpha=0.08, linewidth=0)
        differences.axhline(limits.bias, color=get_colour(1), linewidth=1)
        differences.set_title(
            f"Bias {format_number(limits.bias, None)}, "
            f"limits {format_interval((limits.lower, limits.upper), None)}"
        )
    differences.set(xlabel="Mean of the two", ylabel=f"{arm} − {reference}")


def draw_box_plots(analyses: Sequence[MeasurementAnalysis], figure: Figure) -> None:
    """Draw a panel for each measure, with quartiles and whiskers to the extremes."""
    columns = min(len(analyses), 2)
    rows, arms = -(-len(analyses) // columns), max(len(entry.summaries) for entry in analyses)
    figure.set_figheight(rows * (0.75 + 0.32 * arms))
    names = list(dict.fromkeys(arm for entry in analyses for arm in entry.arms))
    for index, analysis in enumerate(analyses, start=1):
        axes = figure.add_subplot(rows, columns, index)
        keys = ("whislo", "q1", "med", "q3", "whishi")
        artists = axes.bxp(
            [
                dict(zip(keys, entry.quartiles, strict=True), label=truncate_label(entry.arm, 24))
                for entry in analysis.summaries
            ],
            orientation="horizontal",
            widths=0.6,
            showfliers=False,
            patch_artist=True,
            medianprops={"color": "black"},
        )
        for box, entry in zip(artists["boxes"], analysis.summaries, strict=True):
            box.set_facecolor((get_colour(names.index(entry.arm)), 0.5))
        axes.invert_yaxis()
        axes.locator_params(axis="x", nbins=4)
        axes.set_xlabel(truncate_label(analysis.measure or "Value"))


def draw_operating_curves(merit: FigureOfMerit, figure: Figure) -> None:
    """Draw each arm's mean ROC or AFROC curve, with its area in the legend."""
    figure.set_figheight(4.4)
    axes = figure.subplots()
    lines = [
        axes.plot(curve.x, curve.y, color=get_colour(index))[0]
        for index, curve in enumerate(merit.curves.values())
    ]
    axis_labels = {"wAFROC": "Weighted share of lesions found", "AFROC": "Share of lesions found"}
    if merit.name not in axis_labels:
        axes.plot([0, 1], [0, 1], **GUIDE_STYLE)
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal", xlabel="False-positive fraction")
    axes.set_ylabel(axis_labels.get(merit.name, "Sensitivity"))
    names = [
        f"{truncate_label(arm, 28)} ({area.estimate:.3f})" for arm, area in merit.areas.items()
    ]
    axes.set_anchor("W")
    figure.legend(lines, names, loc="outside right center", title="Area")


def draw_power_curves(plan: SampleSizePlan, figure: Figure) -> None:
    """Draw power against the number of cases, with one curve for each number of readers."""
    figure.set_figheight(3.8)
    axes = figure.subplots()
    axes.axhline(100 * plan.target_power, **GUIDE_STYLE)
    for index, curve in enumerate(plan.curves):
        axes.plot(
            plan.cases, 100 * np.array(curve.powers), color=get_colour(index), label=curve.readers
        )
        if curve.cases_needed and curve.power_at_cases_needed:
            axes.plot(
                curve.cases_needed, 100 * curve.power_at_cases_needed, "o", color=get_colour(index)
            )
    axes.set(xscale="log", xlabel="Cases", ylabel="Power (%)", ylim=(0, 102))
    ticks = [10, 20, 50, 100, 200, 500, 1000, 2000]
    axes.set_xticks(ticks, map(str, ticks))
    figure.legend(loc="outside right center", title="Readers", reverse=True)
