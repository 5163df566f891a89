"""Synthetic DICOM series. Their SUV factors are computed independently of the product's code."""

from copy import deepcopy

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

WEIGHT_KG, DOSE_BQ, F18_HALF_LIFE_S = 70.0, 350e6, 6586.2
BQML_PER_SUV = DOSE_BQ * 0.5 ** (3600 / F18_HALF_LIFE_S) / (WEIGHT_KG * 1000)
"""For the default series, injected at 10:00 and corrected to the scan's start at 11:00."""
ABSENT = object()
RADIOPHARMACEUTICAL_TAG_PREFIXES = ("Radionuclide", "Radiopharmaceutical")


def make_suv_pattern(shape_zyx=(6, 10, 12)):
    """Return SUVs with a different gradient along each axis and a different maximum per slice."""
    z, y, x = np.indices(shape_zyx) / np.reshape(shape_zyx, (3, 1, 1, 1))
    return (0.2 + 2 * z + 1.3 * y + 0.7 * x).astype(np.float32)


def make_item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def set_tags(datasets, **tags):
    """Set `tags` in every slice. A callable receives the slice index; `ABSENT` removes the tag."""
    for index, dataset in enumerate(datasets):
        for keyword, value_or_function in tags.items():
            target = dataset
            if keyword.startswith(RADIOPHARMACEUTICAL_TAG_PREFIXES):
                target = dataset.RadiopharmaceuticalInformationSequence[0]
            value = value_or_function(index) if callable(value_or_function) else value_or_function
            if value is ABSENT:
                target.pop(keyword, None)
            else:
                setattr(target, keyword, value)
    return datasets


def make_image_series(values, spacing_mm=(4.0, 4.0, 3.0), *, slope=None, **tags):
    """Return one CT dataset per slice of `values` (z, y, x). `slope` defaults to one per slice."""
    common_tags = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "PatientID": "P1",
        "PatientName": "Test^Patient",
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(),
        "SeriesNumber": 2,
        "StudyDate": "20250310",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [spacing_mm[1], spacing_mm[0]],
        "SliceThickness": spacing_mm[2],
        "Rows": values.shape[1],
        "Columns": values.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "RescaleIntercept": 0,
    }
    datasets = []
    for index, plane in enumerate(values):
        rescale_slope = slope or float(f"{max(np.abs(plane).max(), 1e-6) / 32000:.8g}")
        dataset = make_item(
            **common_tags,
            SOPInstanceUID=uid.generate_uid(),
            InstanceNumber=index + 1,
            ImagePositionPatient=[-20.0, -30.0, round(100 + index * spacing_mm[2], 4)],
            RescaleSlope=rescale_slope,
        )
        dataset.add_new("PixelData", "OW", np.rint(plane / rescale_slope).astype("<i2").tobytes())
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        datasets.append(dataset)
    return set_tags(datasets, **tags)


def make_pet_series(suv=None, per_suv=BQML_PER_SUV, spacing_mm=(4.0, 4.0, 3.0), **tags):
    """Return a PET series with values `suv * per_suv`. `per_suv` is a scalar or one per slice."""
    suv = make_suv_pattern() if suv is None else suv
    datasets = make_image_series(suv * np.reshape(per_suv, (-1, 1, 1)), spacing_mm)
    for dataset in datasets:
        dataset.RadiopharmaceuticalInformationSequence = [Dataset()]
    defaults = {
        "SOPClassUID": uid.PositronEmissionTomographyImageStorage,
        "Modality": "PT",
        "Manufacturer": "Synthetic",
        "PatientSex": "F",
        "PatientAge": "061Y",
        "PatientWeight": WEIGHT_KG,
        "PatientSize": 1.75,
        "Units": "BQML",
        "DecayCorrection": "START",
        "CorrectedImage": ["ATTN", "DECY", "SCAT"],
        "SeriesType": ["STATIC", "IMAGE"],
        "SeriesDate": "20250310",
        "SeriesTime": "110000",
        "AcquisitionDate": "20250310",
        "AcquisitionTime": "110000",
        "ActualFrameDuration": 300_000,
        "FrameReferenceTime": 150_000,
        "RadionuclideTotalDose": DOSE_BQ,
        "RadionuclideHalfLife": F18_HALF_LIFE_S,
        "RadiopharmaceuticalStartTime": "100000",
        "RadiopharmaceuticalStartDateTime": "20250310100000",
    }
    return set_tags(datasets, **defaults | tags)


