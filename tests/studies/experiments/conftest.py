import pytest

from inference.networks.registry import NetworkSpec
from studies.datasets.services import create_dataset
from studies.experiments.denoisers import get_pet_denoisers
from tests.support.paired_cases import add_paired_case
from training.pet import recipes


@pytest.fixture
def add_case():
    return add_paired_case


@pytest.fixture
def dataset(cast, add_case):
    dataset = create_dataset(cast.project, cast.coordinator, "Pairs")
    for seed in range(3):
        add_case(dataset, seed)
    return dataset


@pytest.fixture
def coordinator(cast, client_of):
    return client_of(cast.coordinator)


@pytest.fixture
def vhc(cast):
    return get_pet_denoisers(cast.project).get(name="VHC")


@pytest.fixture
def gaussian(cast):
    return get_pet_denoisers(cast.project).get(name="Gaussian")


@pytest.fixture
def small_recipe(monkeypatch):
    recipe = recipes.RECIPES["readroom"]
    changes = {
        "network": NetworkSpec(name="pet-residual", options={"widths": [8, 8]}),
        "settings": recipe.settings.model_copy(update={"steps_per_epoch": 3}),
        "patch_zyx": (16, 16, 16),
    }
    monkeypatch.setitem(recipes.RECIPES, "readroom", recipe.model_copy(update=changes))
