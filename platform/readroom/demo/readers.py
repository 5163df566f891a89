"""Simulated readers, whose scores depend on image noise alone and so prove nothing."""

import numpy as np
from numpy.typing import NDArray

from studies.datasets.store import load_volume
from studies.design.enrolment import enrol_readers
from studies.design.models import Phase
from studies.reading.submissions import Answer, save_answers


def simulate_readers(phase: Phase, count: int, seed: int) -> None:
    """Enrol `count` simulated readers in `phase`, and store a score for each presentation."""
    rng = np.random.default_rng(seed)
    frozen = phase.stimuli.select_related("stimulus")
    noise = {
        stimulus.pk: _compute_log_roughness(load_volume(stimulus.stimulus).voxels_zyx)
        for stimulus in frozen
    }
    median_noise = np.median(list(noise.values()))
    for reader in enrol_readers(phase, count, simulated=True):
        intercept, noise_slope = rng.normal(3.5, 0.3), rng.normal(1.0, 0.15)
        for presentation in reader.get_schedule().order_by("case__label", "left__arm"):
            latent_score = (
                intercept
                - noise_slope * (noise[presentation.left_id] - median_noise)
                + rng.normal(0, 0.5)
            )
            score = int(np.clip(round(latent_score), 1, 5))
            save_answers(presentation, [Answer(question=phase.protocol.primary, value=score)])


def _compute_log_roughness(voxels_zyx: NDArray[np.float32]) -> float:
    """Return the log of the median relative difference between neighbouring body voxels."""
    voxels, neighbours = voxels_zyx[::4, :, 1:], voxels_zyx[::4, :, :-1]
    body = voxels > max(float(voxels.mean()), 0)
    return float(np.log(np.median(np.abs(voxels - neighbours)[body] / voxels[body]) + 1e-6))
