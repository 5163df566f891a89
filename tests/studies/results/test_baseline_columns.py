from studies.analysis.services import analyse_table
from studies.statistics.base import AnalysisOptions
from tests.support.jobs import run_jobs
from tests.support.scripted_responses import close_and_unblind, get_page_url, parse_csv_rows


def test_exports_name_their_baseline_only_after_unblinding(cast, marked_phase, client):
    def download_csv(name):
        return client.get(get_page_url(marked_phase, "download", f"{name}.csv"))

    def get_baselines(name):
        return {
            (row["baseline_arm"], row["arm_order"]) for row in parse_csv_rows(download_csv(name))
        }

    assert get_baselines("answers") == get_baselines("marks") == {("", "")}
    close_and_unblind(cast, marked_phase)
    run_jobs()
    for name in ("answers", "marks", "measurements"):
        assert get_baselines(name) == {("standard", '["standard", "vhc"]')}

    header, *lines = download_csv("measurements").content.splitlines()
    analyses = analyse_table(b"\n".join([header, *reversed(lines)]), AnalysisOptions()).analyses
    assert {
        comparison.reference for analysis in analyses for comparison in analysis.comparisons
    } == {"standard"}
