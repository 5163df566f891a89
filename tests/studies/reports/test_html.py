import re
from xml.etree import ElementTree

import numpy as np
import pytest

from studies.reports.canvas import render_plot
from studies.reports.document import Plot, ReportTable, Section
from studies.reports.html import render_document, render_fragment
from studies.reports.sections import build_analysis_sections
from studies.statistics.simulation import Scenario
from tests.support.analyses import SCORES, analyse_csv, get_rows

ROWS = get_rows(Scenario(4, 12, effect=0.7, missing=0.05).draw_table(np.random.default_rng(0)))


def test_labels_stay_text_in_the_report_and_its_plots():
    label = "<script>$\\x$"
    rows = [[label + r, c, label + arm, s] for r, c, arm, s in ROWS]
    page = render_document(label, label, build_analysis_sections(analyse_csv(SCORES, rows))[:1])
    assert "<script" not in page
    assert "&lt;script&gt;$\\x$denoised" in page


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_label_with_markup_or_a_word_processors_line_break_stays_text_in_an_svg():
    parts = {"title": "<b>very\vgood</b> & more", "xticks": [], "yticks": []}
    plot = Plot("", lambda figure: figure.subplots().set(**parts))
    drawing = ElementTree.fromstring(render_plot(plot, "svg")["svg"])
    assert [element.text for element in drawing.findall(".//{*}text")] == [
        "<b>very good</b> & more"
    ]


def get_plot_urls(name, plot):
    return {"svg": f"/plots/{name}.svg?a=1&b={plot.caption}"}


def parse_fragment(sections):
    """Parse as XML, which fails for any unescaped character; `img` is the only void element."""
    fragment = re.sub(r"(<img [^>]*)>", r"\1/>", render_fragment(sections, get_plot_urls))
    return ElementTree.fromstring(f"<main>{fragment}</main>")


def test_render_fragment_escapes_every_text_and_attribute():
    text = """<i a='1'>"&amp; {{ 7 }}"""
    table = ReportTable(text, [text], [[text]], note=text, detail=True)
    page = parse_fragment([Section(text, [text], [text, table, Plot(text, print)])] * 6)
    for tag in ("nav/a", "h2", "p", "summary", "th", "td", "figcaption"):
        assert {element.text.strip() for element in page.iterfind(f".//{tag}")} == {text}
    assert page.find(".//table").get("aria-label") == page.find(".//img").get("alt") == text
    assert page.find(".//img").get("src").endswith(f"?a=1&b={text}")


def test_render_fragment_numbers_plots_across_sections():
    section = Section("Scores", parts=[Plot("Forest", print), "A remark.", Plot("Bars", print)])
    names = [link.get("download") for link in parse_fragment([section] * 2).iterfind(".//a")]
    captions = enumerate(["forest", "bars"] * 2, start=1)
    assert names == [f"figure-{number}-{caption}.svg" for number, caption in captions]


def test_only_a_page_collapses_detail_tables_and_lists_its_sections():
    sections = [Section("Scores", parts=[ReportTable("Kappa", ["κ"], [["1"]], detail=True)])] * 6
    page = parse_fragment(sections)
    assert len(page.findall(".//details")) == 6
    anchors = [f"#{section.get('id')}" for section in page.iterfind("section")]
    assert [link.get("href") for link in page.iterfind("nav/a")] == anchors
    assert not re.search("<details|<nav", render_document("Title", "Subtitle", sections))
