"""The figures of a training run: its losses, a sample, and the count levels of its inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from inference.metrics.registry import NSTD
from studies.reports.canvas import get_colour, truncate_label
from studies.reports.document import Plot, ReportTable, Section
from studies.reports.pet.validation import ValidationReport
from training.pet.count_levels import match_count_levels, parse_count_share
from training.pet.pairs import format_count_level

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Histories = Mapping[str, Sequence[Mapping[str, Any]]]
"""Each stage's epochs, with the fields of `training.loop.Epoch`."""


def build_run_sections(
    histories: Histories, cross_validation: ValidationReport, sample: Sequence[Any] = ()
) -> list[Section]:
    """Return the loss curves, sample slices and cross-validation tables that a run has so far."""
    sections = [_build_progress_section(histories, sample)] if histories else []
    return sections + cross_validation.build_sections("Cross-validation")


def _build_progress_section(histories: Histories, sample: Sequence[Any]) -> Section:
    section = Section("Training")
    caption = "Loss after each epoch: on training patches, and dashed on held-out subjects."
    section.add_parts(Plot(caption, partial(_plot_losses, histories)))
    if len(sample):
        section.add_parts(
            Plot("Sample patch after the latest epoch.", partial(_plot_sample, sample))
        )
    return section


@dataclass(frozen=True)
class CountLevelReport:
    shares: tuple[float, ...]
    clinical_nstd: Sequence[float]
    training_nstd: Sequence[float]
    expected_nstd: Sequence[float]
    scaled_from: Sequence[str]

    @classmethod
    def from_noise(
        cls, clinical_nstd: Sequence[float], by_arm: Mapping[str, Sequence[float]], full_count: str
    ) -> Self:
        """Return the count levels at which the training scans best match `clinical_nstd`.

        `by_arm` has the training scans' NSTD, and `full_count` names the arm with all the counts.
        Arms that state their share of the counts are the better guide to a thinned scan's noise,
        since a high-count scan's NSTD is partly the liver's own texture.
        """
        thinned = [arm for arm in by_arm if arm != full_count]
        guides = {arm: share for arm in thinned if (share := parse_count_share(arm))} or {
            full_count: 1.0
        }
        full_count_nstd = [
            v * share**0.5 for arm, share in guides.items() for v in by_arm.get(arm, [])
        ]
        match = match_count_levels(clinical_nstd, full_count_nstd)
        inputs = [value for arm in thinned for value in by_arm[arm]]
        return cls(match.shares, clinical_nstd, inputs, match.expected_nstd, list(guides))

    def build_section(self) -> Section:
        """Return the histograms and centiles of liver NSTD in each group of scans."""
        rates, guides = ", ".join(map(format_count_level, self.shares)), ", ".join(self.scaled_from)
        groups = {
            "Clinical scans": self.clinical_nstd,
            "Training inputs": self.training_nstd,
            f"Expected at {rates}": self.expected_nstd,
        }
        groups = {name: values for name, values in groups.items() if values}
        rows = [
            [
                name,
                f"{len(values):,}",
                *(f"{q:.{NSTD.precision}f}" for q in np.percentile(values, [10, 50, 90])),
            ]
            for name, values in groups.items()
        ]
        section = Section("Count levels", [f"Thinning to {rates} of the counts matches best."])
        section.add_parts(
            Plot("Histograms of liver NSTD.", partial(_plot_histograms, groups)),
            ReportTable(
                NSTD.label, ["Group", "Scans", "10th centile", "Median", "90th centile"], rows
            ),
            f"Noise was scaled from {guides} as one over the square root of the counts.",
        )
        return section


def _plot_losses(histories: Histories, figure: "Figure") -> None:
    axes, lines = figure.subplots(), []
    for index, epochs in enumerate(histories.values()):
        numbers = [epoch["number"] for epoch in epochs]
        style: dict[str, Any] = {
            "color": get_colour(index),
            "marker": "." if len(epochs) < 30 else "",
        }
        lines += axes.plot(numbers, [epoch["loss"] for epoch in epochs], **style)
        if epochs and epochs[0]["validation_loss"] is not None:
            axes.plot(numbers, [e["validation_loss"] for e in epochs], linestyle="--", **style)
    axes.legend(lines, list(histories))
    axes.set(xlabel="Epoch", ylabel="Loss")
    axes.locator_params("x", integer=True, min_n_ticks=1)


def _plot_sample(sample: Sequence[Any], figure: "Figure") -> None:
    figure.set_figheight(2.4)
    max_suv = max(float(np.percentile(sample[2], 97)) * 1.3, 1.0)
    for panel, image, title in zip(
        figure.subplots(1, 3), sample, ("Input", "Output", "Target"), strict=True
    ):
        panel.imshow(image, "gray_r", vmin=0, vmax=max_suv)
        panel.set(title=title, xticks=[], yticks=[])


def _plot_histograms(groups: Mapping[str, Sequence[float]], figure: "Figure") -> None:
    axes = figure.subplots()
    edges = np.histogram_bin_edges(np.concatenate(list(groups.values())), 20)
    for index, (name, values) in enumerate(groups.items()):
        shares = 100 * np.histogram(values, edges)[0] / len(values)
        style: dict[str, Any] = {"linewidth": 1.5} if index else {"fill": True, "alpha": 0.35}
        axes.stairs(shares, edges, color=get_colour(index), label=truncate_label(name, 40), **style)
    axes.legend()
    axes.set(xlabel=NSTD.label, ylabel="Scans (%)")
