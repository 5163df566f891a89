"""Renders a plot as SVG or PNG bytes, in the style that all reports share."""

import io
import threading
from typing import TYPE_CHECKING, Any

from studies.reports.document import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
# Okabe and Ito's colours, which readers with colour-vision deficiency can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
GUIDE_STYLE: dict[str, Any] = {"color": "#7b8794", "linewidth": 0.8, "linestyle": "--", "zorder": 0}
WIDTH_IN = 8.0
MAX_HEIGHT_PIXELS = 6000
DPI = {"svg": 150, "png": 300}

_STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # a dollar sign in an arm's name is text
    "svg.fonttype": "none",  # as text, which is smaller than its outlines and can be edited
    "svg.hashsalt": "readroom",
}
_NOT_IN_XML = bytes(byte if byte >= 32 or byte in b"\t\n\r" else 32 for byte in range(256))
_style_lock = threading.Lock()  # Matplotlib's settings belong to the whole process


def render_plot(plot: Plot, *file_formats: str) -> dict[str, bytes]:
    """Return `plot` in each of `file_formats`. The layout, which is slow, is computed once."""
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    with _style_lock, matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(WIDTH_IN, 3.4), layout=(layout := ConstrainedLayoutEngine()))
        FigureCanvasAgg(figure)
        plot.draw(figure)
        layout.execute(figure)
        figure.set_layout_engine(None)
        return {kind: _save_figure(figure, kind) for kind in file_formats}


def _save_figure(figure: "Figure", file_format: str) -> bytes:
    file, dpi = io.BytesIO(), min(DPI[file_format], MAX_HEIGHT_PIXELS / figure.get_figheight())
    metadata = {"Date": None} if file_format == "svg" else {}
    figure.savefig(file, format=file_format, dpi=dpi, metadata=metadata)
    return file.getvalue().translate(_NOT_IN_XML if file_format == "svg" else None)


def get_colour(index: int) -> str:
    """Return the palette's colour at `index`, which wraps around."""
    return COLOURS[index % len(COLOURS)]


def truncate_label(label: str, width: int = 36) -> str:
    """Return `label` cut to `width` in the middle, since similar names often differ at the end."""
    end = width // 3
    return label if len(label) <= width else f"{label[: width - end - 1]}…{label[-end:]}"
