"""Extracts the inputs of the SUV calculation from a PET series, without identifiers."""

import re
from collections.abc import Iterable

import numpy as np

from inference.volumes.dicom.frames import DicomFrame, get_unit_code
from inference.volumes.dicom.stack import compute_frame_axes
from inference.volumes.dicom.tags import ZONE, DicomTags, merge_tags, parse_numbers, parse_time_s
from inference.volumes.orientation import to_vector
from inference.volumes.privacy import get_vendor_name
from inference.volumes.suv.factors import SUV_TYPES
from inference.volumes.suv.facts import DAY_S, PetFacts
from inference.volumes.suv.timing import wrap_time_difference

_UNITS = {
    "CNTS", "NONE", "CM2", "CM2ML", "PCNT", "CPS", "BQML", "MGMINML", "UMOLMINML", "MLMING",
    "MLG", "1CM", "UMOLML", "PROPCNTS", "PROPCPS", "MLMINML", "MLML", "GML", "STDDEV",
}  # fmt: skip
_UCUM_UNITS = {"BQ/ML": "BQML", "G/ML": "GML", "CM2/ML": "CM2ML"}
_UCUM = re.compile(r"(BQ/ML|G/ML|CM2/ML)?(?:\{SUV(.*)\})?")
_RELATED_DAYS = 60
_RADIOPHARMACEUTICALS = "RadiopharmaceuticalInformationSequence"
_PHILIPS = "Philips PET Private Group"


def extract_pet_facts(stack: list[DicomFrame], first_time_frame: list[DicomFrame]) -> PetFacts:
    """Return the SUV inputs of `stack`. For a static series, `first_time_frame` is `stack`."""
    dynamic = stack is not first_time_frame
    first, vendor = stack[0], get_vendor_name(stack[0].get_text("Manufacturer"))
    drug = _get_radiopharmaceutical(first)
    units, suv_type = _get_units(first)
    acquired = _collect_all(frame.acquired_s for frame in stack)
    if acquired and max(acquired) - min(acquired) > DAY_S / 2:
        # The bed positions span midnight, and an anonymiser gave them all one date.
        latest = max(acquired)
        acquired = [latest + wrap_time_difference(time - latest) for time in acquired]
    series = first.get_timestamp_s("SeriesDate", "SeriesTime")
    midnight = min(acquired, default=series or 0) // DAY_S * DAY_S

    def to_relative_s(timestamp_s: float | None) -> float | None:
        """Return seconds from `midnight`, clamping the date so that it cannot reveal a shift."""
        if timestamp_s is None or abs(timestamp_s - midnight) < _RELATED_DAYS * DAY_S:
            return None if timestamp_s is None else timestamp_s - midnight
        return timestamp_s % DAY_S + (1 if timestamp_s > midnight else -1) * _RELATED_DAYS * DAY_S

    def get_private_time_s(group: int, creator: str, offset: int, owner: str) -> float | None:
        text = first.get_private_text(group, creator, offset, assume_first_block=vendor == owner)
        return first.parse_date_time_s(text)

    def get_philips_factors(offset: int) -> list[float]:
        if units != "CNTS":
            return []
        texts = (
            f.get_private_text(0x7053, _PHILIPS, offset, assume_first_block=vendor == "Philips")
            for f in stack
        )
        factors = _collect_all(next(iter(parse_numbers(text)), None) for text in texts)
        return factors if min(factors, default=0) > 0 else []

    stated = drug.get_text("RadiopharmaceuticalStartDateTime")
    injected = first.parse_date_time_s(stated)
    injected_clock = parse_time_s(drug.get_text("RadiopharmaceuticalStartTime"))
    if injected and injected_clock is not None and ZONE.search(stated) and not first.zone:
        injected += wrap_time_difference(
            injected_clock - injected
        )  # Start Time is in the scan's time zone
    if injected is None and injected_clock is None:
        injected = get_private_time_s(0x0009, "GEMS_PETD_01", 0x3B, "GE")
    vendor_start = get_private_time_s(
        0x0071, "SIEMENS MED PT", 0x22, "Siemens"
    ) or get_private_time_s(0x0009, "GEMS_PETD_01", 0x0D, "GE")
    if dynamic and series in [frame.acquired_s for frame in first_time_frame]:
        vendor_start = vendor_start or series  # a later time frame does not record it
    measured = _collect_all(
        f.parse_date_time_s(f.get_text("FrameReferenceDateTime")) for f in stack
    )
    duration = "FrameAcquisitionDuration" if first.get_text("FrameAcquisitionDuration") else None
    normal = compute_frame_axes(first)[2]
    return PetFacts(
        units=units,
        suv_type=suv_type,
        decay_correction=_get_decay_correction(first),
        attenuation_corrected=_is_corrected(first, "AttenuationCorrected", "ATTN"),
        decay_corrected=_is_corrected(first, "DecayCorrected", "DECY"),
        dynamic=dynamic or "DYNAMIC" in first.get_code("SeriesType"),
        from_ge=vendor == "GE",
        defect=_find_defect(stack),
        sex=_filter_defined_term(first.get_code("PatientSex"), {"M", "F", "O"}),
        weight=first.get_number("PatientWeight"),
        height=first.get_number("PatientSize"),
        dose=drug.get_number("RadionuclideTotalDose"),
        half_life_s=drug.get_number("RadionuclideHalfLife"),
        philips_suv_factors=get_philips_factors(0x00),
        philips_activity_factors=get_philips_factors(0x09),
        injected_s=to_relative_s(injected),
        injected_clock_s=injected_clock,
        series_s=to_relative_s(series),
        corrected_to_s=to_relative_s(
            first.parse_date_time_s(first.get_text("DecayCorrectionDateTime"))
        ),
        vendor_start_s=to_relative_s(vendor_start),
        acquired_s=_collect_all(map(to_relative_s, acquired)),
        measured_s=_collect_all(map(to_relative_s, measured)),
        frame_reference_s=_get_durations_s(stack, "FrameReferenceTime"),
        duration_s=_get_durations_s(stack, duration or "ActualFrameDuration"),
        normal=to_vector(normal),
        depths_mm=(np.array([frame.position for frame in stack]) @ normal).tolist(),
    )


