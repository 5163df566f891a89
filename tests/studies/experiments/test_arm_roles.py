"""The stored baseline, reference and origin decide results; names and order do not."""

import pytest
from django.urls import reverse

from inference.errors import InputError
from studies.datasets import services
from studies.datasets.models import Arm
from studies.datasets.store import get_or_create_arm, get_or_create_case, store_volume
from studies.experiments.count_levels import match_arms
from studies.experiments.denoisers import delete_denoiser
from studies.experiments.denoising import denoise_dataset
from tests.support.forms import get_form_values
from tests.support.jobs import run_jobs
from tests.support.phantoms import make_small_scan


def create_scans(cast, arm_names, **arm_options):
    dataset = services.create_dataset(cast.project, None, "Scans")
    for seed in range(2):
        for index, name in enumerate(arm_names):
            arm = get_or_create_arm(dataset, name, **arm_options)
            store_volume(
                get_or_create_case(dataset, f"P{seed}"),
                arm,
                make_small_scan(seed, 0.2 / (index + 1)),
            )
    return dataset


def get_evaluation(client, dataset):
    client.get(f"/api/evaluations/{dataset.pk}/")
    run_jobs()
    return client.get(f"/api/evaluations/{dataset.pk}/").json()


def get_training_initial(client, dataset):
    url = reverse("experiments:new-run", args=[dataset.project_id, "pairs", dataset.pk])
    return client.get(url).context["form"].initial


@pytest.mark.parametrize("name", ["Vendor full-dose AI", "Reference", "AI 100%"])
def test_arm_name_does_not_select_reference(cast, coordinator, name):
    dataset = create_scans(cast, ["Standard", name])
    assert get_evaluation(coordinator, dataset)["reference_arm"] == "Standard"
    assert get_training_initial(coordinator, dataset) == {"target": None}
    count_levels = coordinator.get(reverse("experiments:count-levels", args=[cast.project.pk]))
    assert not count_levels.context["form"].initial


def test_arms_created_together_need_explicit_roles(cast, coordinator, gaussian):
    dataset = create_scans(cast, ["High count", "Low"], assign_roles=False)
    high, low = dataset.arms.all()
    assert get_evaluation(coordinator, dataset)["similarity"] == []
    assert "has no baseline arm" in coordinator.get(dataset.get_absolute_url()).text
    with pytest.raises(InputError, match="Choose the arm to denoise"):
        denoise_dataset(dataset, None, gaussian)
    roles = {"baseline_arm": str(low.pk), "reference_arm": str(high.pk)}
    url = f"/api/datasets/{dataset.pk}/arm-roles/"
    assert coordinator.put(url, roles, "application/json").json().items() >= roles.items()
    denoise_dataset(dataset, None, gaussian)
    assert dataset.arms.get(name="Gaussian").denoising.source_arm == low
    assert get_evaluation(coordinator, dataset)["reference_arm"] == "High count"
    assert get_training_initial(coordinator, dataset) == {"inputs": [low], "target": high}


def test_role_rejects_arm_of_another_dataset(cast, coordinator, dataset):
    other = create_scans(cast, ["Standard"])
    roles = {"baseline_arm": str(other.arms.get().pk)}
    response = coordinator.put(f"/api/datasets/{dataset.pk}/arm-roles/", roles, "application/json")
    assert response.status_code == 400
    assert "arm of this dataset" in response.text


def test_denoised_arm_keeps_origin_after_source_is_deleted(cast, coordinator, gaussian):
    dataset = create_scans(cast, ["Standard"])
    denoise_dataset(dataset, None, gaussian, name="50% AI")
    run_jobs()
    services.delete_object(dataset.arms.get(name="Standard"), cast.coordinator)
    arm = dataset.arms.get()
    assert get_evaluation(coordinator, dataset)["reference_arm"] == ""
    for route in ("datasets:detail", "experiments:denoise", "experiments:evaluation"):
        page = coordinator.get(reverse(route, args=[dataset.pk])).text
        assert "Standard through Gaussian (6 mm FWHM)" in page
    assert coordinator.get(f"/api/arms/{arm.pk}/").json()["origin"] == "denoised"
    with pytest.raises(InputError, match="A denoiser made"):
        match_arms(arm, arm, cast.coordinator)
    with pytest.raises(InputError, match="another name"):
        get_or_create_arm(dataset, "50% ai", Arm.Origin.IMPORTED)


def test_default_denoiser_does_not_change_after_use(coordinator, dataset, vhc):
    url = reverse("experiments:denoise", args=[dataset.pk])
    for name in ("30% AI", "50% AI"):
        values = get_form_values(coordinator.get(url), "denoiser")
        coordinator.post(url, values | {"name": name})
        assert dataset.arms.get(name=name).denoising.denoiser == vhc


@pytest.mark.parametrize(
    ("route", "field"),
    [
        ("datasets:rename", "name"),
        ("datasets:set-arm-roles", "reference_arm"),
        ("experiments:reference", "reference"),
    ],
)
def test_stale_form_does_not_revert_another_edit(coordinator, dataset, route, field):
    page = {"name": "datasets:detail", "reference": "experiments:evaluation"}.get(field, route)
    opened = get_form_values(coordinator.get(reverse(page, args=[dataset.pk])), field)
    url, low = reverse(route, args=[dataset.pk]), dataset.arms.get(name="Low 30%")
    assert coordinator.post(url, opened | {field: str(low.pk)}).status_code == 302
    assert "another edit was made" in coordinator.post(url, opened).text
    dataset.refresh_from_db()
    assert str(low.pk) in (dataset.name, str(dataset.reference_arm_id))


def test_stale_etag_is_refused(coordinator, dataset):
    low, high = (str(arm.pk) for arm in dataset.arms.all())
    for row_url, action, first, second in [
        (f"/api/datasets/{dataset.pk}/", "", {"name": "A"}, {"name": "B"}),
        (
            f"/api/datasets/{dataset.pk}/",
            "arm-roles/",
            {"baseline_arm": high},
            {"baseline_arm": low},
        ),
        (f"/api/evaluations/{dataset.pk}/", "reference/", {"arm": low}, {"arm": high}),
    ]:
        headers = {"If-Match": coordinator.get(row_url)["ETag"]}
        first_status, second_status = (
            coordinator.put(row_url + action, data, "application/json", headers=headers).status_code
            for data in (first, second)
        )
        assert (first_status < 300, second_status) == (True, 412)


def test_denoiser_of_rendered_arm_cannot_be_deleted(cast, dataset):
    denoiser = cast.project.denoisers.create(name="Ours", source="uploaded", sha256="a" * 64)
    arm = get_or_create_arm(
        dataset, "Ours 1 SPP", Arm.Origin.RENDERED, {"model_sha256": denoiser.sha256}
    )
    with pytest.raises(InputError, match="made an arm"):
        delete_denoiser(denoiser, cast.coordinator)
    services.delete_object(arm, cast.coordinator)
    delete_denoiser(denoiser, cast.coordinator)
    assert not cast.project.denoisers.filter(name="Ours").exists()
