"""Reads the PET files that a command or a training configuration names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from inference.denoising.suv_validation import require_plausible_suv
from inference.errors import InputError
from inference.metrics.liver import propose_liver
from inference.volumes.files import get_volume_suffix, read_volume
from inference.volumes.masks import resample_mask, split_labels
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.sources import load_scan, load_volume
from inference.volumes.volume import Units, Volume
from training.pet.config import FrameFiles, PairFiles, PetTrainingConfig, ScanFiles
from training.pet.frames import TimeFrame, combine_frames, compute_decay_factor
from training.pet.pairs import AnnotatedScan, TrainingPairs

ScanFilesT = TypeVar("ScanFilesT", bound=ScanFiles)


def load_pet(source: Path, units: Units = Units.SUV) -> Volume:
    """Return the PET at `source`. A volume file is assumed to be in `units`, if plausible."""
    if units != Units.SUV:
        return load_scan(source).volume
    volume = load_volume(source, file_units=Units.SUV)
    if volume.units == Units.SUV:
        require_plausible_suv(volume)
    return volume


def read_pairs(config: PetTrainingConfig) -> Iterator[TrainingPairs]:
    """Yield the training pairs of the simulation, pairs and frames of `config`, in that order."""
    if config.simulation:
        yield from config.simulation.iter_pairs()
    sources: list[PairFiles | FrameFiles] = [*config.pairs, *config.frames]
    for name, files in _assign_scan_names(sources):
        with _prefix_errors(name):
            if isinstance(files, PairFiles):
                inputs = {level: load_pet(path) for level, path in files.inputs.items()}
                target = load_pet(files.target)
            else:
                inputs, target = combine_frames(_read_frames(files), files.count_shares)
            scan = TrainingPairs(name, files.subject, *_read_regions(files, target), inputs, target)
        yield scan


def read_clinical_scans(config: PetTrainingConfig) -> Iterator[tuple[AnnotatedScan, Volume]]:
    """Yield the regions and the volume of each clinical scan of `config`."""
    for name, files in _assign_scan_names(config.clinical):
        with _prefix_errors(name):
            volume = load_pet(files.scan)
            scan = AnnotatedScan(name, files.subject, *_read_regions(files, volume))
        yield scan, volume


def _assign_scan_names(sources: Sequence[ScanFilesT]) -> Iterator[tuple[str, ScanFilesT]]:
    seen: Counter[str] = Counter()
    for files in sources:
        seen[files.subject] += 1
        number = seen[files.subject]
        yield files.subject + f" (scan {number})" * (number > 1), files


@contextmanager
def _prefix_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _read_frames(files: FrameFiles) -> list[TimeFrame]:
    if files.series:
        count = len(files.durations_s)
        scans = [load_scan(files.series, time_frame=n) for n in range(1, count + 1)]
        if scans[0].time_frames != count:
            raise InputError(f"There are {scans[0].time_frames} frames, but {count} durations.")
        volumes = [scan.volume for scan in scans]
    else:
        volumes = [load_pet(path) for path in files.files]
    factors = [1.0] * len(volumes)
    if files.starts_s:
        if files.series or not all(get_volume_suffix(path.name) for path in files.files):
            raise InputError("DICOM is corrected for decay as it is read, so leave out starts_s.")
        times = zip(files.starts_s, files.durations_s, strict=True)
        factors = [compute_decay_factor(*pair, files.half_life_s) for pair in times]
    return list(map(TimeFrame, volumes, files.durations_s, factors))


def _read_regions(
    files: ScanFiles, volume: Volume
) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
    labels = np.zeros(volume.voxels_zyx.shape, np.uint8)
    if files.lesions:
        for number, (_, mask) in enumerate(split_labels(read_volume(files.lesions)), 1):
            labels[resample_mask(mask, volume)] = number
        if not labels.any():
            raise InputError("The lesion mask lies outside the scan.")
    centre_mm = files.liver_centre_mm or propose_liver(volume)
    return labels, make_ellipsoid_mask(volume, centre_mm) if centre_mm else None
