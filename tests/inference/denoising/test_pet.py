from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from inference.denoising.pet import apply_gaussian_filter, denoise_pet
from inference.denoising.suv_validation import require_plausible_suv
from inference.errors import InputError
from inference.volumes.volume import Geometry, Units
from tests.support.models import build_box_blur_graph, build_scaling_graph, open_test_engine
from tests.support.phantoms import make_small_scan


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 28, 32), (32, 1, 7), (31, 27, 29)])
@pytest.mark.parametrize("spacing_mm", [None, (2.0, 2.0, 7.0)])
def test_an_identity_model_returns_any_scan_unchanged(shape, spacing_mm):
    scan = make_small_scan().crop_to_box(tuple(slice(-side, None) for side in shape))
    result = denoise_pet(scan, open_test_engine(build_scaling_graph(), spacing_mm=spacing_mm))
    assert result.geometry == scan.geometry
    assert np.array_equal(result.voxels_zyx, scan.voxels_zyx)


def test_a_model_sees_its_own_voxel_size_and_only_the_body():
    scan = make_small_scan(noise=0)
    scan = scan.with_voxels(np.pad(scan.voxels_zyx, ((0, 0), (40, 40), (40, 40))))
    engine, shapes = open_test_engine(build_scaling_graph(0.5), spacing_mm=(2.0, 2.0, 6.0)), []
    run = engine.run
    engine.run = lambda tile: shapes.append(tile.shape[1:]) or run(tile)
    result = denoise_pet(scan, engine)
    ((depth, height, width),) = shapes
    assert depth == 16
    assert 38 <= height <= 56
    assert 50 <= width <= 68
    assert result.voxels_zyx.sum() == pytest.approx(scan.voxels_zyx.sum() / 2, rel=0.005)


def test_the_bladder_rule_hides_a_hot_tumour_from_the_model_and_puts_it_back():
    scan = make_small_scan(seed=25, noise=0)
    hot = scan.voxels_zyx >= 3
    result = denoise_pet(
        scan, open_test_engine(build_box_blur_graph(), bladder_rule=True)
    ).voxels_zyx
    assert scan.voxels_zyx.max() > 20
    assert np.array_equal(result[hot], scan.voxels_zyx[hot])
    assert result[ndimage.binary_dilation(hot) & ~hot].max() <= 3


@pytest.mark.parametrize("units", [Units.HU, Units.ARBITRARY])
def test_other_units_are_refused(units):
    with pytest.raises(InputError, match=f"in {units.value} units"):
        denoise_pet(
            replace(make_small_scan(), units=units), open_test_engine(build_scaling_graph())
        )


def test_values_that_are_not_finite_are_refused_going_in_and_coming_out():
    with pytest.raises(InputError, match="not finite"):
        denoise_pet(make_small_scan(), open_test_engine(build_scaling_graph(np.nan)))
    scan = make_small_scan()
    scan.voxels_zyx[3, 3, 3] = np.inf
    with pytest.raises(InputError, match="not finite"):
        denoise_pet(scan, open_test_engine(build_scaling_graph()))


def test_a_gaussian_has_its_width_in_millimetres_along_each_axis():
    point = np.zeros((41, 41, 41), np.float32)
    point[20, 20, 20] = 1
    scan = replace(make_small_scan(), voxels_zyx=point, geometry=Geometry((1.0, 2.0, 3.0)))
    spread = apply_gaussian_filter(scan, 12).voxels_zyx
    halves = [spread[22, 20, 20], spread[20, 23, 20], spread[20, 20, 26]]
    assert halves == pytest.approx([spread.max() / 2] * 3, rel=1e-3)


@pytest.mark.parametrize(("factor", "offset"), [(4000, 0), (1e-3, 0), (0, 0), (500, -1000)])
def test_becquerels_fractions_and_hounsfield_units_are_not_suv(factor, offset):
    scan = make_small_scan()
    require_plausible_suv(scan)
    with pytest.raises(InputError, match="cannot be SUV"):
        require_plausible_suv(scan.with_voxels(scan.voxels_zyx * factor + offset))
