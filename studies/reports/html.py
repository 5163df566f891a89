"""Renders report sections as HTML: a fragment for a page, or one self-contained, printable file.

The templates use Jinja rather than Django's engine, because commands render them without settings.
"""

from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from studies.reports.canvas import MEDIA_TYPES, render_plot
from studies.reports.document import Plot, ReportTable, Section, iter_named_plots

if TYPE_CHECKING:
    from jinja2 import Environment

PlotUrlResolver = Callable[[str, Plot], dict[str, str]]
"""Takes a plot's name and the plot, and returns its URL for each file format."""

MAX_SECTIONS_WITHOUT_CONTENTS = 5
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def build_data_urls(name: str, plot: Plot) -> dict[str, str]:
    """Render `plot`, and return a `data:` URL for each file format."""
    return {
        file_format: f"data:{MEDIA_TYPES[file_format]};base64,{b64encode(content).decode()}"
        for file_format, content in render_plot(plot, *MEDIA_TYPES).items()
    }


def render_fragment(sections: Sequence[Section], get_plot_urls: PlotUrlResolver) -> str:
    """Return `sections` as HTML for a page. All text is escaped, so the result is safe there."""
    return _render_template("sections.html.jinja", sections, get_plot_urls, is_page=True)


def render_document(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    """Return an HTML document with its styles and plots embedded and every table expanded."""
    context = {"title": title, "subtitle": subtitle, "is_page": False}
    return _render_template("document.html.jinja", sections, build_data_urls, **context)


def _render_template(
    name: str, sections: Sequence[Section], get_plot_urls: PlotUrlResolver, **context: object
) -> str:
    named_plots = iter_named_plots(sections)
    template = _load_environment().get_template(name)
    return template.render(
        context,
        sections=sections,
        get_plot_urls=get_plot_urls,
        get_next_plot_name=lambda: next(named_plots)[0],
    )


@cache
def _load_environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("studies.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["plot"] = lambda part: isinstance(part, Plot)
    environment.tests["table"] = lambda part: isinstance(part, ReportTable)
    environment.globals["MAX_SECTIONS_WITHOUT_CONTENTS"] = MAX_SECTIONS_WITHOUT_CONTENTS
    environment.globals["REPORT_POLICY"] = REPORT_POLICY
    return environment
