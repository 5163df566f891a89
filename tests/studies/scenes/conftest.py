import pytest

from studies.scenes.scenes import save_scene
from tests.support.scenes import store_ct_volume


@pytest.fixture
def volume(cast):
    return store_ct_volume(cast.project)


@pytest.fixture
def scene(cast, volume):
    return save_scene(volume, "Ribs", cast.coordinator, preset="bone")
