"""A metric that is defined in this module alone reaches the API, the exports and the reports."""

import json

import numpy as np
import pytest
from django.urls import reverse
from PIL import Image
from typer.testing import CliRunner

from inference.metrics.registry import METRICS, Direction, MetricDefinition, MetricScope
from readroom.commands.metrics import app
from studies.datasets.regions import add_ellipsoid, get_region_mask
from studies.datasets.store import load_still, load_volume
from tests.support.jobs import run_jobs
from tests.support.scripted_responses import (
    close_and_unblind,
    get_api_url,
    get_page_url,
    make_quality_answers,
    parse_csv_rows,
    simulate_reading,
)
from tests.support.studies import create_locked_phase, create_small_dataset, make_block

ARMS = ("reference", "standard", "vhc")


def compute_max_error(pair):
    return float(np.abs(pair.test - pair.reference).max())


def compute_suv_median(sample):
    return float(np.median(sample.volume.voxels_zyx[sample.mask_zyx]))


MAX_ERROR = MetricDefinition(
    key="MaxError",
    label="Largest error",
    function=f"{__name__}:compute_max_error",
    scopes=(MetricScope.VOLUME, MetricScope.STILL),
    direction=Direction.LOWER,
    precision=3,
)
SUV_MEDIAN = MetricDefinition(
    key="SUVmedian",
    label="Lesion SUVmedian",
    function=f"{__name__}:compute_suv_median",
    scopes=(MetricScope.LESION,),
    direction=Direction.UNCHANGED,
    precision=2,
)


@pytest.fixture(autouse=True)
def register_toy_metrics():
    METRICS.extend([MAX_ERROR, SUV_MEDIAN])
    yield
    del METRICS[-2:]


@pytest.fixture
def client(cast, client_of):
    return client_of(cast.coordinator)


@pytest.fixture
def pet_dataset(cast):
    dataset = create_small_dataset(cast.project, arms=ARMS)
    for case in dataset.cases.all():
        add_ellipsoid(case, "Node", "lesion", (12, 16, 20), (6, 6, 6))
    return dataset


def run_study(cast, dataset, **block_fields):
    phase = create_locked_phase(cast, make_block(dataset, arms=ARMS[1:], **block_fields))
    simulate_reading(phase, 1, make_quality_answers)
    close_and_unblind(cast, phase)
    run_jobs()
    return phase


def get_exported_values(response, metric):
    rows = parse_csv_rows(response)
    return [
        float(row["value"]) for row in rows if (row["measure"], row["arm"]) == (metric.key, "vhc")
    ]


def get_analysis(analyses, title):
    [analysis] = (analysis for analysis in analyses if analysis["measure"] == title)
    return analysis


def assert_volume_metrics(dataset, analyses, export, report):
    errors, medians = [], []
    for case in dataset.cases.all():
        reference, _, volume = (load_volume(case.stimuli.get(arm__name=arm)) for arm in ARMS)
        errors.append(np.abs(volume.voxels_zyx - reference.voxels_zyx).max())
        medians.append(np.median(volume.voxels_zyx[get_region_mask(case.regions.get(), volume)]))
    assert get_exported_values(export, MAX_ERROR) == pytest.approx(errors)
    assert get_exported_values(export, SUV_MEDIAN) == pytest.approx(medians)
    for group, metric, expected in (
        ("similarity", MAX_ERROR, errors),
        ("uptake", SUV_MEDIAN, medians),
    ):
        comparisons = get_analysis(analyses[group], metric.label)["comparisons"]
        [comparison] = (comparison for comparison in comparisons if comparison["arm"] == "vhc")
        assert comparison["arm_values"] == pytest.approx(expected)
        assert bool(comparison["equivalence"]) == (metric is SUV_MEDIAN)
        assert metric.label in report.text


def test_toy_metrics_appear_in_dataset_api_export_and_report(client, pet_dataset):
    url = f"/api/evaluations/{pet_dataset.pk}/"
    client.get(url)
    run_jobs()
    report = client.get(reverse("experiments:report", args=[pet_dataset.pk]))
    assert_volume_metrics(
        pet_dataset, client.get(url).json(), client.get(f"{url}measurements/"), report
    )


def test_toy_metrics_appear_in_study_api_export_and_report(cast, client, pet_dataset):
    phase = run_study(cast, pet_dataset)
    results = client.get(get_api_url(phase)).json()
    export, report = (
        client.get(get_page_url(phase, "download", name))
        for name in ("measurements.csv", "report.html")
    )
    assert_volume_metrics(pet_dataset, results["measurements"][0], export, report)
    tracked_keys = {row["metric"] for row in results["questions"][0]["analysis"]["metric_tracking"]}
    assert tracked_keys == {"NRMSE", "PSNR", "SSIM", MAX_ERROR.key}


def test_toy_metric_appears_in_study_of_stills(cast, client):
    dataset = create_small_dataset(cast.project, arms=ARMS, kind="still")
    phase = run_study(cast, dataset, reference="reference")
    expected = []
    for case in dataset.cases.all():
        reference, _, still = (load_still(case.stimuli.get(arm__name=arm)) / 255 for arm in ARMS)
        expected.append(np.abs(still - reference).max())
    export = client.get(get_page_url(phase, "download", "measurements.csv"))
    assert get_exported_values(export, MAX_ERROR) == pytest.approx(expected)
    analyses = client.get(get_api_url(phase)).json()["measurements"][0]["similarity"]
    assert get_analysis(analyses, MAX_ERROR.key)["comparisons"][0]["arm_values"] == pytest.approx(
        expected
    )
    assert MAX_ERROR.key in client.get(get_page_url(phase, "download", "report.html")).text


def test_toy_metric_appears_in_metrics_command(tmp_path):
    paths = [str(tmp_path / f"{level}.png") for level in (51, 102)]
    for path, level in zip(paths, (51, 102), strict=True):
        Image.new("RGB", (16, 16), (level,) * 3).save(path)
    values = json.loads(CliRunner().invoke(app, [*paths, "--json"]).stdout)
    assert list(values) == ["nrmse", "psnr_db", "ssim", "flip", "maxerror", "measured"]
    assert values["maxerror"] == pytest.approx(0.2)
