"""False positives and power of the default overall claim, on simulated five-point scores."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.report import BenchmarkResult
from studies.statistics.simulation import Scenario

NULL_STUDIES, POWER_STUDIES = 4000, 1000
STRONG = {"sd_reader_arm": 0.3, "sd_case_arm": 0.5}
SCENARIOS = [
    Scenario(5, 50),
    Scenario(5, 50, missing=0.2),
    Scenario(51, 3),
    Scenario(51, 3, missing=0.2),
    Scenario(51, 10),
    Scenario(4, 50),
    Scenario(3, 50),
    Scenario(3, 50, missing=0.2),
    Scenario(5, 50, **STRONG),
    Scenario(3, 50, **STRONG),
]


def run() -> Iterator[BenchmarkResult]:
    for scenario in SCENARIOS:
        name = f"{scenario.readers} readers × {scenario.cases} cases"
        name += f", {scenario.missing:.0%} missing" * bool(scenario.missing)
        name += ", strong interactions" * (scenario.sd_case_arm == STRONG["sd_case_arm"])
        for test, rate in scenario.simulate_rejection_rates(NULL_STUDIES).items():
            bound = None if test == "textbook" else 7
            yield BenchmarkResult(
                f"{name}: false positives, {test}", 100 * rate, "%", at_most=bound
            )
        power = replace(scenario, effect=0.5).simulate_rejection_rates(POWER_STUDIES)
        for test in ("mean score", "textbook"):
            yield BenchmarkResult(f"{name}: power at 0.5, {test}", 100 * power[test], "%")
