import subprocess
import sys
from pkgutil import resolve_name

import numpy as np
import pytest

from inference.metrics.registry import (
    FLIP,
    METRICS,
    TPSNR,
    MetricScope,
    compute_metrics,
    describe_directions,
    get_metric_keys_by_column,
    list_metrics,
)
from inference.metrics.sequences import ClipPair
from inference.modalities import Modality


def test_listing_metrics_imports_no_image_library():
    code = "import sys, inference.metrics.registry; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"scipy", "skimage", "flip_evaluator", "pandas"}


def test_every_metric_has_unique_names_and_a_function():
    for attribute in ("key", "label", "field_name"):
        assert len({getattr(metric, attribute) for metric in METRICS}) == len(METRICS)
    assert all(callable(resolve_name(metric.function)) for metric in METRICS)


def test_stored_keys_are_those_of_released_measurements():
    keys_by_scope = {
        scope: {metric.key for metric in list_metrics(scope, Modality.PET)} for scope in MetricScope
    }
    assert keys_by_scope[MetricScope.VOLUME] >= {"NRMSE", "PSNR", "SSIM"}
    assert keys_by_scope[MetricScope.LIVER] >= {"NSTD", "Liver SUVmean"}
    assert keys_by_scope[MetricScope.LESION] >= {"SUVmean", "SUVmax", "SUVpeak"}
    stills = list_metrics(MetricScope.STILL, Modality.RENDER)
    assert {(metric.key_with_unit, metric.field_name) for metric in stills} >= {
        ("PSNR (dB)", "psnr_db"),
        ("SSIM", "ssim"),
        ("FLIP", "flip"),
    }


def test_list_metrics_filters_by_modality():
    assert list_metrics(MetricScope.LESION, Modality.MR) == []
    assert "NRMSE" in [metric.key for metric in list_metrics(MetricScope.STILL)]
    assert "NRMSE" not in [
        metric.key for metric in list_metrics(MetricScope.STILL, Modality.RENDER)
    ]


def test_score_table_columns_list_higher_is_better_first():
    expected = [("psnr", "PSNR"), ("ssim", "SSIM"), ("nrmse", "NRMSE"), ("flip", "FLIP")]
    assert list(get_metric_keys_by_column().items()) == expected


def test_describe_directions_names_each_metric():
    stills = list_metrics(MetricScope.STILL, Modality.RENDER)
    assert describe_directions(stills) == "Higher PSNR and SSIM are better, and lower FLIP."
    assert describe_directions([FLIP]) == "Lower FLIP is better."
    assert describe_directions(list_metrics(MetricScope.LESION)) == ""


def test_clip_metric_measures_flicker():
    reference = np.zeros((3, 4, 4, 3))
    flickering = reference + np.array([0, 0.1, 0])[:, None, None, None]
    assert compute_metrics(ClipPair(flickering, reference), MetricScope.CLIP)[
        TPSNR
    ] == pytest.approx(20)
