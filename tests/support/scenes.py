"""Small CT volumes and rendered datasets in a project, and a site with a live view."""

import subprocess
import sys
from contextlib import contextmanager

from tests.support.commands import build_user_environment
from tests.support.site import run_site

SMALL_OPTIONS = {"width": 40, "height": 32, "max_spp": 40, "filters": ["gaussian"]}
QUICK_TRIALS = {
    "side": 32,
    "reference_spp": 60,
    "clip_frames": 3,
    "clip_side": 32,
    "timed_size": (32, 32),
}


def render_dataset(cast, *scenes, **options):
    from studies.scenes.options import RenderingOptions
    from studies.scenes.renderings import start_rendering
    from tests.support.jobs import run_jobs

    options = RenderingOptions(**SMALL_OPTIONS | options)
    rendering = start_rendering(cast.project, "Renders", scenes, options, None)
    run_jobs()
    return rendering


def get_stimuli_by_arm(rendering):
    from studies.datasets.models import Stimulus

    stimuli = Stimulus.objects.filter(case__dataset=rendering.dataset)
    return {stimulus.arm.name: stimulus for stimulus in stimuli}


def store_ct_volume(project, volume=None, label="Phantom", *, simulated=True):
    from inference.rendering.phantom import build_ct_phantom
    from studies.datasets.services import create_dataset
    from studies.datasets.store import (
        STANDARD_ARM,
        get_or_create_arm,
        get_or_create_case,
        store_volume,
    )

    dataset = create_dataset(project, None, simulated=simulated)
    volume = volume or build_ct_phantom(seed=len(label), side=40)
    return store_volume(
        get_or_create_case(dataset, label), get_or_create_arm(dataset, STANDARD_ARM), volume
    )


SEED = """
import sys
from pathlib import Path
from readroom.bootstrap import setup_django
setup_django()
from inference.volumes.files import read_volume
from tests.support.users import create_project_users
from tests.support.scenes import store_ct_volume
volume = read_volume(Path(sys.argv[1])) if sys.argv[1] else None
print(store_ct_volume(create_project_users().project, volume).pk)
"""


@contextmanager
def run_live_site(home, volume_file=""):
    """Yield the URL of a site with the test users and one volume, and that of its live view."""
    from tests.support.requirements import REPOSITORY_ROOT

    seeded = subprocess.run(
        [sys.executable, "-c", SEED, str(volume_file)],
        env=build_user_environment(READROOM_HOME=home),
        cwd=REPOSITORY_ROOT,
        capture_output=True,
        text=True,
    )
    assert seeded.returncode == 0, seeded.stderr
    with run_site(home) as url:
        yield url, f"{url}/volumes/{seeded.stdout.strip()}/live/"


def record_frames(page):
    """From now on, `window.framesSeen` lists the samples, width and time of each drawn frame."""
    page.evaluate(
        """() => {
            window.framesSeen = [];
            document.querySelector("#picture").addEventListener("frame", ({ detail }) =>
                framesSeen.push({ ...detail, at: performance.now() }));
        }"""
    )
