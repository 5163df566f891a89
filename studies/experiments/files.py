"""Denoising a PET volume from file to file, for the command. It imports no Django."""

from pathlib import Path

from inference.denoising.base import PetDenoiser
from inference.denoising.tiling import ProgressCallback
from inference.volumes.files import check_output_name, write_volume
from studies.training_runs.pet_files import load_pet


def denoise_pet_file(
    source: Path, output: Path, denoiser: PetDenoiser, report_progress: ProgressCallback
) -> None:
    """Denoise the DICOM series or volume file `source`, and write the result to `output`."""
    check_output_name(output)
    volume = load_pet(source, denoiser.input_units)
    write_volume(denoiser.denoise(volume, report_progress).image, output)
