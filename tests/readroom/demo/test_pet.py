import pytest
from django.urls import reverse

from readroom.demo.pet import build_pet_studies


@pytest.mark.slow
def test_build_pet_studies_gives_results_and_reuses_its_studies(cast, client_of, monkeypatch):
    monkeypatch.setattr("readroom.demo.scans.PET_CASE_COUNT", 3)
    open_study, finished = build_pet_studies(cast.project, cast.coordinator, None)
    dataset = cast.project.datasets.get()
    assert (dataset.baseline_arm.name, dataset.reference_arm.name) == ("Standard", "High count")
    assert open_study.main_phase.ended_at is None
    page = client_of(cast.coordinator).get(reverse("results:overview", args=[finished.pk])).text
    assert "Simulated R01" in page
    assert "Download report" in page
    assert build_pet_studies(cast.project, cast.coordinator, None) == (open_study, finished)