def _collect_all(values: Iterable[float | None]) -> list[float]:
    """Return `values` as a list, or an empty list if any of them is None."""
    collected = []
    for value in values:
        if value is None:
            return []
        collected.append(value)
    return collected


def _get_durations_s(stack: list[DicomFrame], keyword: str) -> list[float]:
    return [ms / 1000 for ms in _collect_all(frame.get_number(keyword) for frame in stack)]


def _filter_defined_term(code: str, terms: set[str]) -> str:
    """Return `code` if it is empty or one of `terms`. Any other value might be free text."""
    return code if code in terms or not code else "an unknown term"


def _get_radiopharmaceutical(frame: DicomFrame) -> DicomTags:
    return merge_tags(*frame.get_items(_RADIOPHARMACEUTICALS)[:1], frame.header)


def _get_units(frame: DicomFrame) -> tuple[str, str]:
    units, suv_type = frame.get_code("Units"), frame.get_code("SUVType")
    if frame.enhanced:
        mapping = frame.value_mapping
        stated = get_unit_code(mapping) if mapping else units or frame.get_code("RescaleType")
        if stated and (match := _UCUM.fullmatch(stated)):
            suv_type = re.sub(r"\W", "", match[2] or suv_type)
            units = _UCUM_UNITS.get(match[1], "CM2ML" if suv_type == "BSA" else "GML")
        else:
            units = "" if stated == "US" else stated
    return _filter_defined_term(units, _UNITS), _filter_defined_term(suv_type, SUV_TYPES)


def _get_decay_correction(frame: DicomFrame) -> str:
    enhanced = {"YES": "START", "NO": "NONE"}.get(frame.get_code("DecayCorrected"), "")
    return _filter_defined_term(
        frame.get_code("DecayCorrection") or enhanced, {"START", "ADMIN", "NONE"}
    )


def _is_corrected(frame: DicomFrame, keyword: str, term: str) -> bool | None:
    if flag := frame.get_code(keyword):
        return flag == "YES"
    return term in corrections if (corrections := frame.get_code("CorrectedImage")) else None


def _find_defect(stack: list[DicomFrame]) -> str:
    slopes = [frame.rescale[0] for frame in stack]
    if any(slope is None or slope < 0 for slope in slopes) or not any(slopes):
        return "Rescale Slope (0028,1053) is missing or not positive"
    doses = {
        drug.get_number("RadionuclideTotalDose")
        for drug in stack[0].get_items(_RADIOPHARMACEUTICALS)
    }
    if len(doses - {None, 0}) > 1:
        return "Radiopharmaceutical Information (0054,0016) lists several doses"
    # Slices mostly repeat the sequence byte for byte, and parsing it is slow.
    drugs = {frame.get_fingerprint(_RADIOPHARMACEUTICALS): frame for frame in stack}.values()
    if (
        len(set(map(_get_shared_values, stack))) > 1
        or len(set(map(_get_injection_values, drugs))) > 1
    ):
        return "the slices disagree on units, decay correction, weight, dose or injection time"
    return ""


def _get_shared_values(frame: DicomFrame) -> tuple[object, ...]:
    return _get_units(frame), _get_decay_correction(frame), frame.get_number("PatientWeight")


def _get_injection_values(frame: DicomFrame) -> tuple[object, ...]:
    drug = _get_radiopharmaceutical(frame)
    return (
        drug.get_number("RadionuclideTotalDose"),
        drug.get_number("RadionuclideHalfLife"),
        parse_time_s(drug.get_text("RadiopharmaceuticalStartTime")),
    )
