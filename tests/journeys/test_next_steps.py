"""Pages preselect the next step's inputs, and do not offer actions that cannot succeed."""

import numpy as np
from django.template.loader import render_to_string
from django.urls import reverse
from playwright.sync_api import expect

from studies.core.jobs.start import cancel_job, retry_job
from studies.datasets.arms import set_arm_role
from studies.datasets.regions import add_region, get_case_grid
from studies.design.lifecycle import close_study
from studies.design.models import Study
from studies.experiments.denoisers import get_pet_denoisers
from studies.experiments.denoising import denoise_dataset
from studies.experiments.models import GAUSSIAN_NAME
from studies.fidelity.sources import INSERTED_ORIGIN_PREFIX
from tests.support.browser import sign_in
from tests.support.jobs import run_jobs
from tests.support.scenes import store_ct_volume
from tests.support.studies import (
    create_draft_study,
    create_locked_phase,
    create_small_dataset,
    make_block,
)


def start_denoising(cast, dataset):
    gaussian = get_pet_denoisers(cast.project).get(name=GAUSSIAN_NAME)
    return denoise_dataset(dataset, cast.coordinator, gaussian)


def test_a_study_starts_from_the_dataset_that_was_open_with_its_template(cast, client_of):
    stills = create_small_dataset(cast.project, name="Stills", kind="still", cases=1)
    create_small_dataset(cast.project, name="Newer", cases=1)
    url = reverse("design:list", args=[cast.project.pk])
    form = client_of(cast.coordinator).get(url, {"dataset": stills.pk}).context["form"]
    assert form.initial == {"dataset": stills, "preset": "rendering"}


def test_inserted_lesions_lead_to_the_detection_template(cast, client_of):
    case = create_small_dataset(cast.project, cases=1).cases.get()
    add_region(
        case,
        "Inserted 1",
        "lesion",
        np.ones_like(get_case_grid(case).voxels_zyx, bool),
        INSERTED_ORIGIN_PREFIX,
    )
    response = client_of(cast.coordinator).get(reverse("design:list", args=[cast.project.pk]))
    assert response.context["form"].initial["preset"] == "detection"


def test_the_page_of_a_server_error_needs_no_request():
    assert "<h1>Something went wrong</h1>" in render_to_string("500.html")


def test_a_dataset_shows_work_that_was_left_undone(cast, client_of):
    dataset, client = create_small_dataset(cast.project, cases=1), client_of(cast.coordinator)
    cancel_job(job := start_denoising(cast, dataset), cast.coordinator)
    assert "Run again" in client.get(dataset.get_absolute_url()).text
    retry_job(job, cast.coordinator)
    run_jobs()
    assert "Run again" not in client.get(dataset.get_absolute_url()).text


def test_count_levels_offer_only_pet_and_begin_with_the_high_count_arm(cast, client_of):
    store_ct_volume(cast.project)
    dataset = create_small_dataset(cast.project, arms=["Standard", "High count"], cases=1)
    set_arm_role(dataset, "reference", dataset.arms.get(name="High count"), None)
    url = reverse("experiments:count-levels", args=[cast.project.pk])
    form = client_of(cast.coordinator).get(url).context["form"]
    assert [arm.name for arm in form.fields["clinical"].queryset] == ["Standard", "High count"]
    assert form.initial["full_count"].name == "High count"


def test_a_template_refuses_a_dataset_with_nothing_to_compare(cast, client_of):
    dataset = create_small_dataset(cast.project, arms=["standard"], cases=1)
    url = reverse("design:list", args=[cast.project.pk])
    for preset in ("pet", "rendering", "detection"):
        response = client_of(cast.coordinator).post(url, {"preset": preset, "dataset": dataset.pk})
        assert "no two arms to compare" in response.context["form"].errors["dataset"][0]
    assert not Study.objects.exists()


def test_a_draft_shows_the_job_that_makes_its_images_in_place_of_their_absence(cast, client_of):
    dataset = create_small_dataset(cast.project, arms=["standard"])
    job = start_denoising(cast, dataset)
    study = create_draft_study(cast, make_block(dataset))
    text = client_of(cast.coordinator).get(study.get_absolute_url()).text
    assert job.title in text
    assert "has no volume" not in text


def test_a_statistician_is_offered_only_what_they_may_do(cast, client_of):
    dataset, client = create_small_dataset(cast.project), client_of(cast.statistician)
    study = create_locked_phase(cast, make_block(dataset)).study
    job = start_denoising(cast, dataset)
    results = reverse("results:overview", args=[study.pk])
    assert "Cancel" not in client.get(job.get_absolute_url()).text
    assert "Close study" not in client.get(results).text
    close_study(cast.coordinator, study)
    assert reverse("design:unblind", args=[study.pk]) in client.get(results).text


def test_the_first_page_names_studies_to_staff_alone(cast, client_of):
    study = create_draft_study(cast)
    is_listed = [
        study.name in client_of(user).get("/").text for user in (cast.statistician, cast.reader)
    ]
    assert is_listed == [True, False]


def test_a_job_that_ends_leaves_what_is_being_typed(cast, live_server, page):
    dataset = create_small_dataset(cast.project, cases=1)
    start_denoising(cast, dataset)
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(live_server.url + reverse("experiments:denoise", args=[dataset.pk]))
    page.get_by_label("Name of the new arm").fill("Half typed")
    run_jobs()
    expect(page.locator(".job[data-state=done]")).to_be_visible()
    expect(page.get_by_label("Name of the new arm")).to_have_value("Half typed")
