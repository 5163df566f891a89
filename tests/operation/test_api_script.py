import csv
import json
import subprocess
import sys

from tests.support.commands import build_user_environment
from tests.support.remote import CoordinatorClient, RemoteReaderClient, make_scans_zip
from tests.support.requirements import REPOSITORY_ROOT
from tests.support.site import run_site


def test_the_script_in_the_docs_runs_a_whole_study(tmp_path):
    (tmp_path / "scans.zip").write_bytes(make_scans_zip(3))
    with (
        run_site(tmp_path / "home") as url,
        subprocess.Popen(
            [
                sys.executable,
                REPOSITORY_ROOT / "docs/run_study.py",
                url,
                "scans.zip",
                "Reader A",
                "Reader B",
            ],
            env=build_user_environment(
                READROOM_TOKEN=CoordinatorClient(url).token, NO_PROXY="127.0.0.1"
            ),
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
        ) as script,
    ):
        try:
            for _ in range(2):
                RemoteReaderClient(script.stdout.readline().split()[-1]).read_all()
            assert script.wait(180) == 0
        finally:
            script.kill()

    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 2 * 3 * 2
    assert all(int(row["score"]) == 1 + int(row["position"]) % 5 for row in rows)
    assert {row["arm"] for row in rows} == {"Standard", "VHC"}
    assert json.loads((tmp_path / "results.json").read_text())["unblinded"]
    assert "Wilcoxon" in (tmp_path / "report.html").read_text()
