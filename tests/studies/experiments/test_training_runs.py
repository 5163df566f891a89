import pytest
from django.urls import reverse

from inference.errors import InputError
from studies.core.jobs.start import cancel_job, retry_job
from studies.experiments import runs
from studies.experiments.denoising import denoise_dataset
from tests.support.jobs import run_jobs

pytestmark = pytest.mark.usefixtures("small_recipe")


@pytest.mark.slow
def test_training_from_the_page_gives_tables_and_a_denoiser(cast, coordinator, dataset):
    low, high = dataset.arms.all()
    form = {"name": "Ours", "inputs": low.pk, "target": high.pk, "recipe": "readroom"}
    url = reverse("experiments:new-run", args=[cast.project.pk, "pairs", dataset.pk])
    assert coordinator.get(url).context["form"].initial == {"inputs": [low], "target": high}
    page = coordinator.post(url, form | {"epochs": 2, "folds": 2}).url
    run_jobs()
    run = cast.project.training_runs.get()
    assert [stage for stage, _ in run.histories] == ["Fold 1", "Fold 2", "Final model"]
    assert {row[1] for row in run.measurements} == {f"Case {n}, Low 30%" for n in range(3)}
    text = coordinator.get(page).text
    assert "Similarity to High count" in text
    assert "Lesion SUVpeak" in text
    assert coordinator.get(f"{page}plots/figure-1-loss-after-each-epoch-on.svg").status_code == 200
    assert coordinator.get(page, {"epochs": 6}, headers={"HX-Request": "true"}).status_code == 204
    denoise_dataset(dataset, None, run.denoiser)
    run_jobs()
    assert dataset.arms.get(name="Ours").stimuli.count() == 3


@pytest.mark.slow
def test_cancelled_run_on_passes_resumes_from_checkpoint(cast, dataset, monkeypatch):
    from training.pet.trainer import PetPatchSampler

    monkeypatch.setattr("studies.core.jobs.execution.PROGRESS_INTERVAL_S", 0)
    arms = list(dataset.arms.all())
    run = runs.start_training(
        cast.project, None, name="Passes", source="passes", inputs=arms, epochs=3, folds=0
    )
    draw, batches = PetPatchSampler.__call__, []

    def count_batches(sampler, rng):
        batches.append(rng)
        if len(batches) == 4 + 7:  # the sample's batches, then the first step of epoch 3
            cancel_job(run.job, cast.coordinator)
        return draw(sampler, rng)

    monkeypatch.setattr(PetPatchSampler, "__call__", count_batches)
    run_jobs()
    retry_job(run.job, cast.coordinator)
    run_jobs()
    run.refresh_from_db()
    assert run.denoiser.ready
    assert len(batches) == (4 + 7) + (4 + 3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"folds": 4}, "at least 4 subjects"),
        ({"folds": 1}, "folds must be 0"),
        ({"target": None}, "high-count target"),
        ({"name": "vhc"}, "already a denoiser"),
        ({"source": "passes"}, "at least two passes"),
    ],
)
def test_start_training_rejects_invalid_options_without_a_job(cast, dataset, changes, cause):
    low, high = dataset.arms.all()
    options = {"name": "Ours", "source": "pairs", "inputs": [low], "target": high} | changes
    with pytest.raises(InputError, match=cause):
        runs.start_training(cast.project, None, **options)
    assert not cast.project.jobs.exists()


def test_start_training_rejects_repeated_pass(cast, dataset):
    inputs = [dataset.arms.first()] * 2
    with pytest.raises(InputError, match="each arm once"):
        runs.start_training(cast.project, None, name="Ours", source="passes", inputs=inputs)
