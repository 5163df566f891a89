"""Worst-case crops and copies with inserted lesions hold patients' pixels."""

from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from inference.errors import InputError
from inference.lesions.settings import LesionSettings
from studies.datasets import services
from studies.datasets.models import Case, Dataset, Stimulus, Subject
from studies.design.models import FrozenStimulus
from studies.fidelity import checks
from studies.fidelity.insertion import start_lesion_insertion
from studies.fidelity.models import CaseCopy
from tests.support.jobs import run_jobs
from tests.support.studies import create_locked_phase, create_small_dataset, make_block


def copy_with_lesions(dataset, name):
    settings = LesionSettings(diameters_mm=(10,), contrasts=(4,))
    copy, _ = start_lesion_insertion(dataset, None, settings, name=name, most_in_a_case=1)
    run_jobs()
    return copy


def list_image_paths():
    return [
        Path(file.path)
        for stimulus in Stimulus.objects.all()
        for file in (stimulus.file, stimulus.thumbnail)
    ]


def run_link_migration():
    """Run the data migration on historical models, which have no signal handlers."""
    module = import_module("studies.fidelity.migrations.0003_link_copies_to_sources")
    apps = MigrationLoader(connection).project_state().apps
    for operation in module.Migration.operations:
        operation.code(apps, SimpleNamespace(connection=connection))


def test_copies_of_real_scans_are_not_simulated(check):
    assert not check.gallery.simulated
    assert not copy_with_lesions(check.dataset, "Copy").simulated


def test_deleting_dataset_deletes_every_copy_and_file(
    cast, check, client_of, django_capture_on_commit_callbacks
):
    copy_with_lesions(copy_with_lesions(check.dataset, "Copy"), "Copy of copy")
    paths, client = list_image_paths(), client_of(cast.coordinator)
    assert (
        "“Copy”, “Copy of copy”, “Worst cases" in client.get(check.dataset.get_absolute_url()).text
    )
    with django_capture_on_commit_callbacks(execute=True):
        assert client.delete(f"/api/datasets/{check.dataset_id}/").status_code == 204
    assert (Dataset.objects.count(), Subject.objects.count()) == (0, 0)
    assert paths
    assert not any(path.exists() for path in paths)


def test_deleting_case_deletes_only_its_copies(cast, check, client_of):
    copy_with_lesions(check.dataset, "Copy")
    deleted, kept = check.dataset.cases.all()
    services.delete_object(deleted, cast.coordinator)
    assert list(Subject.objects.all()) == [kept.subject]
    assert Case.objects.count() == 4
    assert client_of(cast.coordinator).get(check.get_absolute_url()).text.count("/worst/") == 2


def test_deleting_copy_keeps_its_source(cast, check):
    services.delete_object(copy_with_lesions(check.dataset, "Copy"), cast.coordinator)
    services.delete_object(check.gallery, cast.coordinator)
    assert Stimulus.objects.filter(case__dataset=check.dataset).count() == 2


def test_copy_in_a_study_blocks_deletion_of_its_source(cast, check):
    create_locked_phase(cast, make_block(create_small_dataset(cast.project, name="Studied")))
    CaseCopy.objects.create(
        source=check.dataset.cases.last(), case=FrozenStimulus.objects.first().case
    )
    case_count = Case.objects.count()
    with pytest.raises(InputError, match="in use by a study"):
        services.delete_object(check.dataset, cast.coordinator)
    assert Case.objects.count() == case_count


def test_case_deleted_during_a_check_leaves_no_crop(cast, check, monkeypatch):
    apply_denoiser, call_count = checks.apply_denoiser, 0

    def delete_then_denoise(*arguments):
        nonlocal call_count
        if (call_count := call_count + 1) == 2:
            services.delete_object(check.dataset.cases.first(), cast.coordinator)
        return apply_denoiser(*arguments)

    monkeypatch.setattr(checks, "apply_denoiser", delete_then_denoise)
    denoiser = cast.project.denoisers.get(name=check.denoiser_name)
    settings = LesionSettings(diameters_mm=(10,), contrasts=(4,))
    second = checks.start_check(check.dataset, None, denoiser, settings, lesions_of_each_kind=2)
    run_jobs(allow_failure=True)
    second.job.refresh_from_db()
    assert "deleted while the job was running" in second.job.error
    assert Dataset.objects.count() == 2


def test_migration_links_stored_copies(check):
    copy_with_lesions(check.dataset, "Copy")
    expected = set(CaseCopy.objects.values_list("source", "case"))
    CaseCopy.objects.all().delete()
    run_link_migration()
    assert set(CaseCopy.objects.values_list("source", "case")) == expected


@pytest.mark.parametrize("deleted_kind", ["dataset", "case"])
def test_migration_deletes_crops_of_deleted_scans(
    cast, check, deleted_kind, django_capture_on_commit_callbacks
):
    CaseCopy.objects.all().delete()
    target = check.dataset if deleted_kind == "dataset" else check.dataset.cases.first()
    services.delete_object(target, cast.coordinator)
    paths = list_image_paths()
    with django_capture_on_commit_callbacks(execute=True):
        run_link_migration()
    counts = [model.objects.count() for model in (Dataset, Subject, Case)]
    assert counts == ([0, 0, 0] if deleted_kind == "dataset" else [2, 1, 3])
    assert {path for path in paths if path.exists()} == set(list_image_paths())
