"""Writes an SUV volume as a derived DICOM PET series (PS3.3 A.21)."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.metadata import version
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.dataset import validate_file_meta
from pydicom.valuerep import format_number_as_ds

from inference.volumes.volume import Volume

SCAN_START = datetime(2000, 1, 1, 12)
"""The start of every exported scan. Only its interval from the injection is the real one."""
_NUCLIDES = (
    (6586, "77004003", "^18^Fluorine"),
    (4063, "35337001", "^68^Gallium"),
    (1222, "40565003", "^11^Carbon"),
    (598, "21576001", "^13^Nitrogen"),
    (75, "79197006", "^82^Rubidium"),
    (122, "129504001", "^15^Oxygen"),
    (282_280, "63360001", "^89^Zirconium"),
    (45_724, "3932008", "^64^Copper"),
    (360_800, "40937006", "^124^Iodine"),
)
_DEIDENTIFICATION = (
    ("113100", "Basic Application Confidentiality Profile"),
    ("113105", "Clean Descriptors Option"),
    ("113107", "Retain Longitudinal Temporal Information Modified Dates Option"),
    ("113108", "Retain Patient Characteristics Option"),
)
_EMPTY_TAGS = (
    "PatientBirthDate", "ReferringPhysicianName", "AccessionNumber", "PositionReferenceIndicator",
    "CollimatorType", "ActualFrameDuration", "PatientOrientationCodeSequence",
    "PatientGantryRelationshipCodeSequence",
)  # fmt: skip


@dataclass(frozen=True)
class ExportedSeriesMetadata:
    """The header values of an exported series. None of them may identify the patient."""

    patient: str
    study_uid: str
    series_uid: str
    frame_of_reference_uid: str
    number: int
    description: str
    derivation: str
    sex: str = ""
    age_years: float | None = None
    weight_kg: float | None = None
    height_m: float | None = None
    dose_bq: float | None = None
    half_life_s: float | None = None
    uptake_s: float | None = None


def build_pet_series(volume: Volume, metadata: ExportedSeriesMetadata) -> Iterator[Dataset]:
    """Yield one PET image per slice of `volume` (SUVbw), each rescaled to use all 16 bits."""
    signed = bool(volume.voxels_zyx.min() < 0)
    max_stored, dtype = (32_767, "<i2") if signed else (65_535, "<u2")
    shared_tags = (
        _build_series_tags(volume, metadata)
        | _build_patient_tags(metadata)
        | dict.fromkeys(_EMPTY_TAGS)
    )
    shared_tags["PixelRepresentation"] = int(signed)
    template = _build_item(**shared_tags)
    for index, plane in enumerate(volume.voxels_zyx):
        slope = f"{float(np.abs(plane).max()) / max_stored or 1:.9g}"
        dataset = Dataset(dict(template.items()))
        dataset.SOPInstanceUID = f"{metadata.series_uid}.{index + 1}"
        dataset.InstanceNumber = dataset.ImageIndex = index + 1
        dataset.ImagePositionPatient = _format_decimals(
            volume.geometry.to_patient_mm((0, 0, index))
        )
        dataset.RescaleSlope = slope
        stored = np.rint(plane.astype(float) / float(slope)).astype(dtype)
        dataset.add_new("PixelData", "OW", stored.tobytes())
        dataset.preamble = bytes(128)
        dataset.file_meta = meta = FileMetaDataset()
        meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        meta.MediaStorageSOPClassUID = dataset.SOPClassUID
        meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
        validate_file_meta(meta)
        meta.FileMetaInformationGroupLength = 0  # pydicom fills it in
        yield dataset


def _build_series_tags(volume: Volume, metadata: ExportedSeriesMetadata) -> dict[str, Any]:
    geometry, (depth, height, width) = volume.geometry, volume.voxels_zyx.shape
    day, clock = f"{SCAN_START:%Y%m%d}", f"{SCAN_START:%H%M%S}"
    manufacturer = {"Manufacturer": "Readroom", "SoftwareVersions": version("readroom")}
    purpose = [_build_code_item("109102", "DCM", "Processing Equipment")]
    tags: dict[str, Any] = manufacturer | {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.PositronEmissionTomographyImageStorage,
        "Modality": "PT",
        "ImageType": ["DERIVED", "PRIMARY"],
        "StudyInstanceUID": metadata.study_uid,
        "StudyID": "1",
        "SeriesInstanceUID": metadata.series_uid,
        "FrameOfReferenceUID": metadata.frame_of_reference_uid,
        "SeriesNumber": metadata.number,
        "SeriesDescription": _format_long_string(metadata.description),
        "DerivationDescription": metadata.derivation[:250],
        "ImageComments": "For research, not for diagnosis.",
        "ContributingEquipmentSequence": [
            _build_item(PurposeOfReferenceCodeSequence=purpose, **manufacturer)
        ],
        "Laterality": None,
        "SeriesType": ["STATIC", "IMAGE"],
        "Units": "GML",
        "SUVType": "BW",
        "CountsSource": "EMISSION",
        "CorrectedImage": ["ATTN", "DECY"],
        "DecayCorrection": "START",
        "DecayFactor": 1,
        "FrameReferenceTime": 0,
        "NumberOfSlices": depth,
        "ImageOrientationPatient": _format_decimals(np.ravel(geometry.axes[:2])),
        "PixelSpacing": _format_decimals(geometry.spacing_mm[1::-1]),
        "SliceThickness": _format_decimals(geometry.spacing_mm)[2],
        "Rows": height,
        "Columns": width,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "RescaleIntercept": 0,
        "WindowCenter": 2.5,
        "WindowWidth": 5,
        "RadiopharmaceuticalInformationSequence": [_build_radiopharmaceutical_item(metadata)],
    }
    for event in ("Study", "Series", "Acquisition", "Content"):
        tags |= {f"{event}Date": day, f"{event}Time": clock}
    return tags


def _build_patient_tags(metadata: ExportedSeriesMetadata) -> dict[str, Any]:
    patient = _format_long_string(metadata.patient, 63).replace("^", " ").replace("=", " ")
    age = metadata.age_years
    optional_tags = {
        "PatientAge": age and (f"{int(age):03}Y" if age >= 2 else f"{round(age * 12):03}M"),
        "PatientWeight": metadata.weight_kg and format_number_as_ds(float(metadata.weight_kg)),
        "PatientSize": metadata.height_m and format_number_as_ds(float(metadata.height_m)),
    }
    return {keyword: value for keyword, value in optional_tags.items() if value} | {
        "PatientName": f"{patient}^",
        "PatientID": patient,
        "PatientSex": metadata.sex,
        "PatientIdentityRemoved": "YES",
        "LongitudinalTemporalInformationModified": "MODIFIED",
        "DeidentificationMethod": [
            "Written anew from an allow-list; no header is copied",
            "Every scan is dated 2000-01-01; only the uptake time is true",
        ],
        "DeidentificationMethodCodeSequence": [
            _build_code_item(value, "DCM", meaning) for value, meaning in _DEIDENTIFICATION
        ],
    }


def _build_radiopharmaceutical_item(metadata: ExportedSeriesMetadata) -> Dataset:
    half_life_s = metadata.half_life_s or 0
    codes = [
        _build_code_item(value, "SCT", meaning)
        for nuclide_half_life_s, value, meaning in _NUCLIDES
        if abs(half_life_s / nuclide_half_life_s - 1) < 0.01
    ]
    drug = _build_item(RadionuclideCodeSequence=codes)
    if metadata.dose_bq:
        drug.RadionuclideTotalDose = format_number_as_ds(float(metadata.dose_bq))
    if half_life_s:
        drug.RadionuclideHalfLife = format_number_as_ds(float(half_life_s))
    if metadata.uptake_s is not None:
        injected = SCAN_START - timedelta(seconds=round(metadata.uptake_s))
        drug.RadiopharmaceuticalStartTime = f"{injected:%H%M%S}"
        drug.RadiopharmaceuticalStartDateTime = f"{injected:%Y%m%d%H%M%S}"
    return drug


def _build_item(**tags: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    return dataset


def _build_code_item(value: str, scheme: str, meaning: str) -> Dataset:
    return _build_item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def _format_decimals(values: Any) -> list[str]:
    return [format_number_as_ds(round(float(value), 9)) for value in values]


def _format_long_string(text: str, limit: int = 64) -> str:
    """Return `text` as an LO value of up to `limit` bytes. A backslash separates values."""
    return text.replace("\\", "/").encode()[:limit].decode(errors="ignore")
