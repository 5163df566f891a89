"""Simulated five-point scores with reader × arm and case × arm interaction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from studies.statistics.base import ALPHA
from studies.statistics.claims import MIN_RANDOM_CASES, compute_claim
from studies.statistics.grid import AnswerGrid
from studies.statistics.planning import Variances
from studies.statistics.scores import compute_difference_merit, compute_vgc_merit

ARMS = ["standard", "denoised"]
ROUNDING_VARIANCE = 1 / 12  # of a uniform error over one step of the scale (Sheppard's correction)


@dataclass(frozen=True)
class Scenario:
    """Each score is 3 plus normal effects with these SDs, rounded to the scale."""

    readers: int
    cases: int
    effect: float = 0
    missing: float = 0
    sd_case: float = 0.8
    sd_reader: float = 0.4
    sd_case_arm: float = 0.3
    sd_reader_arm: float = 0.2
    sd_error: float = 0.5

    def draw_grid(self, rng: np.random.Generator) -> AnswerGrid:
        """Return the scores of one simulated study."""
        shape = 2, self.readers, self.cases
        case_arm = rng.normal(0, self.sd_case_arm, (2, 1, self.cases))
        levels = rng.normal(3, self.sd_case, self.cases) + case_arm
        if self.cases < MIN_RANDOM_CASES:
            # The claim is about these cases, so the null must hold for them: both arms get the
            # same levels in another order. Each case still favours one arm.
            levels[1] = np.roll(levels[0], 1)
        latent = levels + rng.normal(0, self.sd_error, shape)
        latent += rng.normal(0, self.sd_reader, (self.readers, 1))
        latent += rng.normal(0, self.sd_reader_arm, (2, self.readers, 1))
        latent[1] += self.effect
        scores = np.where(rng.random(shape) < self.missing, np.nan, latent.round().clip(1, 5))
        readers, cases = (
            [f"{c}{i + 1}" for i in range(n)] for c, n in zip("RC", shape[1:], strict=True)
        )
        return AnswerGrid(scores, ARMS, readers, cases, np.arange(self.cases))

    def draw_table(self, rng: np.random.Generator) -> pd.DataFrame:
        """Return one simulated study as a frame with `arm, reader, case, score`."""
        grid = self.draw_grid(rng)
        axes = {"arm": grid.arms, "reader": grid.readers, "case": grid.cases}
        index = pd.MultiIndex.from_product(axes.values(), names=list(axes))
        return pd.DataFrame({"score": grid.values.ravel()}, index).reset_index()

    def simulate_rejection_rates(self, studies: int, seed: int = 0) -> dict[str, float]:
        """Return the share of simulated studies with p < 0.05: false positives, or power."""
        rng, p_values = np.random.default_rng(seed), []
        for _ in range(studies):
            pairs = self.draw_grid(rng).select_complete(*ARMS)
            mean, vgc = (
                compute_claim(compute_difference_merit(pairs)),
                compute_claim(compute_vgc_merit(pairs), null=0.5),
            )
            p_values.append([mean.p, vgc.p, mean.models.random.p])
        rates = (np.array(p_values, dtype=float) < ALPHA).mean(axis=0).tolist()
        return dict(zip(("mean score", "VGC AUC", "textbook"), rates, strict=True))


ASSUMED_VARIANCES = Variances(
    arm_reader=round(Scenario.sd_reader_arm**2, 3),
    arm_case=round(Scenario.sd_case_arm**2, 3),
    residual=round(Scenario.sd_error**2 + ROUNDING_VARIANCE, 3),
)
"""The variances of the default `Scenario`, for planning without a pilot."""
