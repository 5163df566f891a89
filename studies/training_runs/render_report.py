"""The tables and plots of a comparison of render denoisers, and of a training run."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from statistics import fmean, stdev
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from inference.metrics.registry import (
    PSNR,
    TPSNR,
    MetricDefinition,
    MetricScope,
    describe_directions,
    list_metrics,
)
from inference.modalities import Modality
from studies.reports.canvas import WIDTH_IN, get_colour, truncate_label
from studies.reports.document import Plot, ReportTable, Section
from training.render.evaluation import RenderEvaluation, RenderResults, ViewScore
from training.render.plans import TESTED_SPP, ViewGroup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

History = Sequence[Mapping[str, Any]]


def build_comparison_sections(evaluation: RenderEvaluation) -> list[Section]:
    """Return the sections on still images, motion, close-ups and speed."""
    results = evaluation.results
    quality = Section("Still images", [_format_headline(results, spp) for spp in TESTED_SPP])
    quality.add_parts(
        _build_score_table("All views", results.scores),
        Plot("Each view's scores.", partial(_plot_score_boxes, results)),
    )
    for group in ViewGroup:
        if scores := [score for score in results.scores if score.group == group]:
            quality.add_parts(_build_score_table(group, scores, detail=True))

    motion = Section("Motion")
    rows = [
        [
            model,
            *(
                _format_score(clip.tpsnr_db, TPSNR.precision)
                for clip in results.clips
                if clip.model == model
            ),
        ]
        for model in results.models
    ]
    header = ["Model", *(f"tPSNR at {spp} SPP (dB)" for spp in TESTED_SPP)]
    motion.add_parts(ReportTable("A turning camera", header, rows, "Flicker lowers tPSNR."))
    motion.add_parts(Plot("tPSNR of each step of the clip.", partial(_plot_clip_curves, results)))

    close_up = Section("Close up")
    for index, name in enumerate(results.examples):
        crops = partial(_plot_pictures, evaluation.crops[index], [*results.models, "Reference"])
        maps = partial(_plot_pictures, evaluation.flip_maps[index], list(results.models))
        close_up.add_parts(Plot(f"The finest detail of {name}.", crops))
        close_up.add_parts(Plot(f"FLIP maps of {name}: brighter is a more visible error.", maps))
    if not results.examples:
        close_up.add_parts(
            "There are no pictures. They are removed when one of the volumes is deleted."
        )
    return [quality, motion, close_up, _build_speed_section(results)]


def build_score_rows(results: RenderResults) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the rows of a CSV file with every score."""
    records = [score.model_dump(mode="json") for score in results.scores]
    header = list(records[0] if records else ViewScore.model_fields)
    return header, [[record[column] for column in header] for record in records]


def build_training_section(name: str, history: History, range_test: History) -> Section:
    """Return the plots of one model's range test and losses, as far as they exist."""
    section = Section(name)
    if range_test:
        section.add_parts(
            Plot("The learning-rate range test.", partial(_plot_range_test, range_test))
        )
    if history:
        section.add_parts(Plot("Loss by epoch.", partial(_plot_losses, history)))
    return section


def _list_scored_metrics(scores: Sequence[ViewScore]) -> list[MetricDefinition]:
    """Return the metrics in `scores`, which lack any that was registered after they were stored."""
    metrics = list_metrics(MetricScope.STILL, Modality.RENDER)
    return [
        metric for metric in metrics if all(hasattr(score, metric.field_name) for score in scores)
    ]


def _select_values(
    scores: Iterable[ViewScore], metric: MetricDefinition, model: str, spp: int
) -> list[float]:
    values = (
        getattr(score, metric.field_name)
        for score in scores
        if (score.model, score.spp) == (model, spp)
    )
    return [value * metric.display_factor for value in values if value is not None]


def _format_score(value: float | None, decimals: int) -> str:
    return "exact" if value is None else f"{value:.{decimals}f}"


def _format_headline(results: RenderResults, spp: int) -> str:
    psnr_by_model = {
        model: _select_values(results.scores, PSNR, model, spp) for model in results.models
    }
    means = {model: fmean(values) if values else np.inf for model, values in psnr_by_model.items()}
    best, *others = sorted(means, key=means.__getitem__, reverse=True)
    second = f" Next is {others[0]}, with {means[others[0]]:.2f} dB." if others else ""
    return f"At {spp} SPP, {best} has the highest mean PSNR: {means[best]:.2f} dB.{second}"


