"""Discloses the versions of a study's results on its page and in its report."""

from collections.abc import Iterator

from studies.reports.document import ReportTable, Section
from studies.results.results import StudyResults, VersionSummary
from studies.statistics.base import format_count

TITLE = "Amendments of the results"


def get_version_warning(results: StudyResults) -> str:
    """Return a warning if `results` are superseded or were amended after unblinding, else ""."""
    if results.is_superseded:
        return (
            f"This is version {results.version} of the results, which version "
            f"{len(results.versions)} has superseded."
        )
    if late_count := sum(version.after_unblinding for version in results.versions[1:]):
        return (
            f"This is version {results.version} of the results, with "
            f"{format_count(late_count, 'amendment')} made after unblinding."
        )
    return ""


def describe_freeze(results: StudyResults) -> Iterator[str]:
    """Yield the sentences of the methods on when the inputs were frozen and amended."""
    if not results.version:
        return
    first, *amendments = results.versions[: results.version]
    yield (
        "The regions, truth, reference arm, subject data and measurements were frozen on "
        f"{first.created_at:%Y-%m-%d}{', after unblinding' * first.after_unblinding}."
    )
    if amendments:
        late_count = sum(version.after_unblinding for version in amendments)
        yield (
            f"The results had {format_count(len(amendments), 'amendment')} since then "
            f"({late_count} after unblinding)."
        )


def build_amendment_sections(results: StudyResults) -> list[Section]:
    """Return the section that lists every amendment, or no section if there is none."""
    if not (rows := [_format_amendment(version) for version in results.versions[1:]]):
        return []
    header = ["Version", "Date", "Made", "Changed", "Reason"]
    note = f"Version 1 was frozen on {results.versions[0].created_at:%Y-%m-%d}."
    return [Section(TITLE, parts=[ReportTable("Changes since the freeze", header, rows, note)])]


def _format_amendment(version: VersionSummary) -> list[str]:
    return [
        str(version.number),
        f"{version.created_at:%Y-%m-%d}",
        "After unblinding" if version.after_unblinding else "Before unblinding",
        " ".join(version.changes),
        version.reason,
    ]
