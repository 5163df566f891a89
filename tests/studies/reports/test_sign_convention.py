"""Sentences, tables, plots and JSON all give a difference as the arm minus the reference."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

from studies.analysis.services import list_claims
from studies.reports.document import Plot, ReportTable
from studies.reports.sections import build_question_section
from tests.support.analyses import render_report_text
from tests.support.random_tables import ARMS, KINDS, analyse_rows, get_comparisons, make_table

NUMBER = r"−?\d+\.\d+"


def parse_numbers(text):
    return [float(match.replace("−", "-")) for match in re.findall(NUMBER, text)]


def list_estimates(part):
    """Return the estimate and the two ends of the interval for each comparison, from the JSON."""
    if part.kind == "measurements":
        return [
            [comparison.paired_t.mean_difference, *comparison.paired_t.ci]
            for comparison in part.comparisons
        ]
    return [[claim.estimate, *claim.ci] for claim in list_claims(part)]


def draw_plots(section, caption_pattern):
    for plot in section.parts:
        if isinstance(plot, Plot) and re.search(caption_pattern, plot.caption):
            plot.draw(figure := Figure())
            yield figure


@pytest.mark.parametrize("reference", ARMS)  # each pair occurs with both signs
@pytest.mark.parametrize("kind", KINDS)
def test_every_output_has_the_signs_of_the_json(kind, reference):
    analysis = analyse_rows(*make_table(kind, np.random.default_rng(5)), reference=reference)
    part = analysis.analyses[0]
    section, estimates = build_question_section(part), list_estimates(part)
    rows = [row for table in section.parts if isinstance(table, ReportTable) for row in table.rows]
    scale, operator = (100, "over") if kind == "choices" else (1, "−")
    comparisons = zip(get_comparisons(part), section.headlines, estimates, strict=True)
    for comparison, headline, expected in comparisons:
        name = f"{comparison.arm} {operator} {comparison.reference}"
        printed = [value / scale for value in parse_numbers(headline)[:3]]
        assert printed == pytest.approx(expected, abs=0.006)
        assert name in headline
        assert headline in render_report_text(analysis)
        row = next(row for row in rows if row[0] == name)
        assert parse_numbers(" ".join(row))[:3] == pytest.approx(expected, abs=0.006)
        if kind != "choices" and printed[0]:
            direction = "higher" if expected[0] > 0 else "lower"
            assert re.search(
                f"{direction} (for|in) {comparison.arm} than .+ {comparison.reference}", headline
            )
    if kind == "measurements":
        titles = [figure.axes[1].get_title() for figure in draw_plots(section, "Bland-Altman")]
        biases = [parse_numbers(title)[0] for title in titles]
        assert biases == pytest.approx([expected[0] for expected in estimates], abs=0.006)
    else:
        (figure,) = draw_plots(section, "with its 95% interval")
        lines = [list(line.get_xdata()) for line in figure.axes[0].lines]
        assert all(expected[:1] in lines and expected[1:] in lines for expected in estimates)
