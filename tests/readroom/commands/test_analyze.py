import base64
import json
import re

import numpy as np
import pytest

from studies.analysis.services import Analysis
from studies.statistics.simulation import Scenario
from studies.tables.write import write_csv
from tests.support.analyses import SCORES, analyse_csv, get_rows
from tests.support.commands import run_readroom

ROWS = get_rows(Scenario(4, 12, effect=0.7, missing=0.05).draw_table(np.random.default_rng(0)))


def test_the_command_prints_json_of_its_schema_and_writes_a_report(tmp_path):
    (table := tmp_path / "scores.csv").write_bytes(write_csv(SCORES, ROWS))
    report = tmp_path / "report.html"
    options = ["--reference", "Denoised", "--scale", "1-7", "--json", "--report", report]
    printed = Analysis.model_validate_json(run_readroom("analyze", table, *options).stdout)
    assert printed == analyse_csv(SCORES, ROWS, reference="denoised", scale=(1, 7))
    assert printed.analyses[0].comparisons[0].mean_difference.estimate < 0
    addresses = re.findall(r'(?:src|href)="([^"]*)"', report.read_text(encoding="utf-8"))
    pictures = {base64.b64decode(url.partition(";base64,")[2])[:4] for url in addresses}
    assert pictures == {b"\x89PNG", b"<?xm"}
    assert "ScoreAnalysis" in json.loads(run_readroom("analyze", "--schema").stdout)["$defs"]


@pytest.mark.parametrize(
    ("options", "cause"), [(["--margin", "0.9"], "--margin"), (["--scale", "5"], "such as 1-5")]
)
def test_a_bad_option_is_one_plain_message(tmp_path, options, cause):
    result = run_readroom("analyze", tmp_path / "scores.csv", *options, check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr
