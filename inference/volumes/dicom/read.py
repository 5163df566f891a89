"""Reads a DICOM series as a volume, with its demographics and processing notes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.pixels import apply_color_lut

from inference.errors import InputError
from inference.volumes.dicom.frames import DicomFrame, NotAVolumeError, iter_frames, rescale_frames
from inference.volumes.dicom.header import DAMAGED_FILE_MESSAGE
from inference.volumes.dicom.index import DicomSeries
from inference.volumes.dicom.pet import extract_pet_facts
from inference.volumes.dicom.stack import (
    StackLayout,
    compute_stack_layout,
    resample_to_layout,
    select_main_stack,
    split_time_frames,
)
from inference.volumes.orientation import to_lps
from inference.volumes.privacy import get_vendor_name, parse_age_years
from inference.volumes.suv.factors import DOSE, compute_suv_factors
from inference.volumes.suv.facts import PetFacts, SuvCorrection, SuvUnavailableError
from inference.volumes.suv.timing import INJECTION, wrap_time_difference
from inference.volumes.volume import Units, Volume


@dataclass
class LoadedScan:
    """A volume and its allow-listed metadata. None of it identifies the patient."""

    volume: Volume
    modality: str = ""
    vendor: str = ""
    sex: str = ""
    age_years: float | None = None
    weight_kg: float | None = None
    height_m: float | None = None
    pet: PetFacts | None = None
    suv_problem: str = ""
    time_frames: int = 1
    notes: list[str] = field(default_factory=list)


@contextmanager
def translate_parse_errors() -> Iterator[None]:
    """Replace any parsing error with an `InputError` that quotes no tag value.

    pydicom parses lazily and raises many exception types, some of which include a value.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{DAMAGED_FILE_MESSAGE[:-1]} ({type(error).__name__}).") from None


def read_frames(series: DicomSeries) -> list[DicomFrame]:
    """Return the slices of `series`, or raise `NotAVolumeError` if it has none."""
    with translate_parse_errors():
        frames = [frame for header in series.read_headers() for frame in iter_frames(header)]
    if not frames:
        raise NotAVolumeError("It holds no image.")
    return frames


def read_scan(
    series: DicomSeries, time_frame: int | None = None, correction: SuvCorrection | None = None
) -> LoadedScan:
    """Return `series` as a volume in LPS orientation.

    PET is converted to SUVbw. If that is impossible, it keeps its stored units and `suv_problem`
    gives the cause. `time_frame` counts from 1, and defaults to the last.
    """
    frames = read_frames(series)
    with translate_parse_errors():
        _require_volume_frames(frames)
        stack_frames = select_main_stack([frame for frame in frames if frame.has_geometry])
        stacks = split_time_frames(stack_frames)
        if time_frame is not None and not 1 <= time_frame <= len(stacks):
            raise InputError(f"There is no time frame {time_frame}: it has {len(stacks)}.")
        frame_number = time_frame or len(stacks)
        stack = stacks[frame_number - 1]
        layout = compute_stack_layout(stack)
        scan = _build_scan(
            Volume(rescale_frames(stack), layout.geometry), series.modality, stack[0]
        )
        scan.time_frames = len(stacks)
        scan.notes = list(
            _iter_notes(stack, layout, excluded_count=len(frames) - len(stack_frames))
        )
        if series.has_damaged_sibling:
            scan.notes.append(_check_end_slices(stack))
        if len(stacks) > 1:
            scan.notes.append(
                f"This is frame {frame_number} of {len(stacks)} (times, gates or echoes)."
            )
        if series.modality == "PT":
            scan.pet = extract_pet_facts(stack, stacks[0])
            _convert_to_suv(scan, scan.pet, correction or SuvCorrection())
    scan.volume = to_lps(
        scan.volume.with_voxels(resample_to_layout(scan.volume.voxels_zyx, layout))
    )
    return scan


def iter_rgb_images(series: DicomSeries) -> Iterator[NDArray[np.uint8]]:
    """Yield each image of `series` as 8-bit RGB, applying its photometric interpretation."""
    for frame in read_frames(series):
        pixels: NDArray[Any] = frame.read_stored_pixels()
        photometric = frame.get_code("PhotometricInterpretation")
        if photometric == "PALETTE COLOR":
            with translate_parse_errors():
                pixels = apply_color_lut(pixels, frame.header.dataset)
        if pixels.dtype != np.uint8:
            low, high = float(pixels.min()), float(pixels.max())
            pixels = ((pixels.astype(float) - low) * 255 / (high - low or 1)).astype(np.uint8)
        if photometric == "MONOCHROME1":
            pixels = 255 - pixels
        yield pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


def _require_volume_frames(frames: list[DicomFrame]) -> None:
    positioned = [frame for frame in frames if frame.has_geometry]
    if len(positioned) <= len(frames) / 2:
        raise NotAVolumeError(
            "Its images have no position, orientation or pixel spacing in the patient."
        )
    image_type = positioned[len(positioned) // 2].get_code("ImageType")
    if "MOSAIC" in image_type:
        raise InputError("It is a mosaic of slices in one image. Export it slice by slice.")
    if all("LOCALIZER" in frame.get_code("ImageType") for frame in positioned):
        raise NotAVolumeError("It is a localiser, not a volume.")
    if any(
        not frame.get_code("PhotometricInterpretation").startswith("MONO") for frame in positioned
    ):
        raise NotAVolumeError("It is in colour, so it holds no measured values.")
    if positioned[0].get_items("ModalityLUTSequence"):
        raise InputError("Its values need a Modality LUT (0028,3000), which is not supported.")


def _build_scan(volume: Volume, modality: str, frame: DicomFrame) -> LoadedScan:
    if modality == "CT" and frame.get_code("RescaleType") in ("", "HU"):
        has_slope = frame.rescale[0] is not None
        volume = Volume(
            volume.voxels_zyx, volume.geometry, Units.HU if has_slope else Units.ARBITRARY
        )
    body = PetFacts(
        weight=frame.get_number("PatientWeight"), height=frame.get_number("PatientSize")
    )
    sex = frame.get_code("PatientSex")
    return LoadedScan(
        volume,
        modality,
        vendor=get_vendor_name(frame.get_text("Manufacturer")),
        sex=sex if sex in ("M", "F", "O") else "",
        age_years=parse_age_years(frame.get_code("PatientAge") or _compute_age_from_dates(frame)),
        weight_kg=body.weight_kg,
        height_m=body.height_m,
    )


def _compute_age_from_dates(frame: DicomFrame) -> str:
    try:
        birth_date, study_date = (
            datetime.strptime(frame.get_text(k), "%Y%m%d")
            for k in ("PatientBirthDate", "StudyDate")
        )
    except ValueError:
        return ""
    years = (
        study_date.year
        - birth_date.year
        - ((study_date.month, study_date.day) < (birth_date.month, birth_date.day))
    )
    return f"{years}Y" if 0 < years < 110 else ""  # beyond that, a date is a placeholder


def _iter_notes(stack: list[DicomFrame], layout: StackLayout, excluded_count: int) -> Iterator[str]:
    if layout.resampling:
        yield f"Resampled to a true grid because of {layout.resampling}."
    if excluded_count:
        yield f"{excluded_count} image(s) of another size or orientation were left out."
    declared = stack[0].get_number("NumberOfSlices") or 0
    if len(stack) < declared < 1e5:
        yield f"An end is cut off: {len(stack)} of the scanner's {declared:.0f} slices are here."
    if stack[0].get_code("LossyImageCompression") == "01":
        yield "The images were compressed with loss, which alters their noise."


def _check_end_slices(stack: list[DicomFrame]) -> str:
    """Return a note about a damaged sibling file, or raise if an end slice is missing.

    A missing end slice leaves no gap, so only the slice numbers can show it.
    """
    first = min(frame.slice_number or 0 for frame in stack)
    if first == 2 or len(stack) < (stack[0].get_number("NumberOfSlices") or 0):
        raise InputError("A slice at one end is missing, and a file beside the series is damaged.")
    return "A damaged file lay beside the series. If it was an end slice, that slice is missing."


def _convert_to_suv(scan: LoadedScan, facts: PetFacts, correction: SuvCorrection) -> None:
    voxels, geometry = scan.volume.voxels_zyx, scan.volume.geometry
    if facts.units == "BQML" and facts.dose_bq != facts.dose and not correction.dose_mbq:
        # A small dose is read as MBq. If it is in mCi, the image's activity far exceeds it.
        total_bq = voxels.sum(dtype=float) * geometry.voxel_ml
        if total_bq > 3 * (facts.dose_bq or np.inf) and (facts.dose or 0) < 40:
            facts.dose = None
            scan.notes.append(f"{DOSE} was set aside: the image holds far more activity than it.")
    if facts.injected_s is not None and facts.injected_clock_s is not None:
        minutes = abs(wrap_time_difference(facts.injected_s - facts.injected_clock_s)) / 60
        if minutes > 1 and facts.units != "GML" and facts.decay_correction != "ADMIN":
            scan.notes.append(
                f"{INJECTION} and Start Time (0018,1072) are {minutes:.0f} min apart. "
                "Check the uptake time."
            )
    try:
        factors = compute_suv_factors(facts, correction).astype(np.float32)
    except SuvUnavailableError as error:
        scan.suv_problem = str(error)
    else:
        voxels = voxels.astype(np.float32, copy=False)
        voxels *= factors[:, None, None]
        scan.volume = Volume(voxels, geometry, Units.SUV)
