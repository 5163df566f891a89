"""Backup, restore and the audit log, at the usual size of a study and at ten times that."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from benchmarks.pages import create_web_client
from benchmarks.report import BenchmarkResult, measure_command_cost, measure_median_seconds
from benchmarks.results import insert_responses
from tests.support.commands import READROOM_COMMAND

CASE_COUNT, READER_COUNT = 200, 50
AUDIT_ENTRY_COUNT = 20_000
"""Audit log entries for each study."""


def run() -> Iterator[BenchmarkResult]:
    with TemporaryDirectory() as directory:
        os.environ["READROOM_HOME"] = f"{directory}/site"
        client, cast = create_web_client()
        costs = []
        for added in (1, 9):
            _add_studies(cast, added)
            costs.append(_measure_costs(client, cast, Path(directory, str(added))))
    usual, large = costs
    for (name, unit), value in usual.items():
        yield BenchmarkResult(name, value, unit)
        yield BenchmarkResult("… at ten times the size", large[name, unit] / value, "×", at_most=12)


def _add_studies(cast: Any, study_count: int) -> None:
    from studies.core.models import AuditEntry
    from studies.design.lifecycle import lock_study
    from tests.support.studies import create_draft_study, create_small_dataset, make_block

    for _ in range(study_count):
        dataset = create_small_dataset(
            cast.project, name=uuid4().hex, cases=CASE_COUNT, kind="still"
        )
        insert_responses(
            lock_study(cast.coordinator, create_draft_study(cast, make_block(dataset))),
            READER_COUNT,
        )
        AuditEntry.objects.bulk_create(
            AuditEntry(project=cast.project, user=cast.coordinator, action="viewed case")
            for _ in range(AUDIT_ENTRY_COUNT)
        )


def _measure_costs(client: Any, cast: Any, new_home: Path) -> dict[tuple[str, str], float]:
    def fetch_audit_log(query: str) -> None:
        assert client.get(f"/projects/{cast.project.pk}/audit/{query}").status_code == 200

    fetch_audit_log("")
    page_s, csv_s = measure_median_seconds(
        lambda: fetch_audit_log(""), lambda: fetch_audit_log("?csv")
    )
    costs = {("Audit log, page", "ms"): 1000 * page_s, ("Audit log, CSV", "s"): csv_s}
    for verb, home in (("backup", os.environ["READROOM_HOME"]), ("restore", str(new_home))):
        cost = measure_command_cost(
            [*READROOM_COMMAND, verb, f"{new_home}.zip"], READROOM_HOME=home
        )
        costs[f"`readroom {verb}`", "s"] = cost.seconds
        costs[f"`readroom {verb}`, peak memory", "MB"] = cost.peak_bytes / 1e6
    return costs
