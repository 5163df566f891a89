"""Running a network over an image or volume of any size, in tiles that fit a budget."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt, PositiveInt

Pixels = NDArray[np.float32]
"""(channels, *space)"""
Mask = NDArray[np.bool_]
"""(*space)"""
ProgressCallback = Callable[[int, int], None]
_Span = tuple[slice, slice]
"""Along one axis: the input range of a tile, and the output range that it writes."""
_Tile = tuple[_Span, ...]


class TileLayout(BaseModel, frozen=True):
    """The input shapes that a network accepts, and the radius of its receptive field."""

    multiple: PositiveInt = 1
    border: NonNegativeInt | None = None
    """None if every input pixel can change every output pixel, so that tiles would show seams."""
    fixed_shape: tuple[PositiveInt, ...] | None = None


def run_tiled(
    network: Callable[[Pixels], Pixels],
    image: Pixels,
    layout: TileLayout,
    max_pixels: int,
    report_progress: ProgressCallback | None = None,
    output_mask: Mask | None = None,
) -> Pixels:
    """Return the output of one pass of `network` over `image`, computed in tiles.

    The image is mirrored at its far ends to a shape that fits `layout`. A tile exceeds `max_pixels`
    only if its borders require it. Tiles are cropped to `output_mask`, and the result outside it is
    undefined.
    """
    shape = image.shape[1:]
    padded = [
        max(_round_up(size, layout.multiple), min_size)
        for size, min_size in zip(shape, layout.fixed_shape or shape, strict=True)
    ]
    tiles = list(product(*_plan_spans(padded, layout, max_pixels)))
    if output_mask is not None and output_mask.any() and len(tiles) > 1 and not layout.fixed_shape:
        tiles = _crop_tiles(tiles, output_mask, layout)
    result = None
    for tile_count, spans in enumerate(tiles, 1):
        reads, writes = zip(*spans, strict=True)
        output = network(_read_tile(image, reads))
        if len(tiles) == 1 and output.shape[1:] == tuple(padded):
            result = output
        else:
            if result is None:
                result = np.zeros((len(output), *padded), np.float32)
            output_slices = (slice(w.start - r.start, w.stop - r.start) for r, w in spans)
            result[:, *writes] = output[:, *output_slices]
        if report_progress:
            report_progress(tile_count, len(tiles))
    assert result is not None
    return result[:, *map(slice, shape)]


def _read_tile(image: Pixels, reads: tuple[slice, ...]) -> Pixels:
    """Return a contiguous tile of `image`, mirrored where `reads` pass its far ends."""
    sides = list(zip(reads, image.shape[1:], strict=True))
    extra = [max(read.stop - size, 0) for read, size in sides]
    if not any(extra):
        return np.ascontiguousarray(image[:, *reads])
    # The mirror image can need pixels from before the start of a narrow tile.
    starts = [max(min(read.start, 2 * size - read.stop), 0) for read, size in sides]
    part = image[:, *(slice(start, read.stop) for start, read in zip(starts, reads, strict=True))]
    mirrored = np.pad(part, [(0, 0), *((0, count) for count in extra)], mode="symmetric")
    return np.ascontiguousarray(mirrored[:, *(slice(r.start - r.stop, None) for r in reads)])


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _plan_spans(shape: list[int], layout: TileLayout, max_pixels: int) -> list[list[_Span]]:
    border = _round_up(layout.border or 0, layout.multiple)
    if layout.fixed_shape:
        sides = zip(shape, layout.fixed_shape, strict=True)
        return [
            _split_axis(size, side, _compute_fixed_border(side, layout)) for size, side in sides
        ]
    if layout.border is None or math.prod(shape) <= max_pixels:
        return [_split_axis(size, size, 0) for size in shape]
    choices = [_list_even_splits(size, border, layout.multiple) for size in shape]

    def compute_cost(choice: tuple[tuple[int, int], ...]) -> tuple[int, int]:
        pixels = math.prod(side for side, _ in choice)
        return max(pixels - max_pixels, 0), pixels * math.prod(count for _, count in choice)

    best = min(product(*choices), key=compute_cost)
    return [_split_axis(size, side, border) for size, (side, _) in zip(shape, best, strict=True)]


def _crop_tiles(tiles: list[_Tile], output_mask: Mask, layout: TileLayout) -> list[_Tile]:
    """Return `tiles` cropped to `output_mask`, largest first so that its memory can be reused."""
    step, border = layout.multiple, _round_up(layout.border or 0, layout.multiple)
    cropped_tiles = []
    for spans in tiles:
        part = output_mask[tuple(write for _, write in spans)]
        if not part.any():
            continue
        tile = []
        for axis, (read, write) in enumerate(spans):
            mask_indices = np.flatnonzero(
                part.any(axis=tuple(set(range(part.ndim)) - {axis}))
            ).tolist()
            start = write.start + mask_indices[0] // step * step
            stop = write.start + _round_up(mask_indices[-1] + 1, step)
            input_span = slice(max(start - border, read.start), min(stop + border, read.stop))
            tile.append((input_span, slice(start, stop)))
        cropped_tiles.append(tuple(tile))
    return sorted(
        cropped_tiles, key=lambda tile: -math.prod(read.stop - read.start for read, _ in tile)
    )


def _compute_fixed_border(side: int, layout: TileLayout) -> int:
    """Return the border of a fixed-shape tile: at most a quarter of `side`."""
    max_border = side // 4 // layout.multiple * layout.multiple
    return (
        max_border
        if layout.border is None
        else min(max_border, _round_up(layout.border, layout.multiple))
    )


def _list_even_splits(size: int, border: int, multiple: int) -> list[tuple[int, int]]:
    """Return each (tile side, tile count) that covers `size` with the least overlap."""
    inner = size - 2 * border
    counts = range(2, min(inner // max(border, multiple), 32) + 1)
    return [(size, 1)] + [
        (_round_up(-(-inner // count), multiple) + 2 * border, count) for count in counts
    ]


def _split_axis(size: int, side: int, border: int) -> list[_Span]:
    starts = [*range(0, size - side, max(side - 2 * border, 1)), size - side]
    cuts = [0, *(start + border for start in starts[1:]), size]
    return [
        (slice(start, start + side), slice(cuts[n], cuts[n + 1])) for n, start in enumerate(starts)
    ]
