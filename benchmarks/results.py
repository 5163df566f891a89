"""The Obuchowski-Rockette analysis, `readroom analyze`, and a study's results page."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.pages import create_web_client
from benchmarks.report import BenchmarkResult, measure_median_seconds
from studies.statistics.detection import CaseRatings
from studies.statistics.grid import AnswerGrid
from studies.statistics.merit import compute_auc_merit, compute_mean_merit
from studies.statistics.mrmc import compute_or_anova
from studies.statistics.ranks import compute_signed_rank_test
from studies.statistics.simulation import ARMS, Scenario

CASE_COUNT = 500
READER_COUNT = 100
"""With two arms, 100,000 responses."""
FILES = {"CSV export": "answers.csv", "XLSX export": "answers.xlsx", "Report": "report.html"}


def run() -> Iterator[BenchmarkResult]:
    yield from _measure_obuchowski_rockette()
    yield from _measure_signed_rank()
    with tempfile.TemporaryDirectory() as home:
        yield from _measure_command(Path(home))
        os.environ["READROOM_HOME"] = home
        yield from _measure_results_page()


def _measure_obuchowski_rockette() -> Iterator[BenchmarkResult]:
    """From the data frame to the F test. MRMCaov's time was measured apart, on like hardware."""
    import pandas as pd

    frame = Scenario(20, 500).draw_table(np.random.default_rng(0))

    def analyze_means() -> None:
        grid = AnswerGrid.from_frame(frame, "score")
        compute_or_anova(
            {
                arm: compute_mean_merit(grid, grid.values[arm_index])
                for arm_index, arm in enumerate(ARMS)
            }
        )

    def analyze_aucs() -> None:
        grid = AnswerGrid.from_frame(frame, "score")
        ratings = CaseRatings(grid, pd.Series(np.arange(500) < 200, grid.cases))
        compute_or_anova(
            {arm: compute_auc_merit(grid, *ratings.get_samples(grid, arm)) for arm in ARMS}
        )

    times = measure_median_seconds(analyze_means, analyze_aucs, repeats=9)
    for name, seconds in zip(("mean score", "ROC AUC"), times, strict=True):
        title = f"Obuchowski-Rockette, 20 readers × 500 cases, {name}"
        yield BenchmarkResult(title, 1000 * seconds, "ms", at_most=50)


def _measure_command(directory: Path) -> Iterator[BenchmarkResult]:
    """Scores that are spread evenly have the most ties, which is the exact tests' hardest case."""
    import pandas as pd

    def prepare_command(cases: int) -> Callable[[], object]:
        axes = {"arm": list("ABCD"), "reader": range(50), "case": range(cases)}
        cells = pd.MultiIndex.from_product(axes.values(), names=list(axes))
        scores = np.random.default_rng(0).integers(1, 6, len(cells))
        pd.DataFrame({"score": scores}, cells).to_csv(table := directory / f"{cases}.csv")
        command = [sys.executable, "-m", "readroom", "analyze", table, "--json"]
        return lambda: subprocess.run(command, check=True, capture_output=True)

    usual_s, large_s = measure_median_seconds(prepare_command(200), prepare_command(2000))
    yield BenchmarkResult(
        "`readroom analyze`, 4 arms × 50 readers × 200 cases, start to exit", usual_s, "s"
    )
    yield BenchmarkResult("… with 2,000 cases", large_s, "s")
    yield BenchmarkResult("… over that for 200", large_s / usual_s, "×", at_most=12)


def _measure_signed_rank() -> Iterator[BenchmarkResult]:
    generator = np.random.default_rng(0)

    def prepare_tests(pairs: int) -> Callable[[], object]:
        return lambda: [
            compute_signed_rank_test(np.subtract(*generator.integers(1, 6, (2, pairs))))
            for _ in range(50)
        ]

    usual_s, large_s = measure_median_seconds(prepare_tests(200), prepare_tests(2000))
    yield BenchmarkResult(
        "Exact Wilcoxon tests of 50 readers, 200 pairs each", 1000 * usual_s, "ms"
    )
    yield BenchmarkResult("… at ten times the pairs", large_s / usual_s, "×", at_most=12)


def _measure_results_page() -> Iterator[BenchmarkResult]:
    client, cast = create_web_client()

    from django.urls import reverse

    from studies.design.lifecycle import close_study, lock_study, unblind_study
    from tests.support.studies import create_draft_study, create_small_dataset, make_block

    dataset = create_small_dataset(cast.project, cases=CASE_COUNT, kind="still")

    def create_finished_study(readers: int) -> Any:
        study = create_draft_study(cast, make_block(dataset))
        insert_responses(lock_study(cast.coordinator, study), readers)
        close_study(cast.coordinator, study)
        unblind_study(cast.coordinator, study)
        return study

    def prepare_request(study: Any, name: str, *url_arguments: str) -> Callable[[], None]:
        def fetch_page() -> None:
            assert (
                client.get(reverse(f"results:{name}", args=[study.pk, *url_arguments])).status_code
                == 200
            )

        return fetch_page

    small, usual, large = map(
        create_finished_study, (READER_COUNT // 10, READER_COUNT, 10 * READER_COUNT)
    )
    prepare_request(usual, "overview")()
    small_s, large_s = measure_median_seconds(
        prepare_request(usual, "overview"), prepare_request(large, "overview")
    )
    yield BenchmarkResult("Results page, 100,000 responses", small_s, "s", at_most=2)
    yield BenchmarkResult("Results page, 1,000,000 responses", large_s, "s")
    yield BenchmarkResult("Time for ten times the responses", large_s / small_s, "×", at_most=12)
    for title, name in FILES.items():
        files = [prepare_request(study, "download", name) for study in (small, usual)]
        files[0]()
        small_s, usual_s = measure_median_seconds(*files)
        yield BenchmarkResult(f"{title}, 100,000 responses", usual_s, "s")
        yield BenchmarkResult("… over that for a tenth of them", usual_s / small_s, "×", at_most=12)


def insert_responses(phase: Any, reader_count: int) -> None:
    """One response for each screen, from 50 readers at a time. They are written as plain rows,
    since saving a million through the reading room would take an hour."""
    from django.db import connection, transaction

    from studies.design.enrolment import enrol_readers

    enrol_readers(phase, reader_count)
    phase_filter = f"reader_id IN (SELECT id FROM design_reader WHERE phase_id = '{phase.pk.hex}')"
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE design_presentation SET completed_at = created_at WHERE {phase_filter}"
        )
        cursor.execute(f"""
            INSERT INTO reading_submission
                (presentation_id, key, created_at, revision, active_ms, display)
            SELECT screen.id, screen.id, screen.created_at, 1, 900, '{{}}'
            FROM design_presentation screen JOIN design_reader reader ON reader.id = reader_id
            WHERE {phase_filter} ORDER BY number / 50, sitting, position, number""")
        cursor.execute(f"""
            INSERT INTO reading_response
                (submission_id, stimulus_id, question, value, side, choice, text, cannot_assess)
            SELECT save.id, left_id, 'quality',
                1 + save.id * save.id * 7919 % 10007 % 4 + (arm = 'vhc'), '', '', '', ''
            FROM reading_submission save
            JOIN design_presentation screen ON screen.id = presentation_id
            JOIN design_frozenstimulus shown ON shown.id = left_id
            WHERE {phase_filter} ORDER BY save.id""")
