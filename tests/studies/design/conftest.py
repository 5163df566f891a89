import pytest

from tests.support.studies import create_locked_phase, create_small_dataset, make_block


@pytest.fixture
def stills(cast):
    return create_small_dataset(cast.project, kind="still", cases=6)


@pytest.fixture
def phase(cast, stills):
    return create_locked_phase(cast, make_block(stills))
