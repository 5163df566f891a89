import pytest

from studies.statistics.simulation import Scenario

STRONG = {"sd_reader_arm": 0.3, "sd_case_arm": 0.5}


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(5, 50),
        Scenario(51, 3),
        Scenario(5, 50, missing=0.2),
        Scenario(51, 3, missing=0.2),
        Scenario(3, 50),
        Scenario(3, 50, missing=0.2, **STRONG),
    ],
    ids=lambda one: f"{one.readers}x{one.cases}, {one.missing:.0%} missing",
)
def test_the_default_claim_gives_at_most_7_percent_false_positives(scenario):
    rates = scenario.simulate_rejection_rates(2000)
    assert 0.01 < rates["mean score"] <= 0.07
    assert 0.01 < rates["VGC AUC"] <= 0.07


def test_the_default_claim_finds_half_a_point_with_five_readers():
    assert Scenario(5, 50, effect=0.5).simulate_rejection_rates(300)["mean score"] > 0.7
