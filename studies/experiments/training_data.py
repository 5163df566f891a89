"""Selects and loads the scans that a PET training run reads."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from inference.errors import InputError
from inference.volumes.volume import Units, Volume
from studies.core.models import Project
from studies.datasets.models import Arm, Case, Region, Stimulus
from studies.datasets.regions import get_liver_mask, get_region_mask
from studies.datasets.store import load_volume
from studies.experiments.measurements import get_pet_volumes
from studies.experiments.models import TrainingRun

if TYPE_CHECKING:
    from training.pet.config import PetTrainingConfig
    from training.pet.pairs import TrainingPairs

Source = TrainingRun.Source


def check_training_arms(
    project: Project,
    source: str,
    arms: Sequence[Arm],
    target: Arm | None,
    durations_s: Sequence[float],
    count_shares: Sequence[float],
) -> None:
    """Raise `InputError` unless `arms` and their options can give training pairs for `source`."""
    if source == Source.PAIRS and (not target or len(arms) < 2 or arms.count(target) > 1):
        raise InputError("Choose the low-count arms, and another arm as the high-count target.")
    if source == Source.PASSES and (len(arms) < 2 or len(durations_s) != len(arms)):
        raise InputError("Choose at least two passes, and give one duration for each or for none.")
    if len(set(arms)) < len(arms):
        raise InputError("Give each arm once.")
    if not all(0 < seconds < 1e6 for seconds in durations_s):
        raise InputError("Each duration must be a number of seconds above zero.")
    if not count_shares or not all(0 < share < 1 for share in count_shares):
        raise InputError("Each count level must lie between 0% and 100%.")
    if len({arm.dataset_id for arm in arms}) > 1 or arms[0].dataset.project_id != project.pk:
        raise InputError("The arms must all be of one dataset in this project.")


def iter_complete_cases(run: TrainingRun) -> Iterator[tuple[Case, list[Stimulus]]]:
    """Yield each case that has the scans that `run` needs, with its stimuli in arm order."""
    if not run.dataset:
        raise InputError("The dataset was deleted in the meantime.")
    ids = run.arms["ids"]
    volumes = (
        get_pet_volumes(run.dataset).filter(arm__in=ids, units=Units.SUV).prefetch_related("arm")
    )
    stimulus_by_key = {(stimulus.case_id, str(stimulus.arm_id)): stimulus for stimulus in volumes}
    for case in run.dataset.cases.select_related("subject"):
        stimuli = [
            stimulus_by_key[case.pk, arm] for arm in ids if (case.pk, arm) in stimulus_by_key
        ]
        if run.source == Source.PAIRS:
            is_complete = (case.pk, ids[-1]) in stimulus_by_key and len(stimuli) > 1
        else:
            is_complete = len(stimuli) == len(ids)
        if is_complete:
            yield case, stimuli


def iter_training_pairs(run: TrainingRun, config: "PetTrainingConfig") -> Iterator["TrainingPairs"]:
    """Yield the simulated pairs of `config`, or else those of each complete case of `run`."""
    from training.pet.frames import TimeFrame, combine_frames
    from training.pet.pairs import TrainingPairs

    if config.simulation:
        yield from config.simulation.iter_pairs()
        return
    for case, stimuli in iter_complete_cases(run):
        if run.source == Source.PAIRS:
            inputs = {stimulus.arm.name: load_volume(stimulus) for stimulus in stimuli[:-1]}
            target = load_volume(stimuli[-1])
        else:
            frames = list(map(TimeFrame, map(load_volume, stimuli), run.arms["durations_s"]))
            inputs, target = combine_frames(frames, run.arms["count_shares"])
        yield TrainingPairs(
            case.label, case.subject.label, *_load_regions(case, target), inputs, target
        )


def _load_regions(case: Case, volume: Volume) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
    labels = np.zeros(volume.voxels_zyx.shape, np.uint8)
    for number, region in enumerate(case.regions.filter(kind=Region.Kind.LESION)[:255], 1):
        labels[get_region_mask(region, volume)] = number
    return labels, get_liver_mask(case, volume)
