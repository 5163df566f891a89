"""Reads regions from DICOM SEG and RTSTRUCT, and rasterizes them on an image's grid."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from inference.errors import InputError
from inference.volumes.archives import SourceFile
from inference.volumes.dicom.frames import DicomFrame, iter_frames
from inference.volumes.dicom.header import DAMAGED_FILE_MESSAGE, DicomHeader, HeaderReader
from inference.volumes.dicom.read import translate_parse_errors
from inference.volumes.dicom.stack import compute_frame_axes
from inference.volumes.dicom.tags import merge_tags
from inference.volumes.limits import check_voxel_count
from inference.volumes.masks import resample_mask
from inference.volumes.orientation import build_geometry
from inference.volumes.volume import Volume

Mask = NDArray[np.bool_]
Rasterizer = Callable[[Volume], Mask]


@dataclass(frozen=True)
class RegionSet:
    """The regions of one file. Its names and UIDs are the originals, and may identify."""

    frame_of_reference: str
    referenced_series_uid: str
    """The Series Instance UID of the images that it was drawn on, or "" if it has none."""
    regions: list[tuple[str, Rasterizer]]


def read_region_set(file: SourceFile) -> RegionSet:
    """Return the regions of a SEG or RTSTRUCT file, or raise `InputError` if it is damaged."""
    with translate_parse_errors():
        header = HeaderReader().read(file)
        if header.layers[0].is_truncated:
            raise InputError(DAMAGED_FILE_MESSAGE)
        return (
            _read_structure_set(header)
            if "StructureSetROISequence" in header
            else _read_segmentation(header)
        )


def _read_structure_set(header: DicomHeader) -> RegionSet:
    rois = {roi.get_number("ROINumber"): roi for roi in header.get_items("StructureSetROISequence")}
    regions: list[tuple[str, Rasterizer]] = []
    for roi in header.get_items("ROIContourSequence"):
        contours = [
            np.reshape(contour.get_numbers("ContourData"), (-1, 3))
            for contour in roi.get_items("ContourSequence")
            if contour.get_code("ContourGeometricType").startswith("CLOSED")
        ]
        name = rois[roi.get_number("ReferencedROINumber")].get_text("ROIName")
        regions.append(
            (name, partial(_rasterize_contours, [points for points in contours if len(points) > 2]))
        )
    referenced_uid = (
        series.get_text("SeriesInstanceUID")
        for frame in header.get_items("ReferencedFrameOfReferenceSequence")
        for study in frame.get_items("RTReferencedStudySequence")
        for series in study.get_items("RTReferencedSeriesSequence")
    )
    frames = (roi.get_text("ReferencedFrameOfReferenceUID") for roi in rois.values())
    return RegionSet(next(frames, ""), next(referenced_uid, ""), regions)


def _rasterize_contours(contours: list[NDArray[np.float64]], image: Volume) -> Mask:
    """Fill each slice from the nearest contour plane. A contour within another is a hole."""
    mask = np.zeros(image.voxels_zyx.shape, dtype=bool)
    if not contours:
        raise InputError("It has no closed contour.")
    contours = [image.geometry.to_index_ijk(points)[:, ::-1] for points in contours]
    spread = np.max([np.ptp(points, axis=0) for points in contours], axis=0)
    axis = int(spread.argmin())
    if spread[axis] > 0.5:
        raise InputError("Its contours are not parallel to the image's slices.")
    planes = defaultdict(list)
    for points in contours:
        planes[round(points[:, axis].mean() * 20) / 20].append(np.delete(points, axis, axis=1))
    depths = np.array(sorted(planes))
    # A plane represents a slab as thick as the smallest distance between planes. If there are
    # only two planes, each is one voxel thick: they may be separate findings.
    steps = np.diff(depths)[np.diff(depths) > 0.1]
    half_thickness = max(float(steps.min()) if len(steps) > 1 else 1.0, 1.0) / 2
    slices = np.moveaxis(mask, axis, 0)
    for index, target in enumerate(slices):
        nearest = depths[np.abs(depths - index).argmin()]
        if -half_thickness < nearest - index <= half_thickness:
            for depth in depths[np.abs(depths - nearest) <= 0.1]:
                for polygon in planes[depth]:
                    _toggle_inside(target, polygon)
    return mask


def _toggle_inside(plane: Mask, polygon: NDArray[np.float64]) -> None:
    """Invert the pixels whose centres lie in `polygon`, by the even-odd rule."""
    height, width = plane.shape
    (y0, x0), (y1, x1) = polygon.T, np.roll(polygon, -1, axis=0).T
    rows = np.arange(max(int(y0.min()), 0), min(int(y0.max()) + 2, height))
    row, edge = np.nonzero((y0 <= rows[:, None]) != (y1 <= rows[:, None]))
    crossing = x0[edge] + (rows[row] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    flips = np.zeros((len(rows), width + 1), dtype=int)
    np.add.at(flips, (row, np.clip(np.ceil(crossing), 0, width).astype(int)), 1)
    plane[rows] ^= flips.cumsum(axis=1)[:, :-1] % 2 == 1


def _read_segmentation(tags: DicomHeader) -> RegionSet:
    frames = list(iter_frames(tags))
    if not frames or not all(frame.has_geometry for frame in frames):
        raise InputError("It holds no segments or structures with a position in the patient.")
    regions: list[tuple[str, Rasterizer]] = []
    label_map = tags.get_code("SegmentationType") == "LABELMAP"
    for segment in tags.get_items("SegmentSequence"):
        number = int(segment.get_text("SegmentNumber"))
        kind = merge_tags(*segment.get_items("SegmentedPropertyTypeCodeSequence")).get_text(
            "CodeMeaning"
        )
        label = segment.get_text("SegmentLabel")
        name = label if kind.casefold() in label.casefold() else f"{label} {kind}"
        if label_map and number:
            regions.append((name, partial(_rasterize_segment, frames, number, number)))
        elif not label_map:
            segment_frames = [
                frame for frame in frames if frame.get_number("ReferencedSegmentNumber") == number
            ]
            threshold = (tags.get_number("MaximumFractionalValue") or 1) / 2
            regions.append((name, partial(_rasterize_segment, segment_frames, threshold, np.inf)))
    referenced_uid = merge_tags(*tags.get_items("ReferencedSeriesSequence")).get_text(
        "SeriesInstanceUID"
    )
    return RegionSet(tags.get_text("FrameOfReferenceUID"), referenced_uid, regions)


def _rasterize_segment(
    frames: list[DicomFrame], min_value: float, max_value: float, image: Volume
) -> Mask:
    """Stack `frames` by position, since a SEG usually omits empty frames, and resample them."""
    if not frames:
        raise InputError("It is empty.")
    first, axes = frames[0], compute_frame_axes(frames[0])
    positions = np.array([frame.position for frame in frames])
    offsets = (positions - positions[0]) @ axes.T
    depths = offsets[:, 2] - offsets[:, 2].min()
    gaps = np.diff(np.unique(depths.round(2)))
    step = abs(first.get_number("SpacingBetweenSlices") or first.get_number("SliceThickness") or 0)
    if not step:
        step = float(np.abs(image.geometry.steps_mm @ axes[2]).max())
    if len(gaps) and gaps.min() < 1.5 * step:  # adjacent slices give the actual step
        step = depths.max() / np.rint(gaps / np.median(gaps[gaps < 1.5 * gaps.min()])).sum()
    slice_indices = np.rint(depths / step).astype(int)
    if np.abs(offsets[:, :2]).max() > min(first.spacing) / 2 or (
        np.abs(depths / step - slice_indices).max() > 0.3
    ):
        raise InputError("Its slices are tilted or unevenly spaced.")
    check_voxel_count((*first.shape[::-1], int(slice_indices.max()) + 1))
    voxels = np.zeros((slice_indices.max() + 1, *first.shape), dtype=bool)
    for frame, slice_index in zip(frames, slice_indices, strict=True):
        pixels = frame.read_stored_pixels()
        voxels[slice_index] |= (pixels >= min_value) & (pixels <= max_value)
    steps = axes * np.array([first.spacing[1], first.spacing[0], step])[:, None]
    return resample_mask(Volume(voxels, build_geometry(steps, positions[depths.argmin()])), image)
