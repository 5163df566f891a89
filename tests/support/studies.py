"""Small datasets and studies, made through the product's own services."""

import numpy as np

from inference.volumes.volume import Geometry, Units, Volume
from studies.datasets.models import Dataset
from studies.datasets.store import get_or_create_arm, get_or_create_case, store_still, store_volume
from studies.design import library
from studies.design.lifecycle import create_study, lock_study
from studies.design.protocol import Block, Protocol
from tests.support.jobs import run_jobs

ARMS = ("standard", "vhc")


def create_small_dataset(project, *, name="Scans", cases=4, arms=ARMS, kind="volume"):
    """Create a dataset of seeded noise that differs in each case and arm."""
    dataset = Dataset.objects.create(project=project, name=name, simulated=True)
    generator = np.random.default_rng(1)
    for number in range(1, cases + 1):
        case = get_or_create_case(dataset, f"Case {number:02}")
        for arm in arms:
            if kind == "volume":
                voxels = generator.uniform(0.5, 3, (12, 10, 8)).astype(np.float32)
                volume = Volume(voxels, Geometry((4.0, 4.0, 4.0)), Units.SUV)
                store_volume(case, get_or_create_arm(dataset, arm), volume, {})
            else:
                pixels = generator.integers(0, 256, (24, 32, 3), dtype=np.uint8)
                store_still(case, get_or_create_arm(dataset, arm), pixels, {})
    return dataset


def make_block(dataset, /, **fields):
    defaults = {
        "key": "main",
        "name": "Main",
        "dataset": dataset.name,
        "kind": dataset.arms.first().stimuli.first().kind,
        "arms": [arm.name for arm in dataset.arms.all()],
        "questions": [library.QUALITY],
    }
    return Block(**defaults | fields)


def create_draft_study(cast, *blocks, **settings):
    defaults = {"title": "Image quality", "seed": 1, "min_gap": 1, "consent": "I agree."}
    primary = next((b.questions[0].key for b in blocks if b.questions and not b.practice), None)
    protocol = Protocol(**defaults | {"primary": primary, "blocks": blocks} | settings)
    return create_study(cast.coordinator, cast.project, "Test study", protocol)


def create_locked_phase(cast, *blocks, **settings):
    """Create and lock a study, prepare its media, and return its main phase."""
    phase = lock_study(cast.coordinator, create_draft_study(cast, *blocks, **settings))
    run_jobs()
    return phase
