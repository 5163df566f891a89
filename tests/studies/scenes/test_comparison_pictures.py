from studies.datasets import services
from studies.scenes.denoisers.comparisons import load_evaluation, start_comparison
from tests.support.jobs import run_jobs
from tests.support.scenes import QUICK_TRIALS


def test_deleting_a_volume_removes_its_pictures_and_keeps_the_scores(
    cast, client_of, volume, django_capture_on_commit_callbacks
):
    comparison = start_comparison(
        cast.project, None, name="C", volumes=[volume], filters=[], views=1, **QUICK_TRIALS
    )
    run_jobs()
    comparison.refresh_from_db()
    before, old_name = load_evaluation(comparison), comparison.file.name
    assert before.crops.size
    with django_capture_on_commit_callbacks(execute=True):
        services.delete_object(volume.case.dataset, cast.coordinator)
    comparison.refresh_from_db()
    after = load_evaluation(comparison)
    assert after.crops.size == after.flip_maps.size == 0
    assert after.results.scores == before.results.scores
    assert not comparison.file.storage.exists(old_name)
    assert "no pictures" in client_of(cast.coordinator).get(comparison.get_absolute_url()).text
