import numpy as np
import pytest
from scipy import stats

from studies.datasets.regions import add_ellipsoid, get_region_mask
from studies.datasets.store import load_still, load_volume
from studies.design.lifecycle import withdraw_case
from tests.support.jobs import run_jobs
from tests.support.scripted_responses import (
    close_and_unblind,
    get_api_url,
    get_page_url,
    make_quality_answers,
    parse_csv_rows,
    simulate_reading,
)
from tests.support.studies import create_locked_phase, create_small_dataset, make_block


def get_results_after_measuring(client, phase):
    """Assert that the page reports missing measurements, run their job, and return the results."""
    assert "Some images have not been measured yet." in client.get(get_page_url(phase)).text
    assert len(client.get(get_api_url(phase)).json()["measuring_jobs"]) == 1
    run_jobs()
    results = client.get(get_api_url(phase)).json()
    assert results["measuring_jobs"] == []
    return results


def test_suv_tests_use_only_study_arms_and_unwithdrawn_cases(cast, client_of):
    dataset = create_small_dataset(cast.project, cases=7, arms=("standard", "vhc", "unused"))
    regions = [
        add_ellipsoid(case, "Node", "lesion", (12, 16, 20), (6, 6, 6))
        for case in dataset.cases.all()
    ]
    phase = create_locked_phase(cast, make_block(dataset, arms=["standard", "vhc"]), margin=1.1)
    simulate_reading(phase, 1, make_quality_answers)
    withdraw_case(cast.coordinator, phase.study, regions.pop().case, "Motion")
    close_and_unblind(cast, phase)
    client = client_of(cast.statistician)
    (measurements,) = get_results_after_measuring(client, phase)["measurements"]

    def get_suv_max(region, arm):
        volume = load_volume(region.case.stimuli.get(arm__name=arm))
        return float(volume.voxels_zyx[get_region_mask(region, volume)].max())

    suvs = [[get_suv_max(region, arm) for region in regions] for arm in ("vhc", "standard")]
    (comparison,) = next(a for a in measurements["uptake"] if a["measure"] == "Lesion SUVmax")[
        "comparisons"
    ]
    assert comparison["paired_t"]["p"] == pytest.approx(stats.ttest_rel(*suvs).pvalue)
    assert comparison["equivalence"]["bounds"] == pytest.approx([1 / 1.1, 1.1])
    assert "Lesion SUVmax was" in client.get(get_page_url(phase)).text
    rows = parse_csv_rows(client.get(get_page_url(phase, "download", "measurements.csv")))
    exported = [float(r["value"]) for r in rows if (r["measure"], r["arm"]) == ("SUVmax", "vhc")]
    assert exported == suvs[0]


def test_still_metrics_use_reference_arm_and_track_ratings(cast, client_of):
    dataset = create_small_dataset(
        cast.project, cases=6, arms=("standard", "vhc", "best"), kind="still"
    )
    phase = create_locked_phase(
        cast, make_block(dataset, arms=["standard", "vhc"], reference="best")
    )
    simulate_reading(phase, 2, make_quality_answers)
    close_and_unblind(cast, phase)
    client = client_of(cast.statistician)
    results = get_results_after_measuring(client, phase)

    def compute_psnr(case):
        test, best = (load_still(case.stimuli.get(arm__name=arm)) / 255 for arm in ("vhc", "best"))
        return -10 * np.log10(np.square(test - best).mean())

    by_name = {item["measure"]: item for item in results["measurements"][0]["similarity"]}
    values = by_name["PSNR (dB)"]["comparisons"][0]["arm_values"]
    assert values == pytest.approx([compute_psnr(case) for case in dataset.cases.all()], rel=1e-5)
    tracking = results["questions"][0]["analysis"]["metric_tracking"]
    assert {item["metric"]: item["n_images"] for item in tracking} == dict.fromkeys(by_name, 12)
    assert "Similarity to best" in client.get(get_page_url(phase)).text
