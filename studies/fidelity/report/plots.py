"""The plots of a fidelity report. An arm has the same colour in each."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inference.lesions.results import FreeResponsePoint, LesionOutcome, ScanResult, WorstCase
from inference.lesions.texture import FREQUENCY_STEP_PER_MM
from inference.lesions.worst_cases import compute_window
from inference.modalities import SUV_SCALE
from inference.volumes.orientation import to_lps
from inference.volumes.volume import Volume
from studies.reports.canvas import GUIDE_STYLE, WIDTH_IN, get_colour, truncate_label
from studies.reports.document import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_by_diameter(
    outcomes: Sequence[LesionOutcome], field_name: str, label: str, factor: float, figure: "Figure"
) -> None:
    """Draw `factor` times the estimate `field_name` by diameter, in a panel for each contrast."""
    contrasts = sorted({outcome.contrast for outcome in outcomes})
    arms, lines = list(dict.fromkeys(outcome.arm for outcome in outcomes)), {}
    figure.set_figheight(3)
    panels = figure.subplots(1, len(contrasts), sharey=factor != 1, squeeze=False)[0]
    for axes, contrast in zip(panels, contrasts, strict=True):
        axes.axhline(0, **GUIDE_STYLE)
        for index, arm in enumerate(arms):
            points = [
                (outcome.diameter_mm, value)
                for outcome in outcomes
                if (outcome.arm, outcome.contrast) == (arm, contrast)
                and (value := getattr(outcome, field_name))
            ]
            x = np.array([diameter for diameter, _ in points]) + 0.2 * (index - 1)  # side by side
            y = factor * np.array(
                [(v.estimate, *(v.ci or [v.estimate] * 2)) for _, v in points]
            ).reshape(-1, 3)
            (lines[arm],) = axes.plot(x, y[:, 0], "o-", color=get_colour(index), ms=4, linewidth=1)
            axes.vlines(x, y[:, 1], y[:, 2], color=get_colour(index), linewidth=1)
        axes.set_xticks(sorted({outcome.diameter_mm for outcome in outcomes}))
        axes.set(title=f"Contrast {contrast:g}:1", xlabel="Diameter (mm)")
    panels[0].set_ylabel(label)
    figure.legend(lines.values(), map(truncate_label, lines), loc="outside upper center", ncols=3)


def draw_free_response(
    points: Sequence[FreeResponsePoint], arms: Sequence[str], figure: "Figure"
) -> None:
    """Draw each arm's sensitivity against the number of false marks per scan."""
    axes, rates = figure.subplots(), [point.false_marks_per_scan for point in points]
    for index, arm in enumerate(arms):
        percents = [100 * point.sensitivity[arm] for point in points]
        axes.plot(rates, percents, "o-", color=get_colour(index), markersize=4, linewidth=1)
    axes.set(xscale="log", xlabel="False marks per scan", ylabel="Lesions found (%)", ylim=(0, 102))
    axes.set_xticks(rates, map(str, rates))
    axes.minorticks_off()
    figure.legend(axes.lines, map(truncate_label, arms), loc="outside upper center", ncols=3)


def draw_power_spectra(scans: Sequence[ScanResult], arms: Sequence[str], figure: "Figure") -> None:
    """Draw each arm's mean spectrum over `scans`, at the frequencies that all of them have."""
    axes = figure.subplots()
    for index, arm in enumerate(arms):
        spectra = [scan.texture[arm].power_spectrum_mm3 for scan in scans]
        power = [np.mean(values) for values in zip(*spectra, strict=False)]
        frequencies = FREQUENCY_STEP_PER_MM * np.arange(1, len(power) + 1)
        axes.plot(frequencies, power, "o-", color=get_colour(index), markersize=4, linewidth=1)
    axes.set(xlabel="Spatial frequency (cycles per mm)", ylabel="Relative noise power (mm³)")
    if any(np.any(line.get_ydata()) for line in axes.lines):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")  # the default labels need mathtext, which is off
        axes.yaxis.set_minor_formatter("")
    figure.legend(axes.lines, map(truncate_label, arms), loc="outside upper center", ncols=3)


def plot_worst_case(worst_case: WorstCase, crops: Mapping[str, Volume]) -> Plot:
    """Return an axial slice through `worst_case` in each arm, all in its display window."""
    return Plot(f"{worst_case.scan}: {worst_case.text}", partial(_draw_slices, worst_case, crops))


def _draw_slices(worst_case: WorstCase, crops: Mapping[str, Volume], figure: "Figure") -> None:
    low, high = worst_case.window_suv or compute_window(crops.values(), worst_case.centre_mm)
    figure.set_figheight(0.88 * WIDTH_IN / len(crops) + 0.4)
    panels = figure.subplots(1, len(crops), squeeze=False)[0]
    for panel, (arm, crop) in zip(panels, crops.items(), strict=True):
        volume = to_lps(crop)
        column, row, slice_index = volume.geometry.to_index_ijk(worst_case.centre_mm)
        spacing_x_mm, spacing_y_mm, _ = volume.geometry.spacing_mm
        pixels = volume.voxels_zyx.take(round(slice_index), axis=0, mode="clip")
        image = panel.imshow(
            pixels, "gray_r", vmin=low, vmax=high, aspect=spacing_y_mm / spacing_x_mm
        )
        panel.plot(column, row, "o", mec=get_colour(1), mfc="none", markersize=28)
        panel.set_title(truncate_label(arm, 26))
        panel.set_axis_off()
    figure.colorbar(image, ax=panels, label=SUV_SCALE.label, shrink=0.6)
