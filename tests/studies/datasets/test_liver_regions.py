"""A case has one liver region, and one that was stored with several counts once."""

import numpy as np
import pytest

from studies.datasets.liver_rows import average_liver_rows
from studies.datasets.regions import (
    PROPOSED,
    add_region,
    copy_regions,
    get_case_grid,
    get_liver_mask,
)
from tests.support.dataset_factories import GRID, make_box_mask, save_volume


@pytest.fixture
def case(tmp_path, dataset, import_source):
    import_source(save_volume(tmp_path / "p1.nii"))
    return dataset.cases.get()


def add_liver(method, case, client, tmp_path, import_source):
    if method == "import":
        return import_source(save_volume(tmp_path / "p1_liver.nii", make_box_mask(5)))[0].detail
    if method == "reclassify":
        region = add_region(case, "Spot", "other", make_box_mask(5) > 0)
        return client.post(f"/regions/{region.pk}/", {"kind": "liver"}, follow=True).text
    body = {"case": case.pk, "kind": "liver", "centre_mm": GRID.to_patient_mm((5, 5, 3)).tolist()}
    return client.post("/api/regions/", body, "application/json").text


@pytest.mark.parametrize("method", ["import", "reclassify", "ellipsoid"])
def test_second_liver_region_is_not_added(case, client, tmp_path, import_source, method):
    first = add_region(case, "Liver", "liver", make_box_mask(2) > 0)
    assert "liver region" in add_liver(method, case, client, tmp_path, import_source)
    assert case.regions.get(kind="liver") == first
    assert case.regions.filter(kind="other").count() == (method != "ellipsoid")


@pytest.mark.parametrize("method", ["import", "reclassify", "ellipsoid"])
def test_proposed_liver_region_is_replaced(case, client, tmp_path, import_source, method):
    add_region(case, "Liver", "liver", make_box_mask(2) > 0, PROPOSED)
    add_liver(method, case, client, tmp_path, import_source)
    placed = case.regions.get()
    assert (placed.kind, placed.origin == PROPOSED) == ("liver", False)
    assert (
        add_region(case, "Liver", "liver", make_box_mask(3) > 0, PROPOSED)
        == case.regions.get()
        == placed
    )


def test_stored_case_with_two_livers_gives_their_union(
    case, client, tmp_path, import_source, dataset
):
    masks = make_box_mask(2) > 0, np.roll(make_box_mask(2), 5, axis=2) > 0
    for mask in masks:
        add_region(case, "Liver", "other", mask)
    case.regions.update(kind="liver")
    assert "has 2 liver regions" in client.get(case.get_absolute_url()).text
    import_source(save_volume(tmp_path / "p2.nii"))
    copy, grid = dataset.cases.exclude(pk=case.pk).get(), get_case_grid(case)
    copy_regions(case, copy, grid)
    assert copy.regions.count() == 1
    for checked_case in (case, copy):
        np.testing.assert_array_equal(get_liver_mask(checked_case, grid), masks[0] | masks[1])


def test_average_liver_rows_merges_only_one_stimulus_liver_measures():
    lesions = [("a", "Lesion 1", "SUVmax", 4.0), ("a", "Lesion 2", "SUVmax", 6.0)]
    other_case = ("b", "Liver (2)", "NSTD", 0.5)
    livers = [("a", "Liver", "NSTD", 0.25), ("a", "Liver (2)", "NSTD", 0.75)]
    assert average_liver_rows([*livers, *lesions, other_case]) == [
        ("a", "Liver", "NSTD", 0.5),
        *lesions,
        other_case,
    ]
