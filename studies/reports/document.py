"""The document model: a report is a list of sections of sentences, tables and plots."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class ReportTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    detail: bool = False
    """On a page, the table is collapsed until the user opens it."""


@dataclass(frozen=True)
class Plot:
    caption: str
    draw: Callable[["Figure"], None]
    """Called only when the plot is rendered."""


SectionPart = ReportTable | Plot | str


@dataclass
class Section:
    title: str
    headlines: list[str] = field(default_factory=list)
    parts: list[SectionPart] = field(default_factory=list)

    def add_parts(self, *parts: SectionPart) -> None:
        """Append `parts`, except empty text, tables without rows and duplicates."""
        for part in parts:
            empty = not part.rows if isinstance(part, ReportTable) else not part
            if not empty and part not in self.parts:
                self.parts.append(part)


def iter_named_plots(sections: Sequence[Section]) -> Iterator[tuple[str, Plot]]:
    """Yield the name and the plot of each plot in order. A name is safe in a URL and a path."""
    plots = (part for section in sections for part in section.parts if isinstance(part, Plot))
    for number, plot in enumerate(plots, start=1):
        words = re.findall("[a-z0-9]+", plot.caption.lower())[:5]
        yield "-".join(["figure", str(number), *words]), plot
