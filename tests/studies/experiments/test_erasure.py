import pytest

from inference.errors import InputError
from studies.core.jobs.start import cancel_job
from studies.datasets import services
from studies.datasets.regions import get_region_mask
from studies.datasets.store import get_or_create_arm, get_or_create_case, load_volume
from studies.experiments.runs import start_training
from studies.reports.pet.validation import ValidationReport
from training.pet.pairs import AnnotatedScan


@pytest.fixture
def run(cast, dataset):
    """A queued run with the slices, measurements and checkpoint that training stores."""
    low, high = dataset.arms.all()
    run = start_training(cast.project, None, name="Ours", source="pairs", inputs=[low], target=high)
    validation = ValidationReport()
    for case in dataset.cases.all():
        noisy, target = (load_volume(arm.stimuli.get(case=case)) for arm in (low, high))
        liver = get_region_mask(case.regions.get(kind="liver"), noisy)
        validation.add_scan(
            AnnotatedScan(case.label, case.label, None, liver), low.name, noisy, noisy, target
        )
    run.measurements, run.example = validation.rows, validation.example.model_dump_json()
    run.sample = [[[1.0]]] * 3
    run.save()
    run.checkpoint_directory.mkdir(parents=True)
    return run


@pytest.mark.parametrize(
    ("kind", "expected_subjects"),
    [("case", {"Case 1", "Case 2"}), ("arm", set()), ("dataset", set())],
)
def test_deletion_erases_slices_and_measurements_of_runs(
    cast, coordinator, dataset, run, kind, expected_subjects, django_capture_on_commit_callbacks
):
    target = {"case": dataset.cases.first(), "arm": dataset.arms.last(), "dataset": dataset}[kind]
    with pytest.raises(InputError, match="Cancel it first"):
        services.delete_object(target, cast.coordinator)
    cancel_job(run.job, cast.coordinator)
    with django_capture_on_commit_callbacks(execute=True):
        services.delete_object(target, cast.coordinator)
    run.refresh_from_db()
    assert (run.sample, run.example) == ([], "")
    assert {row[0] for row in run.measurements} == expected_subjects
    assert not run.checkpoint_directory.exists()
    page = coordinator.get(run.get_absolute_url()).text
    assert "were deleted" in page
    assert ("Liver NSTD" in page) == bool(expected_subjects)


def test_deleting_unread_case_or_arm_keeps_run(cast, dataset, run):
    for target in (get_or_create_case(dataset, "Empty"), get_or_create_arm(dataset, "Vendor")):
        services.delete_object(target, cast.coordinator)
    run.refresh_from_db()
    assert run.example
    assert not run.data_erased
