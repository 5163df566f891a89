import pytest

from studies.datasets.importing.execution import import_path
from studies.datasets.importing.options import ImportOptions
from studies.datasets.services import create_dataset


@pytest.fixture
def dataset(cast):
    return create_dataset(cast.project, cast.coordinator, "Scans")


@pytest.fixture
def import_source(dataset, cast):
    """`import_source(path, **options)` imports into `dataset`, and returns the outcomes."""

    def run_import(path, **options):
        return import_path(dataset, path, cast.coordinator, ImportOptions(**options))

    return run_import


@pytest.fixture
def client(client_of, cast):
    return client_of(cast.coordinator)


@pytest.fixture
def stored_files(settings):
    return lambda: sorted(path for path in settings.MEDIA_ROOT.rglob("*") if path.is_file())