def get_study_tags(dataset):
    """Return the patient, study and frame-of-reference tags of `dataset`."""
    keywords = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
    return {keyword: dataset.get(keyword) for keyword in keywords}


def make_dynamic_series():
    """Return a PET series of three time frames, with 1, 2 and 3 times the SUV pattern."""
    frames = [
        make_pet_series(make_suv_pattern() * n, FrameReferenceTime=n * 90_000) for n in (1, 2, 3)
    ]
    datasets = [dataset for frame in frames for dataset in frame]
    return set_tags(
        datasets,
        SeriesInstanceUID="1.2.3",
        InstanceNumber=lambda index: 100 - index,
        AcquisitionTime=lambda index: f"11{index // 6 * 5:02}00",
        **get_study_tags(datasets[0]),
    )


def as_enhanced_pet(datasets, unit_code="Bq/ml", frame_content=lambda index: {}, **tags):
    """Return `datasets` as one Enhanced PET multi-frame dataset, with frames in reverse order."""
    multiframe = deepcopy(datasets[0])
    multiframe.SOPClassUID, multiframe.NumberOfFrames = uid.EnhancedPETImageStorage, len(datasets)
    multiframe.PixelData = b"".join(dataset.PixelData for dataset in reversed(datasets))
    multiframe.SharedFunctionalGroupsSequence = [
        make_item(
            PixelMeasuresSequence=[make_item(PixelSpacing=multiframe.PixelSpacing)],
            PlaneOrientationSequence=[
                make_item(ImageOrientationPatient=multiframe.ImageOrientationPatient)
            ],
        )
    ]
    multiframe.PerFrameFunctionalGroupsSequence = [
        make_item(
            PlanePositionSequence=[make_item(ImagePositionPatient=dataset.ImagePositionPatient)],
            FrameContentSequence=[
                make_item(InStackPositionNumber=index + 1, **frame_content(index))
            ],
            PixelValueTransformationSequence=[make_item(RescaleSlope=1, RescaleType="US")],
            RealWorldValueMappingSequence=[
                make_item(
                    RealWorldValueSlope=float(dataset.RescaleSlope),
                    RealWorldValueIntercept=0.0,
                    MeasurementUnitsCodeSequence=[
                        make_item(**{"LongCodeValue" if unit_code[16:] else "CodeValue": unit_code})
                    ],
                )
            ],
        )
        for index, dataset in reversed(list(enumerate(datasets)))
    ]
    classic = """PixelSpacing ImageOrientationPatient ImagePositionPatient RescaleSlope Units
        DecayCorrection CorrectedImage AcquisitionTime AcquisitionDate FrameReferenceTime
        ActualFrameDuration RadiopharmaceuticalStartTime"""
    enhanced = {"RadionuclideTotalDose": DOSE_BQ / 1e6, "AttenuationCorrected": "YES"}
    return set_tags([multiframe], **dict.fromkeys(classic.split(), ABSENT) | enhanced | tags)


def make_structure_set(datasets, regions):
    """`regions` maps each name to its contours, as lists of points in patient millimetres."""
    first = datasets[0]
    dataset = make_item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="RTSTRUCT",
        SeriesInstanceUID=uid.generate_uid(),
        **get_study_tags(first),
    )
    dataset.StructureSetROISequence = [
        make_item(
            ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=first.FrameOfReferenceUID
        )
        for number, name in enumerate(regions, 1)
    ]
    dataset.ROIContourSequence = [
        make_item(
            ReferencedROINumber=number,
            ContourSequence=[
                make_item(
                    ContourGeometricType="CLOSED_PLANAR", ContourData=np.ravel(points).tolist()
                )
                for points in contours
            ],
        )
        for number, contours in enumerate(regions.values(), 1)
    ]
    dataset.file_meta = deepcopy(first.file_meta)
    return [dataset]


def write_series(directory, datasets, name="{:04}.dcm"):
    directory.mkdir(parents=True, exist_ok=True)
    for index, dataset in enumerate(datasets):
        dataset.save_as(directory / name.format(index), enforce_file_format=True)
    return directory
