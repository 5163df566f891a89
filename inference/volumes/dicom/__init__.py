"""DICOM: finding series, reading them as volumes and masks, writing derived PET, and DICOMweb."""

import logging
import warnings

import pydicom

# pydicom's warnings quote invalid values, which would put identifiers in the logs.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
logging.getLogger("pydicom").setLevel(logging.CRITICAL + 1)
warnings.filterwarnings("ignore", module=r"(pydicom|highdicom)(\.|$)")