def _build_score_table(
    title: str, scores: Sequence[ViewScore], *, detail: bool = False
) -> ReportTable:
    def format_cell(values: list[float], decimals: int) -> str:
        mean = _format_score(fmean(values) if values else None, decimals)
        return f"{mean} ± {stdev(values):.{decimals}f}" if len(values) > 1 else mean

    metrics = _list_scored_metrics(scores)
    rows = [
        [
            model,
            str(spp),
            *(
                format_cell(_select_values(scores, metric, model, spp), metric.precision)
                for metric in metrics
            ),
        ]
        for spp, model in dict.fromkeys((score.spp, score.model) for score in scores)
    ]
    view_count = len(scores) // max(len(rows), 1)
    summary = f"Mean ± SD of {view_count:,} views" if view_count > 1 else "One view"
    note = f"{summary}. {describe_directions(metrics)}"
    header = ["Model", "SPP", *(metric.label for metric in metrics)]
    return ReportTable(title, header, rows, note, detail=detail)


def _build_speed_section(results: RenderResults) -> Section:
    header = [
        "Model",
        "Filter (ms)",
        *(f"Frames a second at {spp} SPP" for spp in TESTED_SPP),
        "Engine",
    ]
    rows = [
        [
            timing.model,
            f"{timing.filter_ms:,.1f}",
            *(f"{fps:.3g}" for fps in timing.fps.values()),
            " ".join(
                results.models[timing.model].get(key, "")
                for key in ("engine", "device", "precision")
            ),
        ]
        for timing in results.timings
    ]
    note = "Each time includes the tone map. Frames a second include rendering, with every buffer."
    return Section(
        "Speed", parts=[ReportTable("{}×{} pixels".format(*results.timed_size), header, rows, note)]
    )


def _plot_score_boxes(results: RenderResults, figure: "Figure") -> None:
    figure.set_size_inches(WIDTH_IN, 1.4 + 0.5 * len(results.models))
    labels = [truncate_label(model, 24) for model in results.models]
    metrics = _list_scored_metrics(results.scores)
    grid = figure.subplots(len(TESTED_SPP), len(metrics), sharey=True)
    for row, spp in zip(grid, TESTED_SPP, strict=True):
        for axes, metric in zip(row, metrics, strict=True):
            values = [
                _select_values(results.scores, metric, model, spp) for model in results.models
            ]
            axes.boxplot(
                values, orientation="horizontal", widths=0.6, medianprops={"color": get_colour(0)}
            )
            axes.set_title(f"{metric.label} at {spp} SPP")
            axes.locator_params(axis="x", nbins=4)
    grid[0, 0].set_yticks(range(1, len(labels) + 1), labels)
    grid[0, 0].invert_yaxis()


def _plot_clip_curves(results: RenderResults, figure: "Figure") -> None:
    for axes, spp in zip(figure.subplots(1, len(TESTED_SPP), sharey=True), TESTED_SPP, strict=True):
        for index, clip in enumerate(clip for clip in results.clips if clip.spp == spp):
            steps = np.array(clip.steps_db, float)
            axes.plot(
                np.arange(len(steps)) + 2,
                steps,
                color=get_colour(index),
                label=truncate_label(clip.model),
            )
        axes.set(title=f"{spp} SPP", xlabel="Frame", ylabel=TPSNR.label)
        axes.locator_params(axis="x", integer=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")


def _plot_pictures(pictures: np.ndarray, labels: Sequence[str], figure: "Figure") -> None:
    figure.set_size_inches(WIDTH_IN, 0.3 + len(TESTED_SPP) * min(WIDTH_IN / len(labels), 2.5))
    grid = figure.subplots(len(TESTED_SPP), len(labels), squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        axes.imshow(pictures[row, column], cmap="magma", vmin=0, vmax=255, interpolation="none")
        axes.set(xticks=[], yticks=[], ylabel="" if column else f"{TESTED_SPP[row]} SPP")
        title = fill(truncate_label(labels[column], 20), width=120 // len(labels) + 1)
        axes.set_title("" if row else title, fontsize=7)


def _plot_losses(history: History, figure: "Figure") -> None:
    axes = figure.subplots()
    for index, (key, label) in enumerate([("loss", "Training"), ("validation_loss", "Held out")]):
        points = [(epoch["number"], epoch[key]) for epoch in history]
        axes.plot(*zip(*points, strict=True), marker=".", color=get_colour(index), label=label)
    axes.set(xlabel="Epoch", ylabel="Loss")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.legend()


def _plot_range_test(history: History, figure: "Figure") -> None:
    axes, losses = figure.subplots(), [step["loss"] for step in history]
    axes.semilogx([step["learning_rate"] for step in history], losses, color=get_colour(0))
    axes.set(xlabel="Learning rate", ylabel="Loss", ylim=(0, 2 * losses[0]))  # it ends by diverging
    # Matplotlib's labels for a logarithmic axis are TeX, which the house style does not typeset.
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
