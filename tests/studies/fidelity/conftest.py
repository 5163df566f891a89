import pytest

from inference.lesions.settings import LesionSettings
from studies.datasets.services import create_dataset
from studies.datasets.store import get_or_create_arm, get_or_create_case, store_volume
from studies.experiments.denoisers import add_gaussian
from studies.fidelity.checks import start_check
from tests.support.fidelity import make_cylinder
from tests.support.jobs import run_jobs


@pytest.fixture
def check(cast):
    """A finished check on two cases, A and B, of a dataset that is not marked as simulated."""
    dataset = create_dataset(cast.project, None, "Scans")
    for seed, label in enumerate("AB"):
        volume = make_cylinder(seed, slice_count=20)
        store_volume(
            get_or_create_case(dataset, label), get_or_create_arm(dataset, "Standard"), volume
        )
    denoiser = add_gaussian(cast.project, cast.coordinator, 12)
    settings = LesionSettings(diameters_mm=(10,), contrasts=(4,))
    check = start_check(dataset, cast.coordinator, denoiser, settings, lesions_of_each_kind=4)
    run_jobs()
    check.refresh_from_db()
    assert check.gallery.cases.count() == 4
    return check
