import csv
import html
import re
from dataclasses import replace

import numpy as np
import pytest
from django.urls import reverse
from scipy import stats

from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.volume import Geometry, Units
from studies.core.models import Job
from studies.datasets.models import Subject
from studies.datasets.regions import PROPOSED, add_ellipsoid
from studies.datasets.services import create_dataset
from studies.datasets.store import get_or_create_arm, get_or_create_case, load_volume, store_volume
from studies.experiments.denoising import denoise_dataset, plan_denoising
from studies.experiments.measurement_tables import build_measurement_frame
from studies.experiments.measurements import ensure_dataset_measured
from studies.experiments.simulation import add_simulated_case
from tests.support.jobs import run_jobs
from tests.support.phantoms import LESION_MM, LIVER_MM, make_small_scan


def measure_and_load_frame(dataset):
    ensure_dataset_measured(dataset, None)
    run_jobs()
    return build_measurement_frame(dataset)


def get_plot_responses(client, url, **query):
    page = client.get(url, query).text
    return [
        client.get(html.unescape(url))
        for url in re.findall(r'<img src="([^"]+/plots/[^"]+)"', page)
    ]


def test_exported_values_and_tests_equal_those_computed_from_the_voxels(
    coordinator, dataset, gaussian
):
    denoise_dataset(dataset, None, gaussian)
    run_jobs()
    assert ensure_dataset_measured(dataset, None) is None
    text = coordinator.get(f"/api/evaluations/{dataset.pk}/measurements/").content.decode(
        "utf-8-sig"
    )
    rows = {
        (r["case"], r["arm"], r["measure"]): float(r["value"])
        for r in csv.DictReader(text.splitlines())
    }
    maxima = {"Low 30%": [], "Gaussian": [], "High count": []}
    for case in dataset.cases.all():
        for stimulus in case.stimuli.all():
            volume, key = load_volume(stimulus), (case.label, stimulus.arm.name)
            lesion = volume.voxels_zyx[make_ellipsoid_mask(volume, LESION_MM, (9, 9, 9))].astype(
                float
            )
            liver = volume.voxels_zyx[make_ellipsoid_mask(volume, LIVER_MM)].astype(float)
            assert rows[*key, "SUVmean"] == pytest.approx(lesion.mean())
            assert rows[*key, "NSTD"] == pytest.approx(stats.variation(liver, ddof=1))
            assert ((*key, "PSNR") in rows) == (stimulus.arm.name != "High count")
            maxima[stimulus.arm.name].append(lesion.max())
    query = {"against": dataset.arms.get(name="High count").pk}
    result = coordinator.get(f"/api/evaluations/{dataset.pk}/", query).json()
    (suv_max,) = (
        analysis for analysis in result["uptake"] if analysis["measure"] == "Lesion SUVmax"
    )
    assert len(suv_max["comparisons"]) == 2
    for comparison in suv_max["comparisons"]:
        expected = stats.ttest_rel(maxima[comparison["arm"]], maxima["High count"])
        assert comparison["paired_t"]["p"] == pytest.approx(expected.pvalue)


def test_page_starts_one_job_for_missing_measurements(coordinator, dataset):
    measure_and_load_frame(dataset)
    add_ellipsoid(dataset.cases.first(), "Node", "lesion", LIVER_MM, (6, 6, 6))
    page = reverse("experiments:evaluation", args=[dataset.pk])
    for _ in range(2):
        assert "Measure Pairs" in coordinator.get(page).text
    assert Job.objects.filter(state=Job.State.QUEUED).count() == 1
    run_jobs()
    assert (build_measurement_frame(dataset)["lesion"] == "Node").sum() == 2 * 3


def test_outdated_values_leave_the_tables(dataset):
    before = measure_and_load_frame(dataset)
    first, second, _ = dataset.cases.all()
    first.regions.get(name="Tumour").delete()
    second.stimuli.filter(arm__name="High count").update(stale=True)
    after = build_measurement_frame(dataset)
    assert set(after.query("lesion == 'Tumour'")["case"]) == {"Case 1", "Case 2"}
    assert set(after.query("measure == 'PSNR'")["case"]) == {"Case 0", "Case 2"}
    assert len(before.query("measure == 'PSNR'")) == 3


def test_another_reference_gives_other_similarities(coordinator, dataset):
    assert set(measure_and_load_frame(dataset).query("measure == 'SSIM'")["arm"]) == {"Low 30%"}
    url = reverse("experiments:reference", args=[dataset.pk])
    coordinator.post(url, {"reference": dataset.arms.first().pk})
    assert set(measure_and_load_frame(dataset).query("measure == 'SSIM'")["arm"]) == {"High count"}


def test_what_cannot_be_measured_is_listed_with_its_cause(coordinator, dataset):
    first, second, _ = dataset.cases.all()
    vendor = get_or_create_arm(dataset, "<b>Vendor</b>")
    store_volume(first, vendor, replace(make_small_scan(), geometry=Geometry((3.9, 3.9, 3.0))))
    store_volume(second, vendor, replace(make_small_scan(), units=Units.ARBITRARY))
    rows = measure_and_load_frame(dataset).query("arm == '<b>Vendor</b>'")
    assert set(rows.query("case == 'Case 1'")["measure"]) == {"NSTD"}
    page = coordinator.get(reverse("experiments:evaluation", args=[dataset.pk])).text
    assert "not on the same grid" in page
    assert "not in SUV" in page
    assert "<b>" not in page
    assert ensure_dataset_measured(dataset, None) is None


