"""Serves the plots of a page's sections, each at `plots/NAME.svg` or `.png` below the page."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any
from urllib.parse import urlencode

from django.core.cache import cache
from django.http import Http404, HttpResponse
from pydantic import BaseModel

from studies.core.models import UUIDModel
from studies.reports.canvas import MEDIA_TYPES, render_plot
from studies.reports.document import Section, iter_named_plots
from studies.reports.html import REPORT_POLICY, PlotUrlResolver

CACHE_TIMEOUT_S = 600


def cache_analysis(owner: UUIDModel, analysis: BaseModel) -> str:
    """Cache `analysis`, and return a token for the page's separate requests for its plots."""
    token = sha256(analysis.model_dump_json().encode()).hexdigest()[:16]
    cache.set(f"plots/{owner.pk}/{token}", analysis, CACHE_TIMEOUT_S)
    return token


def get_cached_analysis(owner: UUIDModel, token: str) -> Any:
    """Return the analysis for `token`, or None if this process has not cached it."""
    return cache.get(f"plots/{owner.pk}/{token[:16]}") if token.isalnum() else None


def make_plot_url_builder(page: str, **query: object) -> PlotUrlResolver:
    """Return a function that gives a plot's URL in each format, below the URL `page`."""
    query_string = urlencode(query)
    return lambda name, _: {
        kind: f"{page}plots/{name}.{kind}?{query_string}" for kind in MEDIA_TYPES
    }


def make_plot_response(sections: Sequence[Section], file_name: str) -> HttpResponse:
    """Return the plot of `sections` that `file_name` names, or raise `Http404`."""
    name, _, file_format = file_name.rpartition(".")
    plot = dict(iter_named_plots(sections)).get(name)
    if plot is None or file_format not in MEDIA_TYPES:
        raise Http404
    headers = {"Content-Security-Policy": REPORT_POLICY}  # Matplotlib's SVG has inline styles
    file = render_plot(plot, file_format)[file_format]
    return HttpResponse(file, MEDIA_TYPES[file_format], headers=headers)
