"""Seeded tables of every layout that `analyse_table` reads, with three arms and gaps."""

from itertools import permutations, product

import numpy as np

from studies.analysis.services import analyse_table
from studies.statistics.base import AnalysisOptions
from studies.tables.write import write_csv

ARMS = ("standard", "vhc", "blur")
KINDS = ("scores", "ratings", "marks", "choices", "measurements")
READERS = ("R1", "R01", "R2", "R10")  # the first two are equal in natural order
CASES = range(12)


def make_table(kind, rng):
    """Return the header, the rows and the truth rows (or None) of a table of `kind`."""
    shifts = dict(zip(ARMS, rng.normal(0, 0.6, len(ARMS)), strict=True))
    cells = [
        cell for cell in product(("noise", "detail"), READERS, CASES, ARMS) if rng.random() < 0.95
    ]
    header = ["question", "reader", "case", "arm"]

    def draw_score(mean):
        return int(np.clip(round(rng.normal(mean)), 1, 5))

    if kind == "scores":
        rows = [[*cell, draw_score(3 + shifts[cell[3]]), rng.normal(30), 0] for cell in cells]
        rows += [[*row[:4], draw_score(3), row[5], 1] for row in rows[::5]]
        return [*header, "score", "psnr", "repeat"], rows, None
    if kind == "ratings":
        rows = [[*c, draw_score(2 + c[2] % 2 * (1 + shifts[c[3]])), c[2] % 2] for c in cells]
        return [*header, "score", "truth"], rows, None
    if kind == "marks":
        truth = [[case, 0, "", None] for case in CASES[::2]]
        truth += [[case, 1, name, rng.uniform(1, 3)] for case in CASES[1::2] for name in "LMN"]
        rows = [
            [*cell, lesion, draw_score(3 + shifts[cell[3]] * bool(lesion)), 1]
            for cell in cells
            for lesion in ("", "", *"LMN" * (cell[2] % 2))
            if rng.random() < 0.6
        ]
        return [*header, "lesion", "score", "finished"], rows, truth
    if kind == "choices":
        rows = [
            [reader, case, a, b, a if rng.logistic() < shifts[a] - shifts[b] else b]
            for reader, case, (a, b) in product(READERS, CASES, permutations(ARMS, 2))
        ]
        return ["reader", "case", "arm_left", "arm_right", "chosen"], rows, None
    rows = [
        [measure, case // 2, case, lesion, arm, rng.normal(10 + shifts[arm])]
        for measure, case, lesion, arm in product(("SUVmax", "SUVmean"), CASES, "LM", ARMS)
    ]
    return ["measure", "subject", "case", "lesion", "arm", "value"], rows, None


def analyse_rows(header, rows, truth_rows, **options):
    truth = truth_rows and write_csv(["case", "truth", "lesion", "weight"], truth_rows)
    return analyse_table(write_csv(header, rows), AnalysisOptions(**options), truth)


def get_comparisons(part):
    return part.figures[0].comparisons if part.kind == "detection" else part.comparisons
