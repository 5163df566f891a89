"""Embeds report sections in a page that serves their plots under its own URL."""

from collections.abc import Sequence

from django.http import HttpRequest
from django.utils.safestring import SafeString, mark_safe

from studies.core.plots import make_plot_url_builder
from studies.reports.document import Section
from studies.reports.html import render_fragment

PLOT_QUERY_PARAMETERS = ("against", "margin", "region", "plane", "clinical", "full_count")
"""The query parameters of a page that its plot URLs must repeat."""


def render_sections(
    request: HttpRequest, sections: Sequence[Section], **query: object
) -> SafeString:
    """Return `sections` as HTML, with `query` in each plot URL. `render_fragment` escapes text."""
    parameters = {
        name: request.GET[name] for name in PLOT_QUERY_PARAMETERS if name in request.GET
    } | query
    return mark_safe(render_fragment(sections, make_plot_url_builder(request.path, **parameters)))
