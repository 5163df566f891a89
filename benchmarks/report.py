"""The result type and the timing functions of the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class BenchmarkResult:
    """One measurement, against a peer's (`speedup`) or against a bound (`at_most`, `at_least`)."""

    name: str
    value: float
    unit: str
    peer: str = ""
    peer_value: float | None = None
    speedup: float | None = None
    """The target for `peer_value / value`."""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.peer_value is None else self.peer_value / self.value

    @property
    def targets(self) -> dict[str, bool]:
        """Each target in words, and whether it is met."""
        targets = {}
        if self.speedup is not None:
            targets[f"{self.speedup:g}×"] = (self.ratio or 0) >= self.speedup
        if self.at_most is not None:
            targets[f"≤ {self.at_most:g} {self.unit}"] = self.value <= self.at_most
        if self.at_least is not None:
            targets[f"≥ {self.at_least:g} {self.unit}"] = self.value >= self.at_least
        return targets

    def format_row(self) -> str:
        peer = (
            f"{self.peer}: {format_value(self.peer_value)} {self.unit}" if self.peer_value else ""
        )
        ratio = f"{format_value(self.ratio)}×" if self.ratio else ""
        verdict = "" if not self.targets else "met" if all(self.targets.values()) else "**missed**"
        value = f"{format_value(self.value)} {self.unit}"
        return (
            f"| {' | '.join([self.name, value, peer, ratio, ', '.join(self.targets), verdict])} |"
        )


HEADER = "| Measurement | Readroom | Peer | Ratio | Target | |\n|---|---|---|---|---|---|"


def format_value(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def measure_median_seconds(*calls: Callable[[], object], repeats: int = 3) -> list[float]:
    """Return each call's median time. Calls are interleaved; the caller does the warm-up."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, durations in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            durations.append(time.perf_counter() - start)
    return [statistics.median(durations) for durations in times]


class CommandCost(NamedTuple):
    seconds: float
    peak_bytes: int


def measure_command_cost(command: Sequence[str], **environment: str) -> CommandCost:
    """Measure `command` from a small launcher, as a child inherits its parent's peak memory."""
    launcher_script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, peak_kb = subprocess.check_output(
        [sys.executable, "-c", launcher_script, *command], env=os.environ | environment
    ).split()
    return CommandCost(float(seconds), 1024 * int(peak_kb))
