import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from inference.denoising.engines import Engine, EngineName
from inference.denoising.model import ModelCard, OnnxModel
from inference.denoising.tiling import TileLayout, run_tiled


def blur_tile(tile):
    return ndimage.uniform_filter(tile, (1, *[5] * (tile.ndim - 1)), mode="constant")


def generate_noise(shape):
    return np.random.default_rng(0).random((2, *shape), np.float32)


@given(
    shape=st.lists(st.integers(1, 45), min_size=1, max_size=3),
    multiple=st.sampled_from([1, 2, 4]),
    max_pixels=st.integers(1, 20_000),
)
def test_tiles_equal_the_whole_in_any_number_of_dimensions(shape, multiple, max_pixels):
    def network(tile):
        assert not any(side % multiple for side in tile.shape[1:])
        return blur_tile(tile)

    image, layout = generate_noise(shape), TileLayout(multiple=multiple, border=2)
    tiled = run_tiled(network, image, layout, max_pixels)
    assert tiled.shape == image.shape
    np.testing.assert_allclose(tiled, run_tiled(network, image, layout, 10**9), atol=1e-6)


@given(
    shape=st.lists(st.integers(1, 45), min_size=1, max_size=3),
    multiple=st.sampled_from([1, 2, 4]),
    max_pixels=st.integers(1, 20_000),
    share=st.sampled_from([0, 0.001, 0.02, 0.5]),
)
def test_cropped_tiles_equal_single_pass_inside_output_mask(shape, multiple, max_pixels, share):
    def network(tile):
        assert not any(side % multiple for side in tile.shape[1:])
        return blur_tile(tile)

    image, layout = generate_noise(shape), TileLayout(multiple=multiple, border=2)
    output_mask = image[0] < share
    tiled = run_tiled(network, image, layout, max_pixels, output_mask=output_mask)
    whole = run_tiled(network, image, layout, 10**9)
    np.testing.assert_allclose(tiled[:, output_mask], whole[:, output_mask], atol=1e-6)


def test_run_tiled_skips_tiles_outside_output_mask():
    sizes = []

    def network(tile):
        sizes.append(tile[0].size)
        return tile

    image, output_mask = generate_noise((100, 100)), np.eye(100, dtype=bool)
    run_tiled(network, image, TileLayout(border=2), 1000, output_mask=output_mask)
    assert sum(sizes) < 0.5 * output_mask.size


@given(shape=st.lists(st.integers(1, 40), min_size=2, max_size=2), side=st.integers(1, 20))
def test_a_model_of_fixed_shape_returns_awkward_shapes_unchanged(shape, side):
    def identity(tile):
        assert tile.shape[1:] == (side, side)
        return tile

    image = generate_noise(shape)
    assert np.array_equal(
        run_tiled(identity, image, TileLayout(fixed_shape=(side, side)), 1), image
    )


def test_tiles_keep_to_the_budget_and_report_progress():
    sizes, reports = [], []

    def network(tile):
        sizes.append(tile[0].size)
        return tile

    image = generate_noise((90, 50, 60))
    run_tiled(
        network, image, TileLayout(multiple=2, border=4), 60_000, lambda *r: reports.append(r)
    )
    assert max(sizes) <= 60_000
    assert sum(sizes) < 1.6 * image[0].size
    assert reports[-1] == (len(sizes), len(sizes))


@pytest.mark.parametrize(("fits", "succeeds"), [(3000, True), (10, False)])
def test_a_device_that_runs_out_of_memory_gets_smaller_tiles(fits, succeeds):
    class LimitedMemoryEngine(Engine):
        name = EngineName.PYTORCH

        def release_memory(self):
            pass

        def run(self, tile):
            if tile[0].size > fits:
                raise MemoryError
            return blur_tile(tile)

    engine = LimitedMemoryEngine(
        OnnxModel(b"", ModelCard(name="Blur", modality="render", layout=TileLayout(border=2)))
    )
    image = generate_noise((100, 100))
    if succeeds:
        np.testing.assert_allclose(engine.denoise(image), blur_tile(image), atol=1e-6)
    else:
        with pytest.raises(MemoryError):
            engine.denoise(image)
