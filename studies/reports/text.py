"""A report as plain text, for the terminal."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from studies.reports.document import ReportTable, Section

WIDTH = 100


def render_text(sections: Sequence[Section]) -> str:
    """Return `sections` as plain text, without their plots."""
    return "\n\n".join(block for section in sections for block in _iter_blocks(section))


def _iter_blocks(section: Section) -> Iterator[str]:
    yield f"{section.title}\n{'=' * min(len(section.title), WIDTH)}"
    for part in (*section.headlines, *section.parts):
        if isinstance(part, str):
            yield fill(part, WIDTH, break_on_hyphens=False)
        elif isinstance(part, ReportTable):
            yield "\n".join(_iter_table_lines(part))


def _iter_table_lines(table: ReportTable) -> Iterator[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield table.title
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    if table.note:
        yield fill(table.note, WIDTH, break_on_hyphens=False)