@pytest.mark.parametrize("plane", ["axial", "sagittal"])
def test_a_case_has_slices_differences_and_a_profile(coordinator, dataset, plane):
    url = reverse("experiments:slices", args=[dataset.cases.first().pk])
    plots = get_plot_responses(coordinator, url, plane=plane)
    assert [plot["Content-Type"] for plot in plots] == ["image/svg+xml"] * 3


def test_count_levels_recover_clinical_count_fraction(cast, coordinator, dataset, add_case):
    measure_and_load_frame(dataset)
    low, high = dataset.arms.all()
    url = reverse("experiments:count-levels", args=[cast.project.pk])
    page = coordinator.get(url, {"clinical": low.pk, "full_count": high.pk}).text
    rates = re.search(r"Thinning to (\d+)%, (\d+)%, (\d+)%", page).groups()
    assert np.median([int(rate) for rate in rates]) == 30
    (plot,) = get_plot_responses(coordinator, url, clinical=low.pk, full_count=high.pk)
    assert plot.status_code == 200
    result_json = coordinator.get(f"/api/count-levels/{low.pk}/", {"full_count": high.pk}).json()
    assert result_json["match"]["shares"] == [int(rate) / 100 for rate in rates]
    assert (len(result_json["match"]["clinical_nstd"]), result_json["jobs"]) == (3, [])


def test_count_levels_report_missing_inputs(coordinator, dataset, gaussian):
    low, high = dataset.arms.all()
    dataset.cases.first().regions.all().delete()
    result_json = coordinator.get(f"/api/count-levels/{low.pk}/", {"full_count": high.pk}).json()
    assert (result_json["match"], result_json["cases_without_liver"]) == (None, {"Pairs": 1})
    assert [job["state"] for job in result_json["jobs"]] == ["queued"]
    denoised_arm = plan_denoising(dataset, gaussian).arm
    refusal = coordinator.get(
        f"/api/count-levels/{denoised_arm.pk}/", {"full_count": high.pk}
    ).json()
    assert "tells no count level" in refusal["detail"]


def test_a_liver_is_proposed_where_there_is_one(cast, coordinator):
    dataset = create_dataset(cast.project, None, "Mixed", simulated=True)
    whole = add_simulated_case(dataset, 3)
    drawn = measure_and_load_frame(dataset).query("measure == 'Liver SUVmean'")["value"].tolist()
    whole.regions.filter(kind="liver").delete()
    limb = dataset.cases.create(subject=whole.subject, label="Limb")
    store_volume(limb, dataset.arms.first(), make_small_scan())
    job = coordinator.post(f"/api/evaluations/{dataset.pk}/livers/").json()
    run_jobs()
    assert Job.objects.get(pk=job["id"]).result == {"not_found": ["Limb"]}
    proposed = (
        build_measurement_frame(dataset).query("measure == 'Liver SUVmean'")["value"].tolist()
    )
    assert proposed == pytest.approx(drawn, rel=0.08)


def test_manual_liver_region_replaces_proposed_region(coordinator, dataset):
    case = dataset.cases.first()
    case.regions.filter(kind="liver").update(origin=PROPOSED)
    measure_and_load_frame(dataset)
    body = {"case": case.pk, "kind": "liver", "centre_mm": [60, 56, 70], "radii_mm": [12, 12, 12]}
    assert coordinator.post("/api/regions/", body, "application/json").status_code == 201
    assert case.regions.get(kind="liver").origin != PROPOSED
    assert (
        len(
            measure_and_load_frame(dataset).query("case == 'Case 0' and measure == 'Liver SUVmean'")
        )
        == 2
    )


def test_the_subjects_are_described_as_far_as_they_are_known(coordinator, dataset):
    first, second, _ = (case.subject for case in dataset.cases.all())
    Subject.objects.filter(pk=first.pk).update(sex="F", age_years=40, weight_kg=81, height_m=1.8)
    Subject.objects.filter(pk=second.pk).update(age_years=60, weight_kg=70)
    measure_and_load_frame(dataset)
    result_json = coordinator.get(f"/api/evaluations/{dataset.pk}/").json()["subjects"]
    assert result_json["sexes"] == {"female": 1, "not stated": 2}
    assert (result_json["measures"]["bmi"]["n"], result_json["measures"]["bmi"]["mean"]) == (1, 25)
    page = coordinator.get(reverse("experiments:evaluation", args=[dataset.pk])).text
    assert "50.0 ± 14.1" in page


def test_subject_names_are_unique_for_similar_labels(dataset):
    for case, label in zip(dataset.cases.all(), ("Patient", "PATIENT", "NA"), strict=True):
        Subject.objects.filter(pk=case.subject_id).update(label=label)
    assert set(measure_and_load_frame(dataset)["subject"]) == {"Patient", "PATIENT#1", "NA#0"}


def test_liver_proposal_uses_pet_when_first_arm_is_ct(cast, coordinator, monkeypatch):
    dataset, seen = create_dataset(cast.project, None, "CT first"), []
    case = get_or_create_case(dataset, "Case 1")
    store_volume(case, get_or_create_arm(dataset, "CT"), replace(make_small_scan(), units=Units.HU))
    store_volume(case, get_or_create_arm(dataset, "PET"), make_small_scan())
    monkeypatch.setattr("inference.metrics.liver.propose_liver", seen.append)
    coordinator.post(f"/api/evaluations/{dataset.pk}/livers/")
    run_jobs()
    assert [volume.units for volume in seen] == [Units.SUV]


@pytest.mark.parametrize("page", ["evaluation", "report"])
def test_a_margin_that_cannot_be_used_is_not_replaced_by_the_default(coordinator, dataset, page):
    reply = coordinator.get(reverse(f"experiments:{page}", args=[dataset.pk]), {"margin": "7,5"})
    assert reply.status_code == 400
    assert "Equivalence margin (%): Enter a number." in reply.text
