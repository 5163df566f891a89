"""Small datasets and locked studies for the reading room's tests."""

from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from django.utils import timezone
from scipy import ndimage

from inference.volumes.volume import Geometry, Units, Volume
from studies.datasets.models import Dataset
from studies.datasets.store import (
    get_or_create_arm,
    get_or_create_case,
    store_still,
    store_video,
    store_volume,
)
from studies.design.enrolment import enrol_readers
from studies.design.lifecycle import create_study, lock_study
from studies.design.models import Reader
from studies.design.protocol import Block, Protocol
from studies.design.question_types.scale import ScaleQuestion
from tests.support.jobs import run_jobs

ARMS = ("Grainy", "Velvet")
QUALITY = ScaleQuestion(
    key="quality",
    text="Overall quality",
    labels=("Very poor", "Poor", "Moderate", "Good", "Excellent"),
)
GEOMETRY = Geometry((4.0, 4.0, 3.0), (-50.0, -30.0, 100.0))


def make_noisy_and_smooth(shape, seed, level=1.0):
    """Return one array for each of `ARMS`. The second compresses far better."""
    noisy = level * np.random.default_rng(seed).uniform(0.2, 1.0, shape)
    return dict(zip(ARMS, (noisy, ndimage.uniform_filter(noisy, 7)), strict=True))


def make_pet_volume(voxels_zyx, geometry=GEOMETRY):
    return Volume(np.asarray(voxels_zyx, np.float32), geometry, Units.SUV)


def write_video(path, frames, rate=10):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate=Fraction(rate))
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *frames[0].shape[:2], "bgr0"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def add_case(dataset, label, arms):
    """Add a case. `arms` maps names to volumes, to stills or to stacks of frames."""
    case = get_or_create_case(dataset, label)
    for name, content in arms.items():
        arm = get_or_create_arm(dataset, name)
        if isinstance(content, Volume):
            store_volume(case, arm, content)
        elif content.ndim == 3:
            store_still(case, arm, content)
        else:
            with TemporaryDirectory() as directory:
                write_video(path := Path(directory, "clip.mkv"), content)
                store_video(case, arm, path)
    return case


def make_dataset(project, kind, cases=2):
    dataset = Dataset.objects.create(project=project, name=f"Secret {kind}s", simulated=True)
    for number in range(cases):
        if kind == "volume":
            arrays = make_noisy_and_smooth((30, 20, 24), number, level=3)
            arms = {name: make_pet_volume(voxels) for name, voxels in arrays.items()}
        else:
            shape = (48, 64, 3) if kind == "still" else (5, 48, 64, 3)
            arrays = make_noisy_and_smooth(shape, number, level=255)
            arms = {name: pixels.astype(np.uint8) for name, pixels in arrays.items()}
        add_case(dataset, f"Patient-{number}", arms)
    return dataset


def build_block(dataset, **changes):
    kind = dataset.cases.first().stimuli.first().kind
    arms = tuple(dataset.arms.values_list("name", flat=True))
    defaults = {"key": f"{kind}s", "name": "For the team", "questions": (QUALITY,), "arms": arms}
    return Block(dataset=dataset.name, kind=kind, **defaults | changes)


def create_locked_phase(cast, *blocks, prepared=True, **settings):
    """Return the main phase of a new study."""
    defaults = {"title": "Image quality", "consent": "Please take part.", "seed": 1, "min_gap": 0}
    protocol = Protocol(blocks=blocks, primary=blocks[-1].questions[0].key, **defaults | settings)
    study = create_study(cast.coordinator, cast.project, "Velvet against Grainy", protocol)
    phase = lock_study(cast.coordinator, study)
    if prepared:
        run_jobs()
    return phase


def create_admitted_reader(phase):
    """Return a new reader who has completed consent and the display check."""
    (reader,) = enrol_readers(phase)
    Reader.objects.filter(pk=reader.pk).update(
        consent_version=phase.protocol.consent_version,
        consented_at=timezone.now(),
        display_check={"passed": True},
    )
    return Reader.objects.get(pk=reader.pk)
